"""Ingest from end to end: conditions, the round trip to a table, and sources that are too short."""

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tailsmith import InputError
from tailsmith.ingest.runner import InsufficientDataError
from tailsmith.windows import Windows
from tailsmith.windows.angles import COMPASS_POINTS
from tailsmith.windows.tables import WindowBatch, batch_to_table, frame_to_window_values
from tests.support.ingest_inputs import NOISE, ingest_frame, make_frame


def convert_to_table(windows):
    batch = WindowBatch(np.arange(len(windows)), windows.values, windows.start, windows.conditions)
    return batch_to_table(batch, windows.schema)


@pytest.mark.parametrize("row_count", [0, 1, 10, 24 * 29])
def test_source_is_rejected_with_too_few_rows(row_count):
    with pytest.raises(InputError, match=r"too little data|has no rows"):
        ingest_frame(make_frame(row_count))


def test_insufficient_data_error_names_window_field():
    with pytest.raises(InsufficientDataError) as raised:
        ingest_frame(make_frame(24 * 29))
    assert raised.value.field == "window"
    assert raised.value.problem.startswith("too little data: 29 complete windows of 24 steps")


def test_numeric_summaries_match_pandas():
    frame = make_frame(y=NOISE)
    summaries = ["mean", "min", "max", "sum"]
    windows = ingest_frame(frame, conditions={name: {"column": "y", "summary": name} for name in summaries})
    assert windows.conditions == pytest.approx(frame.resample("D", on="t").y.agg(summaries).to_numpy())


@pytest.mark.parametrize("spec", [{"kind": "category"}, {"kind": "ordinal", "order": ["ok", "fault"]}])
@pytest.mark.parametrize(
    ("summary", "expected_levels"),
    [
        ("mode", ["ok", "fault", "fault", "ok"]),
        ("any", ["fault", "fault", "fault", "ok"]),
        ("all", ["ok", "fault", "ok", "ok"]),
        ("last", ["fault", "fault", "ok", "ok"]),
    ],
)
def test_category_is_summarized_when_it_changes_within_window(spec, summary, expected_levels):
    frame = make_frame(state=["ok"] * 20 + ["fault"] * 48 + ["ok"] * 1372)
    windows = ingest_frame(frame, conditions={"state": spec | {"summary": summary}})
    levels = windows.schema.get_levels(0)
    assert [levels[int(index)] for index in windows.conditions[:4, 0]] == expected_levels
    assert not windows.schema.channels[1].steady


@pytest.mark.parametrize("zone", [None, "Asia/Kolkata", "+08:00"])
def test_windows_round_trip_to_source_table(zone):
    frame = make_frame(
        count=(NOISE * 20).astype("int8"),
        single=NOISE.round(1).astype("float32"),
        flag=NOISE > 0,
        grade=np.arange(1440, dtype="int16") // 500 * 10,
        open=NOISE > 1,
        cycle=np.arange(1440, dtype="int32") // 24,
    )
    frame["t"] = frame.t.dt.tz_localize(zone)
    conditions = {name: {"kind": "category"} for name in ("grade", "open")}
    ingested = ingest_frame(
        frame, entity="cycle", signals=["x", "count", "single", "flag"], conditions=conditions
    )
    windows = Windows.from_files(ingested.to_files())
    assert windows.digest == ingested.digest
    table = convert_to_table(windows)
    expected_table = pa.Table.from_pandas(frame.assign(cycle=frame.cycle + 60), preserve_index=False)
    assert table.select(expected_table.column_names).equals(expected_table)
    assert np.array_equal(
        frame_to_window_values(table.to_pandas(), windows.schema), windows.values.reshape(1440, -1)
    )


@given(
    seed=st.integers(0, 2**32),
    direction_format=st.sampled_from(["degrees", "signed degrees", "compass points"]),
    direction_std=st.floats(1, 300),
)
def test_directions_and_counters_round_trip_to_table(seed, direction_format, direction_std):
    rng = np.random.default_rng(seed)
    degrees = np.rint(rng.uniform(0, 360) + direction_std * rng.normal(size=720)) % 360
    directions = {
        "degrees": degrees.astype("uint16"),
        "signed degrees": (degrees + 180) % 360 - 180,
        "compass points": np.array(COMPASS_POINTS)[(degrees // 22.5).astype(int)],
    }[direction_format]
    totals = (5e5 + rng.integers(0, 99, 720).cumsum() / 100).round(2)
    frame = make_frame(720, wind=directions, total=totals)
    windows = ingest_frame(
        frame, signals={"wind": {"circular": True}, "total": {"counter": True}}, conditions="wind"
    )

    table = convert_to_table(windows)
    assert table["wind"].to_pylist() == frame.wind.tolist()
    increments = np.diff(table["total"].to_numpy().reshape(30, 24))
    assert increments == pytest.approx(np.diff(totals.reshape(30, 24)), abs=1e-8)
    restored_values = frame_to_window_values(table.to_pandas(), windows.schema)
    assert restored_values == pytest.approx(windows.values.reshape(720, 2), abs=1e-8)
    low, high = windows.schema.get_bounds(0)
    assert ((windows.conditions >= low - 1e-9) & (windows.conditions <= high + 1e-9)).all()
