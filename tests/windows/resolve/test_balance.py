"""Requests that oversample the smaller groups of training windows."""

import numpy as np
import pyarrow as pa
import pytest

from tailsmith import InputError
from tailsmith.contracts import Contract
from tailsmith.ingest import ingest_table

TEMPERATURE, WIND, RAIN, STATION = range(4)


@pytest.mark.parametrize("bins", [None, 3, [0, 10, 20, 25]])
def test_balance_fills_each_bin_to_largest(resolve_keys, air, bins):
    request = resolve_keys(balance={"by": "temperature", "bins": bins}, when={"station": "hills"})
    real = air[request.included_real_indices]
    assert not real.held_out.any()
    assert set(real.conditions[:, STATION]) == {air.schema.get_levels(STATION).index("hills")}

    temperatures = real.conditions[:, TEMPERATURE]
    edges = bins if isinstance(bins, list) else np.histogram_bin_edges(temperatures, bins or 5)
    stage_midpoints = np.array([np.mean(stage[0][TEMPERATURE].bounds) for stage in request.stages])
    real_counts, _ = np.histogram(temperatures, edges)
    generated_counts, _ = np.histogram(stage_midpoints[request.stage_indices], edges)
    assert real_counts.sum() == len(real)
    assert generated_counts.sum() == request.sample_count
    assert set(real_counts + generated_counts) == {real_counts.max()}


@pytest.mark.parametrize(("offset", "resolution"), [(101325, 0.01), (5e-7, 1e-9), (0, 1)])
def test_bins_cover_all_training_windows_at_any_scale(resolve_keys, offset, resolution):
    x = offset + resolution * np.random.default_rng(0).integers(3, size=200).repeat(4)
    keys = {"name": "source", "source": "", "window": 4, "stride": 4, "signals": "y", "conditions": "x"}
    windows = ingest_table(pa.table({"x": x, "y": np.sin(np.arange(800))}), Contract.from_dict(keys))
    request = resolve_keys(windows, balance={"by": "x", "to": 99})
    assert len(request.included_real_indices) == len(windows.training)


@pytest.mark.parametrize(
    ("balance", "message"),
    [({"by": "station", "bins": 3}, "has levels"), ({"by": "station", "to": 5}, "no group has fewer")],
)
def test_balance_error_gives_fix_when_unsupported(resolve_keys, balance, message):
    with pytest.raises(InputError, match=message):
        resolve_keys(balance=balance)
