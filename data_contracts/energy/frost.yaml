name: frost
windows: 1000
seed: 7
when:
  T_out: {min: -4, max: 0}
