name: hot_weather
windows: 1000
seed: 7
when:
  T: {min: 28, max: 32}
