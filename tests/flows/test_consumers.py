"""Reading a store as an ML team does, with Tailsmith and without."""

import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tailsmith
from tailsmith import InputError, StoreError
from tailsmith.pipeline.ingest import load_windows
from tailsmith.store import Store
from tailsmith.store.reading import read_arrays
from tailsmith.store.real_windows import save_real_windows
from tailsmith.store.versions import find_version

pytestmark = pytest.mark.usefixtures("demo_store")

DATASET = "simulated-air/heatwave"
WINDOW_COUNT = 1000
WINDOW_LENGTH = 24


def test_real_rows_match_source_and_load_after_it_is_deleted(air_table):
    Path("simulated_air.parquet").unlink()
    mixed = tailsmith.load(DATASET, rows="mixed")
    held_out = tailsmith.load(DATASET, rows="held_out")
    training = mixed[~mixed.is_synthetic]
    assert mixed[mixed.is_synthetic].equals(tailsmith.load(DATASET))
    assert training.reset_index(drop=True).equals(tailsmith.load(DATASET, rows="training"))
    assert not pd.concat([mixed, held_out]).duplicated(["window_id", "window_step"]).any()
    assert not held_out.is_synthetic.any()
    assert not set(held_out.timestamp) & set(training.timestamp)
    assert 0.1 < len(held_out) / (len(held_out) + len(training)) < 0.3

    source_rows = air_table.to_pandas().dropna().set_index(["station", "timestamp"])
    real_rows = pd.concat([training, held_out]).set_index(["station", "timestamp"])
    common_index = source_rows.index.intersection(real_rows.index)
    assert len(common_index) > 0.9 * len(real_rows)
    assert real_rows.loc[common_index, source_rows.columns].equals(source_rows.loc[common_index])


def test_arrays_and_torch_dataset_match_frame():
    from torch.utils.data import DataLoader

    frame = tailsmith.load(DATASET, rows="mixed")
    arrays = tailsmith.load_arrays(DATASET, rows="mixed")
    windows = frame.groupby("window_id", sort=False)
    assert arrays.values[:, :, arrays.channels.index("o3")].ravel() == pytest.approx(frame.o3.to_numpy())
    conditions = dict(zip(arrays.condition_names, arrays.conditions.T, strict=True))
    assert conditions["rain"] == pytest.approx(windows.rain.sum().to_numpy(), abs=1e-4)
    stations = np.take(arrays.levels["station"], conditions["station"].astype(int))
    assert stations.tolist() == list(windows.station.first())

    batch_size = WINDOW_COUNT + 1
    batch = next(iter(DataLoader(tailsmith.load_torch(DATASET, rows="mixed"), batch_size=batch_size)))
    assert batch["values"].shape == (batch_size, WINDOW_LENGTH, 6)
    assert batch["is_synthetic"].tolist() == [True] * WINDOW_COUNT + [False]
    assert np.allclose(batch["values"], arrays.values[:batch_size])


def test_real_rows_have_weights_when_source_was_subsampled(demo_store):
    assert "window_weight" not in tailsmith.load(DATASET, rows="mixed")
    store = Store(demo_store)
    version = find_version(store, DATASET)
    windows = load_windows(store.uri, version.manifest.source)
    windows = replace(windows, weight=1 + np.arange(len(windows)) % 7)
    real_files = save_real_windows(store, "sources/simulated-air/sampled", windows, windows.held_out)
    vars(version)["manifest"] = version.manifest.model_copy(update={"real": real_files})  # the cached one
    training_weights = windows.weight[~windows.held_out & ~windows.is_overlapping]
    assert read_arrays(version, "mixed").weight.tolist() == [1] * WINDOW_COUNT + training_weights.tolist()


def test_corrupt_real_rows_are_detected_and_repaired_without_affecting_older_versions(run_cli, demo_store):
    next(demo_store.glob("real/*/*/*.held_out-*")).write_bytes(b"x")
    with pytest.raises(StoreError, match="is damaged"):
        tailsmith.load(DATASET, rows="held_out")
    assert run_cli("verify", DATASET).exit_code == 1

    store = Store(demo_store)
    source_directory = find_version(store, DATASET).manifest.source
    windows = load_windows(store.uri, source_directory)
    repaired_files = save_real_windows(store, source_directory, windows, windows.held_out)
    assert run_cli("verify", DATASET).exit_code == 0

    next(demo_store.glob("real/*/*/checksums.json")).write_bytes(b"x")
    assert save_real_windows(store, source_directory, windows, windows.held_out) != repaired_files
    assert run_cli("verify", DATASET).exit_code == 0


def test_load_suggests_closest_selection_for_misspelled_rows():
    with pytest.raises(InputError, match=r"^rows: .*did you mean 'held_out'"):
        tailsmith.load(DATASET, rows="heldout")


def test_store_of_early_release_serves_real_rows_and_gains_pointer(run_cli, demo_store):
    expected = tailsmith.load(DATASET, rows="held_out")
    dataset_directory = demo_store / "datasets" / DATASET
    manifest_path = dataset_directory / "v1/manifest.json"
    manifest = json.loads(manifest_path.read_text())
    for newer_key in ("real", "columns", "schema_changes"):
        del manifest[newer_key]
    manifest_path.write_text(json.dumps(manifest))
    (dataset_directory / "latest.json").unlink()
    for newer_root in ("real", "status"):
        shutil.rmtree(demo_store / newer_root)

    assert run_cli("prune", "--older-than", "0s").exit_code == 0
    assert tailsmith.load(DATASET, rows="held_out").equals(expected)
    assert json.loads((dataset_directory / "latest.json").read_text())["path"] == "v1"


def count_windows_with_documented_readers():
    """Run each example under "Without Tailsmith" in the manual, and return the number of windows it read."""
    page = (Path(__file__).parents[2] / "docs/datasets.md").read_text()
    section = page.partition("## Without Tailsmith")[2].partition("\n## ")[0]
    window_counts = []
    for example in re.findall(r"```python\n(.*?)```", section, re.DOTALL):
        namespace = {}
        exec(example, namespace)
        window_counts.append(len(namespace["frame"]) // WINDOW_LENGTH)
    return window_counts


def test_documented_readers_follow_latest_through_schema_change_and_withdrawal(run_cli, demo_store):
    # With a column renamed in the first manifest, the next version has a changed schema.
    manifest_path = demo_store / "datasets" / DATASET / "v1/manifest.json"
    manifest_path.write_text(manifest_path.read_text().replace('"no2": "', '"nox": "'))
    Path("heatwave.yaml").write_text(Path("heatwave.yaml").read_text().replace("1000", "900"))
    run_arguments = ("run", "contract.yaml", "heatwave.yaml", "--effort", "quick")
    assert f"tailsmith promote {DATASET}@2" in run_cli(*run_arguments).stdout
    assert [line["status"] for line in run_cli("list", "--json").json_lines] == ["latest", "held"]
    assert count_windows_with_documented_readers() == [WINDOW_COUNT] * 3

    (outcome,) = run_cli(*run_arguments, "--accept-schema", "--json").json_lines
    assert (outcome["status"], outcome["standing"]) == ("unchanged", "live")
    assert count_windows_with_documented_readers() == [900] * 3

    assert run_cli("withdraw", DATASET).exit_code == 2
    withdrawal = run_cli("withdraw", f"{DATASET}@2", "--reason", "<b>drift</b>")
    assert withdrawal.stdout.endswith(f"latest is {DATASET}@1\n")
    assert count_windows_with_documented_readers() == [WINDOW_COUNT] * 3
    assert len(tailsmith.load(f"{DATASET}@2")) == 900 * WINDOW_LENGTH
    assert "withdrawn: <b>drift</b>" in run_cli("list").stdout
    assert "withdrawn" in (demo_store / "index.html").read_text()
    assert run_cli("promote", f"{DATASET}@2").exit_code == 2
