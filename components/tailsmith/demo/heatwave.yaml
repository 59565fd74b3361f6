name: heatwave
windows: 1000
seed: 7
when:
  temperature: {min: 27, max: 31}
