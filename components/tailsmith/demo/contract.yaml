# SIMULATED data: four made-up stations, hourly for three years. No reading here was ever measured.
name: simulated-air
source: simulated_air.parquet
time: timestamp
entity: [station]
window: 24
signals:
  pm25: {min: 0, unit: µg/m³}
  no2: {min: 0, unit: µg/m³}
  o3: {min: 0, unit: µg/m³}
conditions:
  temperature: {summary: mean, unit: °C}
  wind: {summary: mean, min: 0, unit: m/s}
  rain: {summary: sum, min: 0, unit: mm}
  station: {kind: category}
