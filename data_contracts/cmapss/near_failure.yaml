name: near_failure
windows: 1000
seed: 7
when:
  rul: {max: 10}
