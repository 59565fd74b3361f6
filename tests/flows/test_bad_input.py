"""Invalid input exits with code 2, names the cause and the fix, and leaves the store unchanged."""

import re
from pathlib import Path

import pandas as pd
import pytest

RUN_ARGUMENTS = ("run", "contract.yaml", "heatwave.yaml")


def assert_refused(result, expected_pattern):
    assert (result.exit_code, result.stdout) == (2, ""), result
    assert re.search(expected_pattern, result.stderr), result.stderr


@pytest.mark.parametrize(
    ("file_stem", "old_text", "new_text", "expected_pattern"),
    [
        (
            "contract",
            "simulated_air.parquet",
            "missing.parquet",
            "source: no Parquet file at .*missing.*--source",
        ),
        ("contract", "pm25:", "pm_25:", "signals.pm_25: the source has no column .*did you mean 'pm25'"),
        ("contract", "signals:", "signal:", "unknown key 'signal'; did you mean 'signals'"),
        ("contract", "window: 24", "window: 4000", "window: too little data: .*shorten 'window'"),
        (
            "contract",
            "entity: [station]",
            "",
            "entity: .* rows have the same time as another row; name the columns",
        ),
        ("contract", "o3: {min: 0", "o3: {min: 20", "signals.o3: .*below 20.*widen the bounds"),
        ("heatwave", "temperature:", "temp:", "when: 'temp' is not a condition .*temperature"),
        ("heatwave", "when:", "when:\n  station: center", "when.station: .*did you mean 'centre'"),
        ("heatwave", "min: 27", "min: 32", "when.temperature: the range is empty.*swap them"),
        ("heatwave", "{min: 27, max: 31}", "80", "when.temperature: 80 is too far .*ask for a value from"),
    ],
)
def test_invalid_document_error_names_file_field_and_fix(
    run_cli, empty_store, file_stem, old_text, new_text, expected_pattern
):
    path = Path(f"{file_stem}.yaml")
    path.write_bytes(path.read_bytes().replace(old_text.encode(), new_text.encode()))
    assert_refused(run_cli(*RUN_ARGUMENTS, "--json"), f"^tailsmith: {path}: {expected_pattern}")
    assert not empty_store.exists()


@pytest.mark.parametrize(
    ("arguments", "expected_pattern"),
    [
        ((*RUN_ARGUMENTS, "missing.yaml"), "missing.yaml: cannot read the scenario: .*check the path"),
        ((*RUN_ARGUMENTS, "heatwave.yaml"), "another scenario of this run is called 'heatwave'"),
        (
            ("run", "heatwave.yaml", "contract.yaml"),
            "heatwave.yaml: this is a scenario; give one contract first",
        ),
        (("train", "simulated_air.parquet"), "simulated_air.parquet: .*YAML"),
        (("train", "."), "cannot read the contract"),
        ((*RUN_ARGUMENTS, "--source", "contract.yaml"), "cannot read .*contract.yaml as one Parquet table"),
        ((*RUN_ARGUMENTS, "--model", "abc"), "--model: .* has no model 'abc' .*tailsmith train"),
        ((*RUN_ARGUMENTS, "--model", "../.."), "--model: .* has no model"),
        ((*RUN_ARGUMENTS, "--model", "abc", "--effort", "quick"), "drop one or the other"),
        ((*RUN_ARGUMENTS, "--store", "contract.yaml/store"), "--store: .*contract.yaml is a file"),
        ((*RUN_ARGUMENTS, "--store", "nonsense://store"), "--store: nonsense:// is not supported"),
        (("validate", *RUN_ARGUMENTS[1:], "missing.parquet"), "DATA: no Parquet file at missing.parquet"),
        (("validate", *RUN_ARGUMENTS[1:], "contract.yaml"), "cannot read .*contract.yaml"),
        (("evaluate", "simulated_air.parquet"), "--contract"),
        (("show", "a/b"), "the store is empty"),
        (("verify", "rejected/a/b/c"), "there is no run at"),
        (("report",), "has anything been run"),
    ],
)
def test_invalid_argument_exits_2_and_creates_no_store(run_cli, empty_store, arguments, expected_pattern):
    assert_refused(run_cli(*arguments), expected_pattern)
    assert not empty_store.exists()


def test_invalid_device_exits_2_and_creates_no_store(run_cli, empty_store, monkeypatch):
    monkeypatch.setenv("TAILSMITH_DEVICE", "abacus")
    assert_refused(run_cli(*RUN_ARGUMENTS), "TAILSMITH_DEVICE: 'abacus'")
    assert not empty_store.exists()


def test_one_invalid_scenario_stops_run_before_any_write(run_cli, demo_store, write_scenario, model_key):
    original_paths = sorted(demo_store.rglob("*"))
    valid_scenario = write_scenario("valid", windows=10)
    invalid_scenario = write_scenario("invalid", windows=10, when={"station": "moon"})
    result = run_cli("run", "contract.yaml", valid_scenario, invalid_scenario, "--model", model_key)
    assert_refused(result, "invalid.yaml: when.station")
    assert sorted(demo_store.rglob("*")) == original_paths


@pytest.mark.usefixtures("demo_store")
def test_model_is_refused_when_source_levels_changed(run_cli, model_key):
    pd.read_parquet("simulated_air.parquet").replace("hills", "dales").to_parquet("other_levels.parquet")
    result = run_cli(*RUN_ARGUMENTS, "--model", model_key, "--source", "other_levels.parquet")
    assert_refused(result, "--model: the source's levels")


@pytest.mark.usefixtures("demo_store")
def test_model_is_refused_when_contract_changed(run_cli, model_key):
    Path("contract.yaml").write_bytes(Path("contract.yaml").read_bytes() + b"holdout: 0.3\n")
    result = run_cli(*RUN_ARGUMENTS, "--model", model_key)
    assert_refused(result, "--model: .* was trained under another contract")
