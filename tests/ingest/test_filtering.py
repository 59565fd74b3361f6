"""Selecting rows with `where` and `train_until`."""

import numpy as np
import pandas as pd
import pytest

from tailsmith import InputError
from tailsmith.contracts import Contract
from tailsmith.windows import Schema
from tests.support.ingest_inputs import (
    ingest_frame,
    make_frame,
)


@pytest.fixture
def frame():
    """90 days, of which the first 20 have quality 0 and the inlet "Zero"."""
    is_calibration = np.arange(24 * 90) < 24 * 20
    return make_frame(
        24 * 90, quality=np.where(is_calibration, 0, 2), inlet=np.where(is_calibration, "Zero", "Air")
    )


@pytest.mark.parametrize(
    "where",
    [
        {"inlet": "Air"},
        {"inlet": ["Air", "Other"], "quality": {"min": 1}},
        {"quality": "2"},
        {"t": {"min": pd.Timestamp("2024-01-21").date()}},
        "inlet != Zero",
        ["inlet == 'Air'", "quality > 0"],
        "t > 2024-01-20",
        "t >= 2024-01-21 00:00",
    ],
)
def test_where_keeps_matching_rows_and_counts_others(frame, where):
    windows = ingest_frame(frame, where=where)
    assert np.array_equal(windows.values.ravel(), frame.x[24 * 20 :])
    assert windows.ingest_statistics["rows_filtered"] == 24 * 20
    assert Schema.model_validate_json(windows.schema.model_dump_json()).contract == windows.schema.contract


def test_filtered_row_leaves_gap_without_time_column(frame):
    windows = ingest_frame(frame.assign(ok=~frame.x.between(30, 40)), time=None, where={"ok": True})
    assert (np.diff(windows.values, axis=1) == 1).all()
    assert windows.ingest_statistics["windows"]["lost_to_gaps"] == 1


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"where": {"inlet": "air"}}, "where: no row has inlet == air"),
        ({"where": "qualty > 1"}, "where: the source has no column 'qualty'; did you mean 'quality'"),
        ({"where": "quality > high"}, "where: quality is compared as a number, but 'high' is not a number"),
        ({"where": "__import__('os').getcwd()"}, "where: .* must be one comparison"),
        ({"train_until": "2020-01-01"}, "train_until: it excludes every row"),
        ({"train_until": "01/03/2024"}, "train_until: t cannot be compared with '01/03/2024'"),
        ({"train_until": 2024}, "train_until: t cannot be compared with '2024'"),
        ({"train_until": "2024-03-01", "time": None}, "train_until: row order is a step number"),
    ],
)
def test_invalid_filter_is_rejected(frame, keys, message):
    with pytest.raises(InputError, match=message):
        ingest_frame(frame, **keys)


def test_rows_after_train_until_do_not_affect_windows(frame):
    keys = {
        "train_until": "2024-02-29",
        "holdout": 0.2,
        "conditions": {"inlet": {"kind": "category"}},
        "entity": "cycle",
    }
    frame = frame.assign(cycle=frame.index // 24, x=frame.x.astype(str))
    is_excluded = frame.t >= "2024-03-01"
    corrupted_frame = frame.assign(
        x=frame.x.mask(is_excluded, "broken"), inlet=frame.inlet.mask(is_excluded, "New")
    )
    windows = ingest_frame(corrupted_frame, **keys)
    assert windows.digest == ingest_frame(frame[~is_excluded], **keys).digest
    assert windows.ingest_statistics["rows_hidden"] == 24 * 30
    assert windows.values[-1, -1, 0] == 24 * 60 - 1
    # Generated dates and IDs continue from these, so that none falls in the test period.
    assert windows.schema.clock.last == frame.t.max().value
    assert windows.schema.identifiers[0].next == 90


@pytest.mark.parametrize("yaml_value", ["2024-02-29", "2024-02-29 23:00:00", "'2024-02-29T23:30'"])
def test_train_until_is_in_local_time(tmp_path, frame, yaml_value):
    contract_path = tmp_path / "contract.yaml"
    contract_path.write_text(f"{{name: a, source: a, window: 2, signals: x, train_until: {yaml_value}}}")
    zoned_frame = frame.assign(t=frame.t.dt.tz_localize("Asia/Tokyo"))
    windows = ingest_frame(zoned_frame, train_until=Contract.from_file(contract_path).train_until)
    assert windows.ingest_statistics["rows_hidden"] == 24 * 30


def test_train_until_is_step_number_without_time_column(frame):
    assert ingest_frame(frame, time=None, train_until=24 * 60 - 1).values.max() == 24 * 60 - 1
