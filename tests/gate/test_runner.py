"""How measurements become a verdict: thresholds, errors and uninformative checks."""

import numpy as np
import pyarrow as pa

from tailsmith.contracts import Contract, Thresholds
from tailsmith.gate import run_gate
from tailsmith.ingest import ingest_table
from tests.support.corruptions import GateTrial, split_off_fold
from tests.support.gate import build_frame, get_check


def test_check_fails_when_it_raises(trial):
    frame = build_frame(trial.sample_real()[:30], trial.schema)
    verdict = run_gate(trial.reference, trial.request, [frame], sampler=lambda request: 1 / 0).verdict
    check = get_check(verdict, "vds")
    assert check.passed is False
    assert check.detail == "could not be measured: ZeroDivisionError: division by zero"


def test_threshold_replaces_calibrated_limit_and_records_it(trial):
    frames = [build_frame(trial.sample_real(), trial.schema)]
    calibrated = get_check(run_gate(trial.reference, trial.request, frames).verdict, "fdds")
    overridden = get_check(
        run_gate(trial.reference, trial.request, frames, Thresholds(fdds=1e-6)).verdict, "fdds"
    )
    assert calibrated.passed
    assert overridden.passed is False
    assert overridden.limit == 1e-6
    assert overridden.calibrated_limit == calibrated.limit


def test_verdict_is_independent_of_row_order(trial):
    frame = build_frame(trial.sample_real()[:100], trial.schema)
    shuffled = frame.sample(frac=1, random_state=0)
    expected = run_gate(trial.reference, trial.request, [frame]).verdict
    assert run_gate(trial.reference, trial.request, [shuffled]).verdict == expected


def test_checks_are_uninformative_for_single_channel_of_white_noise():
    rng = np.random.default_rng(0)
    table = pa.table({"x": rng.normal(size=24_000), "label": np.repeat(rng.integers(2, size=2000), 12)})
    contract = Contract.from_dict(
        {
            "name": "noise",
            "source": "",
            "window": 12,
            "signals": ["x"],
            "conditions": {"label": {"kind": "category"}},
        }
    )
    trial = GateTrial.from_conditions(*split_off_fold(ingest_table(table, contract), seed=0), {"label": 1})
    verdict = trial.validate(trial.sample_real())
    assert verdict.passed
    # Shuffling the steps of white noise changes nothing, so `dynamics` could not detect it.
    assert verdict.named("uninformative") == ["fdds", "controllability", "dynamics"]
    assert "label has no measurable effect" in get_check(verdict, "controllability").detail
