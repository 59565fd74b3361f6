# Air Quality (De Vito et al. 2008; UCI data set 360): five metal-oxide sensors beside a reference analyser, hourly
# for a year at a roadside in Italy. The file is read as it is published.
# NMHC(GT) is left out: 90% of its readings are missing. So is AH, which follows from T and RH.
name: air-quality-uci
source: ../../data/AirQualityUCI.csv
csv: {delimiter: ";", decimal: ","}
time: [Date, Time]
time_format: "%d/%m/%Y %H.%M.%S"
frequency: 1h
window: 24
missing: [-200]
signals:
  CO(GT): {min: 0, unit: mg/m³}
  C6H6(GT): {min: 0, unit: µg/m³}
  NOx(GT): {min: 0, unit: ppb}
  NO2(GT): {min: 0, unit: µg/m³}
  PT08.S1(CO): {min: 0}
  PT08.S2(NMHC): {min: 0}
  PT08.S3(NOx): {min: 0}
  PT08.S4(NO2): {min: 0}
  PT08.S5(O3): {min: 0}
conditions:
  T: {summary: mean, unit: °C}
  RH: {summary: mean, min: 0, max: 100, unit: "%"}
