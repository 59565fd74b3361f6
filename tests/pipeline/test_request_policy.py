"""The limits on scenarios that are sent to the service."""

import pandas as pd
import pytest

from tailsmith import InputError
from tailsmith.contracts import Scenario, Thresholds
from tailsmith.pipeline.plan import build_task
from tailsmith.pipeline.request_policy import (
    InlineScenario,
    enforce_calibrated_limits,
    enforce_request_policy,
    read_inline_scenario,
    stage_inline_scenario,
)
from tailsmith.pipeline.requests import resolve_scenario
from tailsmith.store import Store, paths
from tailsmith.verdict import CheckResult, Evidence, Verdict


def make_inline_scenario(**keys):
    return InlineScenario.from_dict({"name": "custom", "windows": 10} | keys)


def make_fdds_verdict(limit, calibrated_limit):
    check = CheckResult(
        name="fdds", value=0.15, limit=limit, passed=True, status="passed", calibrated_limit=calibrated_limit
    )
    evidence = Evidence(level="observed", events=9, windows=9, held_out_events=2, extrapolated_share=0)
    return Verdict(checks=[check], evidence=evidence)


@pytest.mark.parametrize(
    ("keys", "expected_message"),
    [
        ({"rows": "other.parquet", "windows": None}, "rows: should be a valid dictionary"),
        ({"rows": {"rain": [1], "wind": [1, 2]}, "windows": None}, "same number of values"),
        ({"edit": {"from": "other.parquet", "set": {"rain": 1}}}, "cannot name a file"),
        ({"name": "../other"}, "becomes a directory name"),
        ({"store": "other"}, "unknown key 'store'"),
        ({"name": "HeatWave"}, "belongs to a scheduled scenario"),
        (
            {"thresholds": {"vds": 0.11}},
            "thresholds.vds: a request cannot loosen the contract's limit of 0.1",
        ),
    ],
)
def test_request_is_refused_for_path_scheduled_name_or_looser_threshold(air_contract, keys, expected_message):
    contract = air_contract.model_copy(update={"thresholds": Thresholds(vds=0.1)})
    with pytest.raises(InputError, match=expected_message):
        enforce_request_policy(make_inline_scenario(**keys), contract, ["heatwave"])


def test_request_threshold_is_refused_only_above_calibrated_limit(air, air_contract):
    scenario = make_inline_scenario(thresholds={"fdds": 0.2})
    task = build_task(air_contract, scenario, air, "key")
    task.tighten_only_checks = enforce_request_policy(scenario, air_contract, [])

    enforce_calibrated_limits(task, make_fdds_verdict(limit=0.2, calibrated_limit=0.3))
    with pytest.raises(InputError, match=r"cannot loosen the gate's calibrated limit of 0\.1"):
        enforce_calibrated_limits(task, make_fdds_verdict(limit=0.2, calibrated_limit=0.1))


@pytest.mark.parametrize(
    "scenario_yaml",
    [
        "rows: rows.parquet",
        "windows: 9, seed: 3, draw: uniform, when: {temperature: {min: 0, max: 9}, station: hills}",
        "edit: {from: {rain: {max: 0}}, dates: {min: 2000-01-01}, shift: {temperature: 1}}, windows: 5",
    ],
)
def test_scenario_resolves_to_same_request_after_inlining_and_staging(air, tmp_path, scenario_yaml):
    rows = pd.DataFrame({"temperature": [5, 6.5], "station": ["hills", "centre"]})
    rows.to_parquet(tmp_path / "rows.parquet")
    scenario_file = tmp_path / "scenario.yaml"
    scenario_file.write_text(f"{{name: custom, {scenario_yaml}}}")
    expected_digest = resolve_scenario(Scenario.from_file(scenario_file), air).digest

    inline_scenario = InlineScenario.from_dict(read_inline_scenario(str(scenario_file)))
    staged = stage_inline_scenario(inline_scenario, Store(tmp_path / "store"), paths.get_draft_directory("a"))
    worker_scenario = Scenario.model_validate_json(staged.model_dump_json(exclude_defaults=True))
    assert resolve_scenario(worker_scenario, air).digest == expected_digest


def test_inline_scenario_drops_conditions_left_empty_in_form():
    assert make_inline_scenario(when={"rain": None, "wind": 2}).when == {"wind": [2]}
