name: heatwave
windows: 2000
seed: 7
when:
  TEMP: {min: 29, max: 33}
