"""Arrays and tensors of a version, and the verification of the source files that they need."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tailsmith
from tailsmith import StoreError
from tailsmith.store.real_windows import save_real_windows
from tailsmith_flows.cli.parser import main
from tests.support.drafts import run_publisher
from tests.support.reports import ingest_frame

SOURCE_DIRECTORY = "sources/air/key"
WINDOW_LENGTH = 8


@pytest.fixture(scope="module")
def labelled_windows():
    generator = np.random.default_rng(0)
    row_count = 100 * WINDOW_LENGTH
    frame = pd.DataFrame(
        {
            "flow": generator.normal(size=row_count),
            "fault": generator.choice(["none", "leak"], row_count),
            "wear": generator.choice(["low", "high"], row_count),
        }
    )
    conditions = {"fault": {"kind": "category"}, "wear": {"kind": "ordinal", "order": ["low", "high"]}}
    return ingest_frame(
        frame, signals=["flow"], conditions=conditions, time=None, entity=[], window=WINDOW_LENGTH
    )


def publish_with_source(store, windows, *, has_real_files=True):
    store.write_bundle(SOURCE_DIRECTORY, windows.to_files())
    real_files = save_real_windows(store, SOURCE_DIRECTORY, windows, windows.held_out)
    run_publisher(store, 0, source=SOURCE_DIRECTORY, real=real_files if has_real_files else None)


def test_labels_are_separate_from_values_in_arrays_and_tensors(store, labelled_windows):
    publish_with_source(store, labelled_windows)
    frame = tailsmith.load("air/hot", store.uri, rows="training")
    arrays = tailsmith.load_arrays("air/hot", store.uri, rows="training")
    assert (arrays.channels, arrays.label_names) == (["flow"], ["fault", "wear"])
    assert arrays.values.ravel() == pytest.approx(frame.flow.to_numpy())
    for index, name in enumerate(arrays.label_names):
        assert np.take(arrays.levels[name], arrays.labels[:, :, index]).ravel().tolist() == list(frame[name])
    item = tailsmith.load_torch("air/hot", store.uri, rows="training")[0]
    assert item["values"].shape == (WINDOW_LENGTH, 1)
    assert item["labels"].tolist() == arrays.labels[0].tolist()


@pytest.mark.parametrize(
    ("pattern", "content", "has_real_files"),
    [("*schema.json", b"", True), ("checksums.json", b"{}", True), ("*windows*", b"", False)],
)
def test_verify_fails_whenever_load_arrays_does(store, labelled_windows, pattern, content, has_real_files):
    publish_with_source(store, labelled_windows, has_real_files=has_real_files)
    verify_arguments = ["verify", "air/hot", "--store", store.uri]
    assert main(verify_arguments) == 0
    next(Path(store.get_url(SOURCE_DIRECTORY)).glob(pattern)).write_bytes(content)
    with pytest.raises(StoreError):
        tailsmith.load_arrays("air/hot", store.uri, rows="training")
    assert main(verify_arguments) == 1
