"""The Python API compared with the command line, and the scenarios that change a version's shape."""

import contextlib
import json
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
import pytest

import tailsmith
from tailsmith import InputError, synthesizer
from tailsmith.generators.sampling import batches
from tailsmith.pipeline import generate, validate
from tests.support.cli import TINY_CONTRACT, WARM_CONDITIONS
from tests.support.models import shorten_cascade_training
from tests.support.spies import record_calls

SMALL_SCENARIO = {"windows": 6, "when": WARM_CONDITIONS}


@pytest.fixture
def load_tiny_model(tiny_version):
    """Each call returns a new `Synthesizer` of the tiny model, which has cached no request."""
    return lambda: tailsmith.load_model(tiny_version.ref, tiny_version.store.uri)


def test_fit_generate_and_validate_match_command_line(run_cli, write_scenario, monkeypatch):
    shorten_cascade_training(monkeypatch)
    Path("tiny.yaml").write_text(json.dumps(TINY_CONTRACT))  # with the default limits
    scenario_keys = {"windows": 40, "seed": 3, "when": {"temperature": {"above_quantile": 0.8}}}
    scenario_file = write_scenario("warm", **scenario_keys)
    (outcome,) = run_cli("run", "tiny.yaml", scenario_file, "--effort", "quick", "--json").json_lines
    contract_keys = {key: value for key, value in TINY_CONTRACT.items() if key != "source"}
    model = tailsmith.fit(pd.read_parquet("tiny.parquet"), effort="quick", **contract_keys)
    frame = model.generate(**scenario_keys)
    pd.testing.assert_frame_equal(frame, pd.read_parquet(f"{outcome['path']}/data"), check_exact=True)
    assert model.validate(frame).model_dump(mode="json")["checks"] == outcome["checks"]

    model.save("saved")
    for ref in ("saved", outcome["path"]):
        assert tailsmith.load_model(ref).generate(scenario_file).equals(frame)
    with pytest.raises(InputError, match="is not empty"):
        model.save("saved")
    # The model's own samples must not mask the defects of a few modified windows.
    assert "dynamics" in model.validate(frame.assign(o3=frame.o3 * 5)).named("failed")


def test_generate_accepts_rows_frame_without_writing_parquet(load_tiny_model, monkeypatch):
    model = load_tiny_model()
    write_calls = record_calls(monkeypatch, pq, "write_table")
    frame = model.generate(rows=pd.DataFrame({"temperature": [1.0, 4.0]}))
    assert frame.groupby("window_id").temperature.mean().tolist() == pytest.approx([1, 4], abs=0.05 / 6)
    assert not write_calls


def test_validate_with_scenario_recognizes_recent_output_without_generating(load_tiny_model, monkeypatch):
    model = load_tiny_model()
    frame = model.generate(SMALL_SCENARIO)
    frame.attrs.clear()
    generate_calls = record_calls(monkeypatch, synthesizer, "generate_tables")
    model_gate_calls = record_calls(monkeypatch, validate, "gate_model_output")
    model.validate(frame, SMALL_SCENARIO)
    assert len(model_gate_calls) == 1
    assert not generate_calls


def test_validate_with_scenario_recognizes_output_of_another_instance(load_tiny_model):
    model = load_tiny_model()
    frame = model.generate(SMALL_SCENARIO)
    other_model = load_tiny_model()
    with pytest.raises(InputError, match="data: not from this model's last 32 `generate` calls"):
        other_model.validate(frame)
    # As external data, 6 windows would be too few.
    assert other_model.validate(frame, SMALL_SCENARIO) == model.validate(frame)


@pytest.mark.parametrize(
    ("transform", "expected_batch_count"),
    [
        pytest.param(lambda frame: frame.drop(columns="is_synthetic"), 0, id="other columns"),
        pytest.param(lambda frame: frame[:12], 0, id="fewer rows"),
        pytest.param(lambda frame: frame.assign(o3=frame.o3 * 5), 1, id="other values"),
        pytest.param(lambda frame: frame.assign(is_synthetic=False), 3, id="same floats"),
    ],
)
def test_validate_stops_generating_at_first_difference_for_external_frame(
    load_tiny_model, monkeypatch, transform, expected_batch_count
):
    monkeypatch.setattr(batches, "_VALUES_PER_BATCH", 2 * batches._MIN_VALUES_PER_SAMPLE)  # 3 batches
    external_frame = transform(load_tiny_model().generate(SMALL_SCENARIO))
    table_calls = record_calls(monkeypatch, generate, "batch_to_table")
    external_gate_calls = record_calls(monkeypatch, validate, "gate_external_frame")
    with contextlib.suppress(InputError):  # if so few windows pass, they are refused
        load_tiny_model().validate(external_frame, SMALL_SCENARIO)
    assert len(external_gate_calls) == 1
    assert sum(len(batch.ids) > 0 for batch, _ in table_calls) == expected_batch_count


@pytest.mark.parametrize(
    ("data", "keys", "expected_message"),
    [
        ("tiny.parquet", {}, "data: give a pandas frame, not str"),
        (pd.DataFrame([[1, 2]], columns=["x", "x"]), {}, "Duplicate column names .* one name and type"),
        (pd.DataFrame({"x": [1]}), {"generator": "cascad"}, "did you mean 'cascade'"),
        (pd.DataFrame({"x": [1]}), {"effort": "quik"}, "effort: .*did you mean 'quick'"),
        (pd.DataFrame({"x": [1]}), {"signal": "x", "window": 2}, "did you mean 'signals'"),
    ],
)
def test_fit_error_names_invalid_argument(data, keys, expected_message):
    with pytest.raises(InputError, match=expected_message):
        tailsmith.fit(data, **keys)


@pytest.mark.usefixtures("tiny_store")
def test_series_are_published_and_read_back(run_cli, tiny_model_key, write_scenario):
    """benchmarks/series.py gates series with the default limits."""
    scenario = write_scenario("day", length=25, start="2031-02-01 03:00", windows=4, when=WARM_CONDITIONS)
    result = run_cli("run", "tiny.yaml", scenario, "--model", tiny_model_key, "--json")
    assert result.exit_code == 0, result.failure_details
    (outcome,) = result.json_lines
    version_directory = Path(outcome["path"])

    assert outcome["checks"][-1]["name"] == "seams"
    assert tailsmith.load_arrays("tiny/day").values.shape == (4, 25, 2)
    windows_table = pd.read_parquet(version_directory / "windows.parquet")
    expected_rows = [[series_id, first_step] for series_id in range(4) for first_step in (3, 9, 15)]
    assert windows_table[["window_id", "first_step"]].values.tolist() == expected_rows
    assert "Autocorrelation" in (version_directory / "report.html").read_text()

    validate_result = run_cli("validate", "tiny.yaml", scenario, version_directory)
    assert validate_result.exit_code == 2
    assert "DATA: has 12 complete windows; validation requires at least 20" in validate_result.stderr


@pytest.mark.usefixtures("demo_store")
def test_balanced_dataset_is_published_and_read_back(run_cli, model_key, write_scenario):
    dataset = "simulated-air/balanced"
    scenario = write_scenario("balanced", balance={"by": "temperature", "bins": [15, 22, 26, 30], "to": 500})
    result = run_cli("run", "contract.yaml", scenario, "--model", model_key, "--json")
    assert result.exit_code == 0, result.failure_details

    frame = tailsmith.load(dataset)
    pd.testing.assert_frame_equal(frame, pd.read_parquet(f"{result.json_lines[0]['path']}/data"))
    days = frame.groupby("window_id").agg({"temperature": "mean", "is_synthetic": "first"})
    bins = pd.cut(days.temperature.round(6), [15, 22, 26, 30.001], right=False)
    real_counts = bins[~days.is_synthetic].value_counts(sort=False)
    assert bins.value_counts(sort=False).tolist() == real_counts.clip(lower=500).tolist()

    assert not set(tailsmith.load(dataset, rows="held_out").window_id) & set(frame.window_id)
    assert tailsmith.load(dataset, rows="synthetic").equals(frame[frame.is_synthetic])
    assert not tailsmith.load(dataset, rows="mixed").duplicated(["window_id", "window_step"]).any()
    evaluate_result = run_cli("evaluate", dataset, "--fast")
    assert evaluate_result.exit_code == 0
    assert evaluate_result.stdout.startswith("VDS (value distribution shift)")
