"""The confidence intervals, and the verdict and the text that follow from them."""

import numpy as np
import pytest
from scipy import stats

from tailsmith.downstream.intervals import compare_arms
from tailsmith.downstream.mix import Mix, MixChoice
from tailsmith.downstream.result import EventPoint, UtilityResult
from tailsmith.downstream.task import Measure
from tailsmith.report.utility import add_utility_section


def compare_errors(errors, block_ids):
    """Compare `errors` of shape (arms, seeds, windows)."""

    def compute_means(window_errors, weights):
        return weights @ window_errors / weights.sum(axis=1)

    is_scored = np.ones(len(block_ids), dtype=bool)
    measure = Measure("error", False, is_scored, is_scored, compute_means)
    outputs = dict(zip(("real", "oversampling", "jitter", "ours"), errors, strict=True))
    return compare_arms(measure, outputs | {"augment": errors[0]}, block_ids, is_scored.astype(int))


def build_result(mean_errors, block_count=5, task="A task."):
    """Build a result from the `mean_errors` of the arms real, oversampling, jitter and ours."""
    noise = 0.01 * np.random.default_rng(0).normal(size=(4, 3, block_count))
    comparison = compare_errors(np.array(mean_errors)[:, None, None] + noise, np.arange(block_count))
    counts = dict.fromkeys(
        ("seeds", "training", "rare_training", "events", "added", "controls", "rare_held_out"), 3
    )
    choice = MixChoice(name="none", mix=Mix(), events=3)
    return UtilityResult(
        kind="forecaster", task=task, blocks=block_count, measures=[comparison], choice=choice, **counts
    )


def test_interval_equals_paired_t_interval_without_seed_variance():
    block_errors = 5 + np.random.default_rng(0).normal(size=(4, 6))
    errors = [[np.repeat(arm_errors, 10)] * 2 for arm_errors in block_errors]
    difference = compare_errors(errors, np.repeat(np.arange(6), 10)).ours_minus["real"]
    expected = stats.ttest_rel(block_errors[3], block_errors[0]).confidence_interval()
    assert (difference.low, difference.high) == pytest.approx(expected)


@pytest.mark.parametrize(("block_std", "seed_std"), [(1, 0.05), (0.05, 1)])
def test_false_positive_rate_is_about_five_percent_for_equal_arms(block_std, seed_std):
    rng = np.random.default_rng(0)
    block_ids = np.repeat(np.arange(6), [2, 4, 8, 8, 12, 20])
    is_significant = []
    for _ in range(200):
        shared_errors = 50 + 5 * rng.normal(size=6)
        block_noise = block_std * rng.normal(size=(4, 1, 6))
        seed_noise = seed_std * rng.normal(size=(4, 5, 1))
        errors = (shared_errors + block_noise + seed_noise)[:, :, block_ids]
        comparison = compare_errors(errors, block_ids)
        is_significant.append(comparison.get_verdict(comparison.ours_minus["real"]) != "unclear")
    assert 0.01 <= np.mean(is_significant) <= 0.09


@pytest.mark.parametrize(
    ("mean_errors", "block_count", "expected_verdict", "expected_phrases"),
    [
        ((4, 2, 3, 1), 5, "helps", ("It helps", "with oversampling, the best")),
        ((1, 2, 3, 4), 5, "hurts", ("It hurts", "with real data alone, the best")),
        ((4, 3, 1, 2), 5, "hurts", ("with jitter and scaling, the best", "does beat real data alone")),
        ((1, 2, 2, 1), 5, "unclear", ("is unclear",)),
        ((4, 2, 3, 1), 2, "unclear", ("is unclear", "needs held-out rare windows in 3 time blocks")),
    ],
)
def test_verdict_compares_with_best_baseline(mean_errors, block_count, expected_verdict, expected_phrases):
    result = build_result(mean_errors, block_count)
    assert result.verdict == expected_verdict
    assert [phrase for phrase in expected_phrases if phrase not in result.sentence] == []
    assert UtilityResult.model_validate_json(result.model_dump_json()) == result


def test_report_section_charts_gain_against_event_count():
    result = build_result((4, 2, 3, 1))
    few_blocks = build_result((4, 3, 3, 1), block_count=2)
    points = [
        EventPoint(events=1, comparison=few_blocks.measures[0]),
        EventPoint(events=37, comparison=result.measures[0]),
    ]
    page = add_utility_section(
        b'<section id="checks">', result.model_copy(update={"event_curve": points})
    ).decode()
    chart = page[page.index("<svg") : page.index("</svg>")]
    assert all(f">{text}<" in chart for text in ("37", "tailsmith augment", "gain over the best baseline"))
    assert "(oversampling)" in page.partition("</svg>")[2]


def test_report_section_escapes_html_in_column_names():
    result = build_result((4, 2, 3, 1), task="<script>x</script>")
    page = add_utility_section(b'<section id="checks">', result).decode()
    assert "&lt;script&gt;x" in page
    assert "<script>" not in page
