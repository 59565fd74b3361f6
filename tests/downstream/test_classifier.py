"""The classifier's scores."""

import numpy as np
import pytest
from sklearn import metrics

from tailsmith.downstream.classifier import compute_average_precision, compute_f_score


def test_scores_match_scikit_learn_with_weights_and_ties():
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=200)
    probabilities = rng.dirichlet([1, 1, 1], 200).round(1)
    one_hot_labels = labels[:, None] == [0, 1]
    weight_sets = rng.integers(3, size=(2, 200))
    for index, weights in enumerate(weight_sets):
        precision, recall, f1, _ = metrics.precision_recall_fscore_support(
            labels, probabilities.argmax(axis=1), labels=[0, 1], average="macro", sample_weight=weights
        )
        actual = [
            compute_f_score(one_hot_labels, recall_weight, probabilities, weight_sets)[index]
            for recall_weight in (0, 1, 0.5)
        ]
        assert actual == pytest.approx([precision, recall, f1])
        expected = metrics.average_precision_score(
            one_hot_labels, probabilities[:, :2], sample_weight=weights
        )
        assert compute_average_precision(one_hot_labels, probabilities, weight_sets)[index] == pytest.approx(
            expected
        )
