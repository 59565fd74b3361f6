"""Profiling category columns."""

from tests.support.ingest_inputs import ingest_frame, make_frame


def test_levels_are_reported_when_they_differ_only_in_case():
    windows = ingest_frame(
        make_frame(state=["on"] * 1439 + ["On"]), conditions={"state": {"kind": "category"}}
    )
    assert windows.ingest_statistics["remarks"] == [
        "state has both 'On' and 'on', which are kept as two levels"
    ]
