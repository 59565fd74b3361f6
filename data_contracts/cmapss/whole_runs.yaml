name: whole_runs
windows: 100
seed: 7
length: run
