name: anomaly
windows: 1000
seed: 7
when:
  anomaly: 1
