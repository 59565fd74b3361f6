"""The image example, on synthetic bars of known thickness."""

import numpy as np
import pytest

from examples.digits import IMAGE_SIZE, measure_thickness, score_edits, sweep_thickness


def draw_bars(widths, centers, is_horizontal):
    pixels = np.arange(IMAGE_SIZE)
    cross_sections = np.clip(widths[:, None] / 2 + 0.5 - np.abs(pixels - centers[:, None]), 0, 1)
    vertical_bars = cross_sections[:, None] * (np.abs(pixels - 13.5) < 11)[:, None]
    return np.where(is_horizontal[:, None, None], vertical_bars.mT, vertical_bars)


def test_thickness_equals_bar_width():
    images = draw_bars(np.array([2.0, 4.0]), np.array([13.5, 13.5]), np.array([False, True]))
    assert [measure_thickness(image) for image in images] == pytest.approx([2, 4], abs=0.4)


def test_sweep_changes_thickness_and_preserves_orientation_of_held_out_bars():
    rng = np.random.default_rng(0)
    image_count = 400
    widths = rng.uniform(1.5, 4.5, image_count)
    is_horizontal = rng.random(image_count) < 0.5
    images = draw_bars(widths, rng.uniform(12, 15, image_count), is_horizontal)
    results = sweep_thickness(images, np.column_stack([widths, is_horizontal]), held_out_count=10, steps=100)

    originals = images[-10:]
    thin_scores = score_edits(originals, results["2.0"])
    thick_scores = score_edits(originals, results["4.0"])
    assert thick_scores["thickness"] - thin_scores["thickness"] == pytest.approx(2, abs=0.7)
    assert thick_scores["SSIM"] > score_edits(originals.mT, results["4.0"])["SSIM"] + 0.2
