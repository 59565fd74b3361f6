"""Frames and contracts for the tests of ingest."""

from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa

from tailsmith.contracts import Contract
from tailsmith.ingest import ingest_source, ingest_table

ROW_COUNT = 24 * 60
NOISE = np.random.default_rng(0).normal(size=ROW_COUNT)
DEFAULT_CONTRACT_KEYS = {
    "name": "plant",
    "source": "",
    "time": "t",
    "window": 24,
    "stride": 24,
    "holdout": 0,
    "signals": ["x"],
}
# The contract of `make_reference_frame`.
REFERENCE_KEYS = {
    "entity": "site",
    "signals": ["x", "n"],
    "conditions": {"state": {"kind": "ordinal", "order": [10, 2]}},
    "holdout": 0.2,
}


def make_frame(row_count=ROW_COUNT, start="2024-01-01", freq="h", **columns):
    """Return a frame whose signal `x` is the row index, so that a window's values identify its rows."""
    times = pd.date_range(start, periods=row_count, freq=freq)
    return pd.DataFrame({"t": times, "x": np.arange(row_count, dtype=float), **columns})


def make_contract(**keys):
    """Return the contract of `make_frame`, with `keys` overriding its entries."""
    return Contract.from_dict(DEFAULT_CONTRACT_KEYS | keys)


def ingest_frame(frame, **keys):
    """Return the windows of `frame` under `make_contract(**keys)`."""
    return ingest_table(pa.Table.from_pandas(frame, preserve_index=False), make_contract(**keys))


def make_irregular_entities(seed, lengths):
    """Return shuffled rows with gaps, for entities of these `lengths`. `x` is 10,000 * entity + step."""
    rng = np.random.default_rng(seed)
    frames = []
    for entity, length in enumerate(lengths):
        steps = rng.integers(50) + np.arange(length)
        is_present = np.repeat(rng.random(length // 5 + 1) > 0.03, 5)[:length]
        steps = steps[is_present]
        times = pd.Timestamp("2024-01-01") + pd.to_timedelta(steps, "h")
        frames.append(pd.DataFrame({"t": times, "x": entity * 10_000.0 + steps, "site": f"s{entity}"}))
    return pd.concat(frames).sample(frac=1, random_state=rng)


def make_reference_frame():
    """Return a clean frame of two sites, which tests write in other formats."""
    noise = np.random.default_rng(0).normal(size=2 * ROW_COUNT)
    frame = pd.concat([make_frame(site="café"), make_frame(site="b")], ignore_index=True)
    return frame.assign(x=(noise * 5).round(1), n=(noise * 900).astype(int), state=np.where(noise > 0, 10, 2))


def ingest_reference_files(path, **keys):
    """Return the windows of the files at `path` under the reference contract, with `keys` overriding it."""
    return ingest_source(make_contract(source=str(path), **REFERENCE_KEYS | keys))


def assert_equals_reference(windows):
    """Assert that `windows` have the values, split, levels and resolutions of the reference frame's."""
    expected = _ingest_reference_frame()
    for name in ("values", "start", "held_out"):
        assert np.array_equal(getattr(windows, name), getattr(expected, name)), name
    for channel, expected_channel in zip(windows.schema.channels, expected.schema.channels, strict=True):
        assert channel.levels == expected_channel.levels
        assert channel.resolution == expected_channel.resolution


@cache
def _ingest_reference_frame():
    return ingest_frame(make_reference_frame(), **REFERENCE_KEYS)
