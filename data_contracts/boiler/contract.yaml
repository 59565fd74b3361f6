# Three industrial boilers, every 15 minutes (Cai et al. 2021). The publishers scaled the readings to 0–1.
# The source has no dates, so `row` gives the order. Counters and columns that never move are left out.
name: boiler
source: ../../data/boiler.parquet
time: row
entity: [boiler_no]
window: 24
signals:
  - Steam Pressure_Main Header
  - outdoor temperature
  - Temperature_Concentrated Water
  - Temperature_Exhaust Gas
  - Temperature_Feed water
  - Temperature_Tube Wall
  - Damper Angle
  - Temperature_Scale
  - Temperature_External
  - Operating Status
  - Operating Code
  - Input Status
  - Steam Pressure
conditions:
  fault: {column: Abnormal Blow Down, kind: category, summary: any}
