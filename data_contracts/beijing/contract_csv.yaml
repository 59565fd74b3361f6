# The Beijing data as UCI publishes it: twelve CSV files, one for each station. It gives the same windows as
# contract.yaml does on the Parquet file.
name: beijing
source: "../../data/**/PRSA_Data_*.csv"
time: [year, month, day, hour]
entity: [station]
frequency: 1h
window: 24
signals:
  PM2.5: {min: 0, unit: µg/m³}
  PM10: {min: 0, unit: µg/m³}
  SO2: {min: 0, unit: µg/m³}
  NO2: {min: 0, unit: µg/m³}
  CO: {min: 0, unit: µg/m³}
  O3: {min: 0, unit: µg/m³}
conditions:
  TEMP: {summary: mean, unit: °C}
  DEWP: {summary: mean, unit: °C}
  PRES: {summary: mean, unit: hPa}
  WSPM: {summary: mean, min: 0, unit: m/s}
  RAIN: {summary: sum, min: 0, unit: mm}
  station: {kind: category}
rules: ["DEWP <= TEMP"]
