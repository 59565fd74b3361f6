name: fault_4
windows: 1000
seed: 7
when:
  fault: 4
