"""The `contract` check names the cause of each kind of malformed table."""

import numpy as np
import pytest

from tailsmith.gate import run_gate
from tailsmith.gate.checks.contract import ContractCheck
from tests.support.gate import build_frame


@pytest.mark.parametrize(
    ("corrupt", "expected_message"),
    [
        (lambda frame: frame.drop(columns="o3"), "column is missing: o3"),
        (lambda frame: frame.assign(o3="high"), "column is not numeric: o3"),
        (lambda frame: frame.assign(o3=frame.o3.mask(frame.index == 5, np.inf)), "no finite o3"),
        (lambda frame: frame.assign(o3=frame.o3.mask(frame.index == 5, -1)), "o3 below 0"),
        (lambda frame: frame.drop(index=5), "each window_step from 0 to 23"),
        (lambda frame: frame.assign(station="atlantis"), "station that does not occur in the source"),
        (lambda frame: frame.assign(timestamp=frame.timestamp.iloc[0]), "timestamp that does not advance"),
        (
            lambda frame: frame.assign(station=np.resize(["hills", "centre"], len(frame))),
            "more than one station",
        ),
        (lambda frame: frame.iloc[:0], "fewer complete windows"),
    ],
)
def test_contract_fails_with_cause_for_malformed_table(trial, corrupt, expected_message):
    frame = corrupt(build_frame(trial.sample_real()[:30], trial.schema))
    (check,) = run_gate(trial.reference, trial.request, [frame], checks=[ContractCheck()]).verdict.checks
    assert check.passed is False
    assert expected_message in check.detail
