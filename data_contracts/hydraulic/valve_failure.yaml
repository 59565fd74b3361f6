name: valve_failure
windows: 1000
seed: 7
when:
  valve: 73
