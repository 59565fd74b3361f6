"""Roles that follow from a column's values, whatever its name."""

import numpy as np
import pandas as pd
import pytest

from tailsmith.errors import InputError

UNUSED_COLUMNS = {
    "restarting index": ("n", lambda frame: frame.index % 12),
    "descending index": ("n", lambda frame: 5000 - frame.index),
    "row number with gaps": ("No", lambda frame: frame.index * 3 // 2),
    "named code": ("Method Code", lambda frame: np.where(frame.index % 3, 170, 209)),
    "unnamed derived index": ("x", lambda frame: np.interp(frame.no2, [0, 30, 50], [0, 50, 200]).round()),
    "revised index": ("AQI", lambda frame: (frame.no2 * np.where(frame.index < 500, 4, 4.2)).round()),
    "unit": ("Units", lambda frame: np.where(frame.index < 500, "ug/m3 LC", "ug/m3 SC")),
}


@pytest.mark.parametrize(("name", "build_column"), UNUSED_COLUMNS.values(), ids=UNUSED_COLUMNS)
def test_codes_and_indices_are_unused(infer_csv, readings, name, build_column):
    _, inferred = infer_csv(readings.assign(**{name: build_column(readings)}))
    assert list(inferred.unused_columns) == [name]


@pytest.mark.parametrize("decimals", [0, 1])
def test_reading_with_name_of_metadata_is_signal(infer_csv, readings, decimals):
    contract, _ = infer_csv(readings.round({"o3": decimals}).rename(columns={"o3": "NO"}))
    assert list(contract.signals) == ["NO", "no2"]


@pytest.mark.parametrize("states", [(0, 1, 2), (1, 2, 3), (30, 10, 20)])
def test_state_that_never_returns_is_condition(infer_csv, readings, states):
    contract, _ = infer_csv(readings.assign(wear=np.array(states)[readings.index // 384]))
    assert list(contract.category_columns) == ["wear"]


@pytest.mark.parametrize(("name", "overrides"), [("energy", {}), ("e (kWh)", {}), ("x", {"amount": ["x"]})])
def test_amounts_of_entities_with_different_intervals_are_scaled(infer_csv, readings, name, overrides):
    hourly = readings.rename(columns={"o3": name}).assign(site="a")
    half_hourly = pd.concat([hourly, hourly.assign(time=hourly.time + pd.Timedelta("30min"))]).assign(
        site="b"
    )
    _, inferred = infer_csv(pd.concat([hourly, half_hourly]), **overrides)
    first, second = np.split(inferred.windows.values[~inferred.windows.is_overlapping][..., :2], 2)
    assert second == pytest.approx(first * [2, 1])


def test_coarse_sensor_is_signal(infer_csv, readings):
    contract, _ = infer_csv(readings.assign(depth=(10 + 4 * np.sin(readings.index / 90)).to_numpy().round()))
    assert "depth" in contract.signals


def test_counter_with_dropouts_is_counter(infer_csv, readings):
    contract, _ = infer_csv(readings.assign(total=readings.o3.cumsum().mask(readings.index % 20 == 7, 0)))
    assert contract.signals["total"].counter


def test_mixed_units_are_refused_until_one_is_selected(infer_csv, readings):
    frame = readings[["time", "o3"]].assign(Units=np.where(readings.index < 800, "ppb", "ug/m3"))
    with pytest.raises(InputError, match=r"Units: .* several units .*; set where: 'Units == ppb'") as error:
        infer_csv(frame)
    assert error.value.format_message({"where": "--where"}).endswith("; add --where 'Units == ppb'")
    assert infer_csv(frame, where=["Units == ppb"])[1].windows.ingest_statistics["rows_filtered"] == 160


@pytest.mark.parametrize(("name", "run_count"), [("fault", 12), ("bearing_type", 12), ("fault", 3)])
def test_label_that_is_constant_in_each_run_is_condition(infer_csv, rng, name, run_count):
    run, step = np.divmod(np.arange(2400), 2400 // run_count)
    labels = np.array(["none", "inner", "outer"])[run % 3]
    frame = pd.DataFrame({"run": run, "step": step, "vibration": rng.normal(size=2400), name: labels})
    contract, inferred = infer_csv(frame)
    assert (contract.entity, list(contract.conditions)) == (["run"], [name])
    assert set(inferred.windows.schema.get_levels(0)) == {"none", "inner", "outer"}
    assert "none" not in inferred.scenario_yaml


def test_unnamed_unit_and_cycle_columns_are_entity_and_time(infer_csv, rng):
    lengths = rng.integers(60, 120, 20)
    units = np.repeat(np.arange(1, 21), lengths)
    cycles = np.concatenate([np.arange(1, length + 1) for length in lengths])
    frame = pd.DataFrame({"unit": units, "cycle": cycles, "x": rng.normal(640, 1, len(units)).round(2)})
    contract, _ = infer_csv(frame, header=False)
    assert (contract.entity, contract.time, list(contract.signals)) == (
        ["column_1"],
        "column_2",
        ["column_3"],
    )


@pytest.mark.parametrize(("normal_level", "fault_level"), [(0, 1), ("normal", "leak"), (False, True)])
def test_file_without_label_is_normal(infer_csv, readings, normal_level, fault_level):
    labelled = readings[600:].assign(
        anomaly=lambda frame: np.where(frame.index % 96 < 9, fault_level, normal_level)
    )
    _, inferred = infer_csv(readings[:600], labelled)
    assert len(inferred.windows.schema.get_levels(0)) == 2
    assert inferred.windows.ingest_statistics["steps_in_no_window"] == 0


def test_label_that_is_written_only_during_faults_has_default(infer_csv, readings):
    contract, _ = infer_csv(readings.assign(alarm=np.where(readings.index % 96 < 9, "leak", "")))
    assert contract.conditions["alarm"].default == "normal"


def test_machine_temperature_is_signal_and_rare_switch_is_label(infer_csv, readings):
    frame = readings.rename(columns={"o3": "temperature", "no2": "ambient_temperature"})
    contract, _ = infer_csv(frame.assign(fault=(frame.index % 96 < 9) * 1, stop=(frame.index % 200 == 9) * 1))
    assert list(contract.signals) == ["temperature"]
    assert list(contract.conditions) == ["ambient_temperature", "fault", "stop"]
