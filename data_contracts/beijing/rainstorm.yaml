name: rainstorm
windows: 2000
seed: 7
when:
  RAIN: {min: 25}
