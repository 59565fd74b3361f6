"""The `edit` check passes a correct edit, and fails each way of losing the original."""

import numpy as np
import pytest

from tailsmith.gate import Reference, run_gate
from tests.support.gate import build_frame, get_check, list_failed_parts

SIGNALS = slice(0, 3)
WIND = 4


@pytest.fixture(scope="module")
def edit_request(edit_of):
    return edit_of(
        {"from": {"temperature": {"min": 14, "max": 22}}, "shift": {"temperature": 5}}, windows=300
    )


@pytest.fixture(scope="module")
def edited_values(air_cts, edit_request):
    return next(air_cts.generate(edit_request)).values


@pytest.fixture(scope="module")
def validate_edits(air, edit_request):
    reference = Reference(air)
    return lambda values: run_gate(reference, edit_request, [build_frame(values, air.schema)]).verdict


def reverse_wind(values, originals):
    values[0, :, WIND] = values[0, ::-1, WIND]


def swap_shapes(values, originals):
    others = np.roll(values[:, :, SIGNALS], 100, axis=0)
    shapes = others / others.mean(axis=1, keepdims=True)
    values[:, :, SIGNALS] = shapes * values[:, :, SIGNALS].mean(axis=1, keepdims=True)


def swap_means(values, originals):
    means = values[:, :, SIGNALS].mean(axis=1, keepdims=True)
    values[:, :, SIGNALS] *= np.roll(means, 100, axis=0) / means


def restore_original_signals(values, originals):
    values[:, :, SIGNALS] = originals[:, :, SIGNALS]


def test_every_check_passes_for_correct_edit(validate_edits, edited_values):
    assert [check.name for check in validate_edits(edited_values).checks if not check.passed] == []


@pytest.mark.parametrize(
    ("corrupt", "expected_part"),
    [
        (reverse_wind, "preserved conditions"),
        (swap_shapes, "preserved shape"),
        (swap_means, "preserved offsets"),
        (restore_original_signals, "unchanged windows"),
    ],
)
def test_only_expected_part_fails_for_each_corruption(
    validate_edits, edited_values, edit_request, corrupt, expected_part
):
    values = edited_values.copy()
    corrupt(values, edit_request.edit.original_values)
    check = get_check(validate_edits(values), "edit")
    assert check.passed is False
    assert list_failed_parts(check) == [expected_part]


def test_novelty_fails_when_edits_copy_other_originals(validate_edits, edited_values, edit_request):
    values = edited_values.copy()
    values[:, :, SIGNALS] = np.roll(edit_request.edit.original_values[:, :, SIGNALS], 100, axis=0)
    assert get_check(validate_edits(values), "novelty").passed is False
