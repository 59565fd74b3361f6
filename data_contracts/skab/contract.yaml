# A pump rig at 1 Hz, with one file for each experiment (Katser and Kozitsin 2020), as published.
name: skab
source: ../../data/machines/skab
path_columns: {experiment: '^([^/]+)/'}
csv: {delimiter: ";"}
time: datetime
entity: [source_file]
frequency: 1s
window: 60
signals: [Accelerometer1RMS, Accelerometer2RMS, Current, Pressure, Temperature, Thermocouple, Voltage,
  Volume Flow RateRMS]
conditions:
  anomaly: {kind: category, summary: any, default: 0}  # the healthy file has no labels
  experiment: {kind: category}
change_flags: {changepoint: anomaly}
