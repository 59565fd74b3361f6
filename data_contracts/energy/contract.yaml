# Appliances energy prediction (Candanedo et al. 2017; UCI data set 374): one house, every 10 minutes for 4.5 months.
# rv1 and rv2 are left out: the publishers drew them at random.
name: energy
source: ../../data/energy.parquet
time: date
frequency: 10min
window: 36
signals:
  Appliances: {min: 0, unit: Wh}
  lights: {min: 0, unit: Wh}
  T1: {unit: °C}
  RH_1: {min: 0, max: 100, unit: "%"}
  T2: {unit: °C}
  RH_2: {min: 0, max: 100, unit: "%"}
  T3: {unit: °C}
  RH_3: {min: 0, max: 100, unit: "%"}
  T4: {unit: °C}
  RH_4: {min: 0, max: 100, unit: "%"}
  T5: {unit: °C}
  RH_5: {min: 0, max: 100, unit: "%"}
  T6: {unit: °C}
  RH_6: {min: 0, max: 100, unit: "%"}
  T7: {unit: °C}
  RH_7: {min: 0, max: 100, unit: "%"}
  T8: {unit: °C}
  RH_8: {min: 0, max: 100, unit: "%"}
  T9: {unit: °C}
  RH_9: {min: 0, max: 100, unit: "%"}
conditions:
  T_out: {summary: mean, unit: °C}
  RH_out: {summary: mean, min: 0, max: 100, unit: "%"}
  Windspeed: {summary: mean, min: 0, unit: m/s}
