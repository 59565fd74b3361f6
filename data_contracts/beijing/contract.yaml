# Beijing Multi-Site Air-Quality Data (Zhang et al. 2017; UCI data set 501): hourly, 12 stations, four years.
name: beijing
source: ../../data/beijing.parquet
time: timestamp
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
