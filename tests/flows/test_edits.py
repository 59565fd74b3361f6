"""`edit` scenarios through the command line."""

from pathlib import Path

import pandas as pd
import pytest

import tailsmith
from tests.support.models import use_shared_models

CTS_FLAGS = ("--generator", "cts", "--effort", "quick", "--json")
ONE_DAY_EDIT = {"from": {"station": "hills"}, "dates": "2021-05-10", "shift": {"temperature": 4}}


def test_cts_edits_are_published_with_originals_and_explained(
    run_cli, write_scenario, air_table, monkeypatch
):
    use_shared_models(monkeypatch)
    real_day = air_table.to_pandas().query("station == 'hills' and '2021-05-10' <= timestamp < '2021-05-11'")
    real_day.assign(timestamp=real_day.timestamp + pd.DateOffset(years=5)).to_parquet("custom.parquet")
    source_scenario = write_scenario("day", edit=ONE_DAY_EDIT)
    file_scenario = write_scenario("custom", edit={"from": "custom.parquet", "shift": ONE_DAY_EDIT["shift"]})
    result = run_cli("run", "contract.yaml", source_scenario, file_scenario, *CTS_FLAGS)
    assert result.exit_code == 0, result.failure_details

    source_version, file_version = (Path(outcome["path"]) for outcome in result.json_lines)
    assert pd.read_parquet(source_version / "windows.parquet").origin.item() == "hills, 2021-05-10 00:00:00"
    assert pd.read_parquet(file_version / "windows.parquet").origin.item() == "hills, 2026-05-10 00:00:00"
    originals = pd.read_parquet(source_version / "origins.parquet")
    assert originals.o3.tolist() == real_day.o3.tolist()
    assert not originals.is_synthetic.any()
    edited = tailsmith.load("simulated-air/day")
    assert edited.temperature.mean() == pytest.approx(real_day.temperature.mean() + 4, abs=0.01)
    assert edited.wind.tolist() == real_day.wind.tolist()
    pd.testing.assert_series_equal(tailsmith.load("simulated-air/custom").o3, edited.o3)

    explanation = tailsmith.explain("simulated-air/day")
    report_page = (source_version / "report.html").read_text()
    assert explanation.origin in str(explanation)
    assert explanation.origin in report_page
    assert explanation.changes[0].how in report_page
    assert explanation.clusters[0].neighbours[0] in report_page
    assert tailsmith.explain("simulated-air/day", sweep="wind").traversal.condition == "wind"
    with pytest.raises(tailsmith.InputError, match="no window 1"):
        tailsmith.explain("simulated-air/day", 1)
    assert run_cli("verify", "simulated-air/day").exit_code == 0
    assert run_cli("run", "contract.yaml", file_scenario, *CTS_FLAGS).json_lines[0]["status"] == "unchanged"

    model = tailsmith.load_model("simulated-air/custom")
    frame_edit = {"from": pd.read_parquet("custom.parquet"), "shift": ONE_DAY_EDIT["shift"]}
    pd.testing.assert_frame_equal(model.generate(edit=frame_edit), tailsmith.load("simulated-air/custom"))


def test_padts_edits_and_reuses_weights_for_sampling_option(run_cli, write_scenario):
    scenario = write_scenario("day", edit={"shift": {"temperature": 2}}, windows=30)
    options = ("--option", "updates=5", "--option", "width=16")
    arguments = ("run", "tiny.yaml", scenario, "--generator", "padts", *options, "--json")
    unguided_result = run_cli(*arguments)
    guided_result = run_cli(*arguments, "--option", "guidance=2")
    assert "Training model" in unguided_result.stderr
    assert "Training model" not in guided_result.stderr

    unguided_path = unguided_result.json_lines[0]["path"]
    originals = pd.read_parquet(f"{unguided_path}/origins.parquet")
    unguided = pd.read_parquet(f"{unguided_path}/data")
    guided = pd.read_parquet(f"{guided_result.json_lines[0]['path']}/data")
    assert (guided.temperature - originals.temperature).mean() == pytest.approx(2, abs=0.02)
    assert (guided.o3 - originals.o3).mean() > 1.5 * (unguided.o3 - originals.o3).mean() > 0
    with pytest.raises(tailsmith.InputError, match="only cts explains"):
        tailsmith.explain(unguided_path)


@pytest.mark.parametrize(
    ("flags", "expected_message"),
    [
        ((), "cascade cannot edit windows; use the generator cts or padts"),
        (("--option", "mapping=forest"), "only the generators cts and padts have options"),
        (("--generator", "cts", "--option", "forest"), "--option: write 'forest' as KEY=VALUE"),
        (("--generator", "cts", "--option", "k1=2"), "k1"),
        (("--generator", "padts", "--option", "k1=2"), "k1"),
    ],
)
def test_edit_exits_2_and_writes_nothing_for_invalid_generator_flags(
    run_cli, empty_store, write_scenario, flags, expected_message
):
    result = run_cli("run", "contract.yaml", write_scenario("day", edit=ONE_DAY_EDIT), *flags)
    assert result.exit_code == 2
    assert expected_message in result.stderr
    assert not empty_store.exists()
