"""Loading models from the store."""

import pytest

from tailsmith import StoreError
from tailsmith.pipeline.train import load_model
from tailsmith.store import Store, paths


def test_load_model_suggests_retraining_for_unreadable_model(tmp_path):
    Store(tmp_path).write_bundle(paths.get_model_directory("air", "abc"), {"model.json": b'{"format": 1}'})
    with pytest.raises(StoreError, match=r"cannot load .*models/air/abc .*train again"):
        load_model(str(tmp_path), "air", "abc")
