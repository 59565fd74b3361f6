# Condition monitoring of hydraulic systems (Helwig et al. 2015; UCI data set 447): the 1 Hz sensors of
# 2,205 load cycles of a test rig. Each order runs from healthy to worst.
name: hydraulic
source: ../../data/hydraulic.parquet
time: second
entity: [cycle]
window: 60
signals:
  TS1: {unit: °C}
  TS2: {unit: °C}
  TS3: {unit: °C}
  TS4: {unit: °C}
  VS1: {min: 0, unit: mm/s}
  CE: {min: 0, unit: "%"}
  CP: {min: 0, unit: kW}
  SE: {min: 0, unit: "%"}
conditions:
  cooler: {kind: ordinal, order: [100, 20, 3]}
  valve: {kind: ordinal, order: [100, 90, 80, 73]}
  pump_leakage: {kind: ordinal, order: [0, 1, 2]}
  accumulator: {kind: ordinal, order: [130, 115, 100, 90]}
