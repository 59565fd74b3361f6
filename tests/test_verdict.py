"""The printed form of a verdict."""

from tailsmith.verdict import CheckPart, CheckResult, Evidence, Finding, Verdict


def test_printed_verdict_labels_columns_and_explains_acronyms():
    checks = [
        CheckResult(name="vds", value=0.06, limit=0.04, passed=False, status="failed", detail="o3"),
        CheckResult(name="fdds", value=None, limit=None, passed=None, status="uninformative"),
    ]
    evidence = Evidence(level="sparse", events=1, windows=3, held_out_events=0, extrapolated_share=0)
    lines = str(Verdict(checks=checks, evidence=evidence)).splitlines()
    assert [" ".join(line.split()) for line in lines] == [
        "rejected",
        "evidence: sparse: only 3 real windows from 1 distinct event match or nearly match the request",
        "check result value / limit detail",
        "vds failed 0.06 / 0.04 o3",
        "fdds uninformative - / -",
        "VDS (value distribution shift) measures how far each column's values are from real ones.",
        "FDDS (functional dependency distribution shift) does the same for correlations between columns.",
        "vds failed: 1.50 times its limit",
    ]


def test_printed_verdict_lists_every_failed_part():
    values = {"amplitude": 0.6, "window mean": 0.2, "roughness": 1.5}
    parts = [CheckPart(name=name, value=value, limit=0.5, detail="o3") for name, value in values.items()]
    check = CheckResult(name="dynamics", value=3, limit=1, passed=False, status="failed", parts=parts)
    evidence = Evidence(level="sparse", events=1, windows=3, held_out_events=0, extrapolated_share=0)
    assert Verdict(checks=[check], evidence=evidence).format_lines()[-3:] == [
        "  dynamics failed: 3.00 times its limit",
        "    roughness (1.5 / 0.5): o3",
        "    amplitude (0.6 / 0.5): o3",
    ]


def test_printed_verdict_groups_findings_by_column():
    pair = Finding(columns=["no2", "o3"], statistic="correlation", generated=0.1, real=-0.6)
    mean = Finding(columns=["o3"], statistic="mean", generated=57, real=111)
    parts = [
        CheckPart(name="window mean", value=2, limit=1, findings=[mean]),
        CheckPart(name="amplitude", value=0.5, limit=1, findings=[mean]),
    ]
    checks = [
        CheckResult(name="fdds", value=2, limit=1, passed=False, status="failed", findings=[pair]),
        CheckResult(name="dynamics", value=2, limit=1, passed=False, status="failed", parts=parts),
    ]
    evidence = Evidence(level="sparse", events=1, windows=3, held_out_events=0, extrapolated_share=0)
    verdict = Verdict(checks=checks, evidence=evidence)
    assert verdict.list_failed_columns() == ["o3", "no2"]
    assert verdict.format_lines()[-3:] == [
        "  column o3:",
        "    fdds: with no2, correlation = 0.1 (real: -0.6)",
        "    dynamics, window mean: mean = 57 (real: 111)",
    ]
    assert Verdict.model_validate_json(verdict.model_dump_json()) == verdict


def test_part_without_findings_is_stored_with_its_released_keys():
    keys = list(CheckPart(name="amplitude", value=1, limit=2).model_dump())
    assert keys == ["name", "value", "limit", "typical", "informative", "detail"]
