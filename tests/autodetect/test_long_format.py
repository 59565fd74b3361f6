"""Which tables are in long format, and which of their columns describe single readings."""

import pandas as pd
import pytest


@pytest.fixture
def long_frame(readings):
    return readings.melt("time", var_name="parameter")


def add_parameter_columns(frame):
    is_ozone = frame.parameter == "o3"
    return frame.assign(
        aqs=is_ozone.map({True: 44201, False: 42602}),
        sensors_id=is_ozone * 1 + 7,
        unit=is_ozone.map({True: "ppb", False: "µg/m³"}),
    )


def add_local_time(frame):
    times = frame.time.dt.tz_localize("UTC")
    return frame.assign(time=times, local=times.dt.tz_convert("-04:00")).sort_values("time", ascending=False)


VARIANTS = {
    "parameter codes": add_parameter_columns,
    "second time column": add_local_time,
    "empty result column": lambda frame: frame.assign(result=None)[["result", *frame]],
    "unknown column names": lambda frame: frame.rename(columns={"parameter": "Stoff", "value": "Gehalt"}),
    "raw value and uncertainty": lambda frame: frame.assign(raw_value=frame.value + 1, u=frame.value / 9),
    "row number": lambda frame: frame.assign(n=frame.index),
}


@pytest.mark.parametrize("transform", VARIANTS.values(), ids=VARIANTS)
def test_parameters_are_the_only_signals(infer_csv, long_frame, readings, transform):
    contract, inferred = infer_csv(transform(long_frame))
    assert (contract.entity, set(contract.numeric_columns)) == ([], {"o3", "no2"})
    assert not contract.category_columns
    ozone = inferred.windows.values[..., list(contract.signals).index("o3")]
    assert ozone.mean() == pytest.approx(readings.o3.mean(), abs=0.5)


@pytest.mark.parametrize("entity_name", ["host", "unit"])
def test_entity_is_not_the_identifier_of_each_parameter(infer_csv, long_frame, entity_name):
    frame = pd.concat([long_frame.assign(**{entity_name: name}) for name in ("north", "south")])
    frame.insert(0, "table", frame.groupby([entity_name, "parameter"]).ngroup())
    contract, _ = infer_csv(frame)
    assert (contract.entity, list(contract.signals)) == ([entity_name], ["o3", "no2"])


def test_column_that_all_parameters_share_is_used(infer_csv, long_frame):
    contract, _ = infer_csv(long_frame.assign(temperature=long_frame.time.dt.hour % 7 * 1.5))
    assert (list(contract.signals), list(contract.conditions)) == (["o3", "no2"], ["temperature"])


def test_unknown_parameters_are_recognized_by_their_scales(infer_csv, readings):
    frame = readings.assign(no2=readings.no2 * 100).rename(columns={"o3": "alpha", "no2": "beta"})
    contract, _ = infer_csv(frame.melt("time", var_name="what"))
    assert list(contract.signals) == ["alpha", "beta"]


def test_sites_with_one_reading_are_entities(infer_csv, readings):
    frame = readings.rename(columns={"o3": "hill", "no2": "valley"}).melt("time", var_name="where")
    contract, _ = infer_csv(frame)
    assert (contract.long, contract.entity) == (None, ["where"])


def test_dominant_pollutant_is_no_parameter_column(infer_csv, readings, rng):
    frame = pd.concat([readings[["time", "o3"]].assign(station=name) for name in "abcd"])
    contract, _ = infer_csv(frame.assign(pollutant=rng.choice(["o3", "pm10"], len(frame))))
    assert (contract.long, contract.entity) == (None, ["station"])
