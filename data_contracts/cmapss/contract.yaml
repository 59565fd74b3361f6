# 100 simulated turbofan engines, each run to failure (Saxena et al. 2008, subset FD001), as published.
# Columns that never change are left out.
name: cmapss
source: ../../data/machines/cmapss/train_FD001.txt
csv:
  delimiter: whitespace
  columns: [unit, cycle, setting_1, setting_2, setting_3, sensor_1, sensor_2, sensor_3, sensor_4, sensor_5,
    sensor_6, sensor_7, sensor_8, sensor_9, sensor_10, sensor_11, sensor_12, sensor_13, sensor_14, sensor_15,
    sensor_16, sensor_17, sensor_18, sensor_19, sensor_20, sensor_21]
time: cycle
entity: [unit]
window: 24
signals: [setting_1, setting_2, sensor_2, sensor_3, sensor_4, sensor_6, sensor_7, sensor_8, sensor_9,
  sensor_11, sensor_12, sensor_13, sensor_14, sensor_15, sensor_17, sensor_20, sensor_21]
conditions:
  rul: {derive: remaining_life}
  age: {derive: age}
