"""Dropping rows whose time is far from all others."""

import pandas as pd
import pytest

from tests.support.ingest_inputs import (
    REFERENCE_KEYS,
    ingest_frame,
    make_frame,
)


@pytest.mark.parametrize("outlier_date", ["1970-01-01", "2099-01-01"])
def test_time_outlier_is_dropped_and_counted(reference_frame, outlier_date):
    outlier_row = reference_frame[:1].assign(t=pd.Timestamp(outlier_date), x=1e6)
    windows = ingest_frame(pd.concat([reference_frame, outlier_row]), **REFERENCE_KEYS)
    assert windows.digest == ingest_frame(reference_frame, **REFERENCE_KEYS).digest
    assert windows.ingest_statistics["rows_with_stray_time"] == 1


def test_clock_is_not_seasonal_despite_row_from_1970():
    frame = pd.concat([make_frame(1, start="1970-01-01"), make_frame()])
    assert not ingest_frame(frame).schema.clock.is_seasonal
