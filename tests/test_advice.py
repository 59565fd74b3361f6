"""The advice after a rejection fits its cause."""

import pytest

from tailsmith.advice import list_advice
from tailsmith.store import Manifest
from tailsmith.verdict import CheckPart, CheckResult, Evidence, Finding


def build_failed_check(name, value=2.0, part_values=None, limit=1.0):
    parts = [CheckPart(name=part, value=ratio, limit=1) for part, ratio in (part_values or {}).items()]
    return CheckResult(name=name, value=value, limit=limit, passed=False, status="failed", parts=parts)


def format_advice(*checks, effort="standard", generator="cascade", level="observed", **fields):
    defaults = {
        "checks": list(checks),
        "evidence": Evidence(level=level, events=9, windows=50, held_out_events=2, extrapolated_share=0),
        "generator": {"generator": generator, "effort": effort} if generator else None,
        "scenario": {},
        "conditions": ["temperature"],
        "contract": {"signals": {"o3": {}, "no2": {}}},
    }
    return " ".join(list_advice(Manifest.model_construct(**defaults | fields)))


@pytest.mark.parametrize(("effort", "expected"), [("quick", "standard"), ("standard", "thorough")])
def test_advice_names_the_next_effort_when_windows_are_unrealistic(effort, expected):
    assert f"--effort {expected}" in format_advice(build_failed_check("dynamics"), effort=effort)


def test_advice_omits_effort_when_it_cannot_help():
    dynamics = build_failed_check("dynamics")
    for advice in (
        format_advice(dynamics, effort="thorough"),
        format_advice(dynamics, build_failed_check("novelty")),
        format_advice(build_failed_check("request")),
        format_advice(build_failed_check("vds", value=None)),
    ):
        assert advice
        assert "--effort" not in advice


@pytest.mark.parametrize(
    ("check_name", "settings", "expected"),
    [
        ("novelty", {"generator": "cts"}, "likeness"),
        ("novelty", {}, "shorten the window"),
        ("dynamics", {"level": "extrapolated"}, "beyond the real data"),
        ("dynamics", {"scenario": {"edit": {}}}, "smaller edit"),
        ("dynamics", {"level": "sparse"}, "few real events"),
        ("dynamics", {"effort": "thorough"}, "another --generator"),
        ("seams", {"length": 168}, "shorter series"),
    ],
)
def test_advice_names_the_cause(check_name, settings, expected):
    assert expected in format_advice(build_failed_check(check_name), **settings)


def test_advice_names_only_the_condition_with_the_wrong_response():
    parts = [
        CheckPart(name="response", value=value, limit=1, condition=condition)
        for condition, value in {"station": 1.4, "temperature": 0.3}.items()
    ]
    check = build_failed_check("controllability").model_copy(update={"parts": parts})
    advice = format_advice(check, conditions=["temperature", "station"])
    assert "respond to station" in advice
    assert "temperature" not in advice


def build_range_failure(*columns):
    findings = [Finding(columns=[column], statistic="maximum", generated=9, real=2) for column in columns]
    part = CheckPart(name="out-of-range values", value=3, limit=2, findings=findings)
    return build_failed_check("dynamics").model_copy(update={"parts": [part]})


def test_advice_names_the_failed_column_and_its_bounds():
    advice = format_advice(build_range_failure("o3"))
    assert "Give o3 a physical 'min' and 'max'" in advice
    assert "do not need: o3." in advice


@pytest.mark.parametrize("columns", [("o3", "no2"), ("temperature",)])
def test_advice_never_removes_every_signal_or_a_requested_column(columns):
    assert "Remove" not in format_advice(build_range_failure(*columns))


def test_advice_is_empty_for_external_windows():
    assert format_advice(build_failed_check("vds"), generator=None) == ""


def test_failed_parts_are_sorted_and_follow_a_threshold():
    part_values = {"mild": 1.2, "fine": 0.5, "severe": 3.0}
    for limit, expected in [(1, ["severe", "mild"]), (2, ["severe"])]:
        check = build_failed_check("dynamics", part_values=part_values, limit=limit)
        assert [part.name for part in check.list_failed_parts()] == expected
