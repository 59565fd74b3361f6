import pytest

from tailsmith.report.formatting import apart, number
from tailsmith.verdict import CheckPart, CheckResult

PUBLISHED = {"status": "published", "version": 3, "model_key": "abc123", "generator": {"effort": "quick"}}


def check(name, value, limit, status, **more):
    passed = {"passed": True, "failed": False, "uninformative": None}[status]
    return CheckResult(name=name, value=value, limit=limit, passed=passed, status=status, **more)


def test_a_published_version_is_named_with_its_model(hot_run):
    page = hot_run.page(checks=[check("vds", 0.01, 0.02, "passed")] * 2, **PUBLISHED)
    assert "passed all 2 checks" in page["verdict"]
    assert 'tailsmith.load("air/hot@3")' in page["verdict"]
    assert "abc123 effort quick" in page["lineage"]


def test_another_tools_windows_pass_without_being_published(hot_run):
    verdict = hot_run.page(checks=[check("vds", 0.01, 0.02, "passed")], status="passed")["verdict"]
    assert "made by another tool" in verdict
    assert "Nothing was published" in verdict


def test_a_rejection_says_which_part_failed_and_by_how_much(hot_run):
    parts = [
        CheckPart(name="level", value=3.0, limit=2.0),
        CheckPart(name="profile", value=1.0, limit=2.0),
        CheckPart(name="roughness", value=2.0, limit=0.5, detail="o3 is too smooth"),
    ]
    checks = [check("dynamics", 4.0, 1.0, "failed", parts=parts), check("fdds", 0.06, 0.05, "failed")]
    verdict = hot_run.page(checks=checks, status="rejected")["verdict"]
    assert "dynamics failed on roughness: 2 is 4 times the limit of 0.5; o3 is too smooth." in verdict
    assert "It also failed on level." in verdict
    assert "fdds failed: 0.06 is 20% over the limit of 0.05" in verdict


def test_an_uninformative_check_is_named_and_not_counted_as_passed(hot_run):
    checks = [check("vds", 0.01, 0.02, "passed"), check("fdds", None, None, "uninformative")]
    verdict = hot_run.page(checks=checks, **PUBLISHED)["verdict"]
    assert "passed 1 of 2 checks" in verdict
    assert "fdds is uninformative" in verdict


def test_a_threshold_that_saved_a_check_is_disclosed_and_scales_its_parts(hot_run):
    parts = [CheckPart(name="level", value=3.0, limit=2.0)]
    saved = check("dynamics", 1.5, 2.0, "passed", calibrated_limit=1.0, parts=parts)
    page = hot_run.page(checks=[saved], **PUBLISHED)
    assert "threshold of 2 from the contract or the scenario, which is looser" in page["verdict"]
    assert "would have failed" in page["verdict"]
    assert "level 3 – 4calibrated: 2" in page["checks"]
    assert "failed" not in page["checks"]


def test_the_gauge_places_value_and_spread_against_the_limit(hot_run):
    html = hot_run.html(checks=[check("vds", 0.01, 0.02, "passed", typical=0.005)])
    assert '<path class="limit" d="M120.0 ' in html
    assert 'cx="60.0"' in html
    assert '<path class="spread" d="M30.0 8H120.0"' in html


def test_what_ingest_filled_and_dropped_is_listed(hot_run):
    notes, ingest = hot_run.windows.ingest_statistics, hot_run.page()["ingest"]
    assert f"Windows dropped for gaps: {notes['windows']['lost_to_gaps']}" in ingest
    assert "o3{missing}00{filled}{short_gaps}{long_gaps}".format(**notes["columns"]["o3"]) in ingest


def test_the_page_refers_to_nothing_outside_itself(hot_run):
    tags = hot_run.page().tags
    targets = [v for _, attrs in tags for k, v in attrs.items() if k.endswith(("href", "src"))]
    assert {target.removeprefix("#") for target in targets} <= {attrs.get("id") for _, attrs in tags}
    assert not {"script", "link", "img"} & {tag for tag, _ in tags}


@pytest.mark.parametrize(
    ("value", "text"),
    [(0.000912, "0.000912"), (12345.6, "12,346"), (999.9, "1,000"), (-0.0, "0"), (3e12, "3e+12")],
)
def test_numbers_are_short(value, text):
    assert number(value) == text


def test_a_value_just_over_its_limit_does_not_look_equal_to_it():
    assert apart(1.0004, 1.0) == ["1.0004", "1"]
