"""Derived and linear conditions, which change by a constant amount each step."""

import numpy as np
import pyarrow as pa
import pytest

from tailsmith import InputError
from tailsmith.contracts import Contract
from tailsmith.ingest import ingest_table
from tailsmith.store.real_windows import iterate_real_tables
from tests.support.linear_source import ENGINE_CONTRACT, simulate_engines


def ingest_rows(frame, **keys):
    """Return the rows of all windows of `frame`, as they are published."""
    windows = ingest_table(pa.Table.from_pandas(frame), Contract.from_dict(ENGINE_CONTRACT | keys))
    return pa.concat_tables(iterate_real_tables(windows, np.flatnonzero(~windows.is_overlapping))).to_pandas()


def declare_conditions(**conditions):
    return {"conditions": ENGINE_CONTRACT["conditions"] | conditions}


def test_derived_ramps_count_steps_and_every_failure_is_in_a_window():
    frame = simulate_engines().query("cycle != 30")  # a missing row is still a step
    rows = ingest_rows(
        frame, **declare_conditions(RUL={"linear": True}, capped={"derive": "remaining_life", "max": 45})
    )
    assert rows.rul.equals(rows.RUL)
    assert rows.age.equals(rows.cycle - 1)
    assert rows.hours.equals(rows.cycle / 2)
    assert rows.capped.equals(rows.rul.clip(upper=45))
    assert (rows.rul == 0).sum() == 30
    assert (rows.cycle == 30).sum() == 30


def test_default_stride_covers_the_steps_before_failure():
    last_rows = ingest_rows(simulate_engines(), window=15, stride=None).groupby("window_id").last()
    assert sorted(set(last_rows.rul))[:4] == [0, 3, 6, 9]


def test_linear_column_may_be_capped_and_no_window_spans_its_reset():
    frame = simulate_engines()
    frame["RUL"] = np.minimum(frame.RUL % 55, 45)
    rows = ingest_rows(frame, **declare_conditions(RUL={"linear": True}))
    assert rows.RUL.equals(np.minimum(rows.rul % 55, 45))
    assert rows.groupby("window_id").RUL.diff().max() == 0
    assert rows.rul.max() > 55


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (declare_conditions(alarm={"linear": True}) | {"change_flags": {}}, "does not change by the same"),
        (declare_conditions(wear={"linear": True}), "can have no other role"),
        (declare_conditions(cycle={"derive": "age"}), "is the time column"),
        (declare_conditions(rul={"derive": "remaining_life", "summary": "mean"}), "summary cannot be"),
        (declare_conditions(rul={"derive": "remaining_life", "max": 0.5}), "positive number of steps"),
        ({"train_until": 50}, "would cut runs short"),
        ({"rules": ["hours > 0"]}, "no rule can adjust it"),
        ({"change_flags": {"changepoint": "wear"}}, "'wear' is no category"),
        ({"change_flags": {"alarm": "alarm"}}, "can have no other role"),
    ],
)
def test_contract_is_refused_if_a_ramp_or_flag_cannot_be_exact(keys, message):
    with pytest.raises(InputError, match=message):
        ingest_rows(simulate_engines(), **keys)
