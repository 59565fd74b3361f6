name: abnormal_blow_down
windows: 1000
seed: 7
when:
  fault: 1
