"""Checking a contract's rules on the grid."""

import pytest

from tailsmith import InputError
from tests.support.ingest_inputs import ingest_frame, make_frame


def test_rule_is_rejected_with_its_violation_rate_above_tolerance():
    with pytest.raises(InputError, match=r"rules: 72 rows \(5.00%\) break 'y <= x'"):
        ingest_frame(make_frame(y=72.0), signals=["x", "y"], rules=["y <= x"])
