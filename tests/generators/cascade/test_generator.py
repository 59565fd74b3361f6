"""The cascade on sources at the limits of what a contract allows."""

import numpy as np
import pyarrow as pa
import pytest

from tailsmith.contracts import Contract
from tailsmith.generators.cascade.config import CascadeConfig
from tailsmith.generators.model import Model
from tailsmith.generators.settings import Settings
from tailsmith.ingest import ingest_table
from tests.support.models import shorten_cascade_training

NOISE = np.random.default_rng(0).normal(size=(14, 2400))
# The window length and the columns of each source.
SOURCES = {
    "one signal of two steps": (2, {"a": NOISE[0]}),
    "three steps": (3, {"a": NOISE[0], "b": NOISE[0] + NOISE[1]}),
    "constant signals": (6, {"a": np.full(2400, 7.5), "b": np.zeros(2400)}),
    "constant within windows": (6, {"a": NOISE[0, :400].repeat(6), "b": NOISE[1]}),
    "large offset and tiny scale": (8, {"a": 1e9 + NOISE[0].round(2), "b": 1e-12 * NOISE[1]}),
    "more components than windows": (10, {f"s{index}": row[:600] for index, row in enumerate(NOISE)}),
}


@pytest.mark.parametrize("source_name", SOURCES)
def test_sample_matches_mean_and_std_for_edge_case_source(source_name, generate_values, monkeypatch):
    shorten_cascade_training(monkeypatch)
    window_length, columns = SOURCES[source_name]
    contract = Contract.from_dict(
        {"name": "edge", "source": "", "window": window_length, "signals": list(columns)}
    )
    model = Model.fit(ingest_table(pa.table(columns), contract), Settings(effort="quick"))
    generated = generate_values(Model.from_files(model.to_files()), windows=200)
    real = np.array(list(columns.values()))
    assert (np.abs(generated.mean(axis=(0, 1)) - real.mean(axis=1)) <= 0.3 * real.std(axis=1)).all()
    np.testing.assert_allclose(generated.std(axis=(0, 1)), real.std(axis=1), rtol=0.3)


def test_smoothest_channel_is_sampled_first():
    columns = {"noise": NOISE[0], "cycle": np.sin(np.arange(2400) / 9), "walk": NOISE[1].cumsum() % 5}
    contract = Contract.from_dict({"name": "order", "source": "", "window": 24, "signals": list(columns)})
    config = CascadeConfig.from_training_data(ingest_table(pa.table(columns), contract), "standard")
    assert config.channel_order == [1, 2, 0]
