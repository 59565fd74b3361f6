"""Soft labels for a detector's training windows, from a teacher model that needs few rare examples.

A classifier that sees three events memorizes them. A teacher uses what the classifier cannot: the value of
a numeric condition in every ordinary window, or the distribution of the ordinary windows. Its soft labels on
real and generated windows pass that on to any model that is trained on them.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit
from sklearn.decomposition import PCA
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import RidgeCV
from sklearn.metrics import pairwise_distances_chunked
from sklearn.preprocessing import StandardScaler

from tailsmith.arrays import Array
from tailsmith.downstream.scaler import ChannelScaler
from tailsmith.downstream.training_data import TrainingData
from tailsmith.gate.subsampling import scale_sample_budget, subsample_indices

_MAX_WINDOWS_PER_CLASS = 3000  # bounds the cost of fitting
_MAX_Z_SCORE = 5  # limits the influence of a failed sensor

# The regression on a numeric condition.
_CURVE_POINT_COUNT = 8
_TREE_OPTIONS = {"n_estimators": 30, "min_samples_leaf": 3, "max_features": 0.3, "random_state": 0}
_IMPORTANCE_EXPONENT = 0.75  # below 1, because the trees' feature importances are noisy
_KERNEL_GAMMA = 0.25  # per unit of mean squared difference between features
_MAX_KERNEL_COMPONENTS = 500
_RIDGE_PENALTIES = np.logspace(-3, 3, 13)
_ENSEMBLE_WEIGHTS = (0.5, 0.25, 0.25)  # kernel ridge, linear ridge, trees

# The score for a category. Scores are in standard deviations of the ordinary windows' scores.
_MAX_PRINCIPAL_COMPONENTS = 128
_COVARIANCE_SHRINKAGE = 0.5  # added to the variance of each standardized feature
_NEIGHBOUR_COUNT = 5
_EXCLUSION_RADIUS = 5  # in window lengths; a window resembles those beside it, however unusual they all are
_MAX_ANOMALY_WEIGHT = 1.25  # relative to the discriminant
_MIN_BOUNDARY_SCORE = 2.5
_LABEL_SLOPE = 1.5  # log-odds per standard deviation


@dataclass(frozen=True, eq=False)
class Teacher:
    """Labels the real windows of `data`, followed by generated ones, which have a row of `features` each."""

    data: TrainingData
    features: Array

    @classmethod
    def from_values(cls, data: TrainingData, values: Array, channel_indices: list[int]) -> Self:
        """Return the teacher that sees `channel_indices` of `values`, shape (windows, steps, channels)."""
        scaler = ChannelScaler.fit(data.real)
        features = scaler.compute_features(values, channel_indices)
        if data.is_numeric:  # weather and load act at certain times of a window, unlike faults
            features = np.hstack([features, scaler.pool_steps(values, channel_indices, _CURVE_POINT_COUNT)])
        z_scores = StandardScaler().fit(features[: len(data.real)]).transform(features)
        return cls(data, z_scores.clip(-_MAX_Z_SCORE, _MAX_Z_SCORE))

    def predict_soft_labels(self, is_training: Array) -> Array | None:
        """Return a label from 0 to 1 for each window, after fitting on the real ones in `is_training`.

        Returns None if `is_training`, shape (real windows,), has too few windows to fit on.
        """
        max_count = scale_sample_budget(_MAX_WINDOWS_PER_CLASS, self.data.real.schema)
        rare, ordinary = (
            subsample_indices(np.flatnonzero(is_training & is_member), max_count)
            for is_member in (self.data.is_rare, ~self.data.is_rare)
        )
        if len(ordinary) <= _NEIGHBOUR_COUNT or not np.ptp(self.features[ordinary], axis=0).any():
            return None
        if self.data.is_numeric:
            return np.asarray(self._regress_closeness(np.r_[rare, ordinary]).clip(0, 1) ** 2)
        return self._score_category(rare, ordinary) if len(rare) else None

    def _regress_closeness(self, indices: Array) -> Array:
        """Return each window's predicted `TrainingData.closeness`, from an ensemble fitted on `indices`."""
        features = self.features
        targets = self.data.closeness[indices]
        trees = ExtraTreesRegressor(**_TREE_OPTIONS).fit(features[indices], targets)
        relevances = trees.feature_importances_**_IMPORTANCE_EXPONENT
        points = features * np.sqrt(relevances / (relevances.sum() or 1)).astype(features.dtype)
        kernel = Nystroem(
            gamma=_KERNEL_GAMMA, n_components=min(len(indices), _MAX_KERNEL_COMPONENTS), random_state=0
        )
        predictions = [
            RidgeCV(_RIDGE_PENALTIES).fit(inputs[indices].astype(float), targets).predict(inputs)
            for inputs in (kernel.fit(points[indices]).transform(points), features)
        ]
        return np.asarray(np.average([*predictions, trees.predict(features)], 0, _ENSEMBLE_WEIGHTS))

    def _score_category(self, rare: Array, ordinary: Array) -> Array:
        """Return soft labels from a linear discriminant and an anomaly score, fitted on the given indices.

        The discriminant finds events like those in `rare`, and the anomaly score events of other kinds. The
        latter counts only as far as the windows `rare` are anomalous themselves.
        """
        points = _whiten_features(self.features, ordinary)
        anomaly_scores = _standardize_scores(self._compute_anomaly_scores(points, ordinary), ordinary)
        anomaly_weight = np.clip(anomaly_scores[rare].mean(), 0, _MAX_ANOMALY_WEIGHT)

        def compute_scores(examples: Array) -> Array:
            discriminant = _standardize_scores(points @ points[examples].mean(axis=0), ordinary)
            return _standardize_scores(discriminant + anomaly_weight * anomaly_scores, ordinary)

        # Where events are far from all ordinary windows, the boundary moves halfway to them. Events that the
        # discriminant was fitted on would overstate that distance.
        is_even = np.unique(self.data.event_ids[rare], return_inverse=True)[1] % 2 == 0
        boundary = _MIN_BOUNDARY_SCORE
        if not is_even.all():
            unseen_scores = [compute_scores(rare[mask])[rare[~mask]] for mask in (is_even, ~is_even)]
            boundary = max(boundary, np.median(np.concatenate(unseen_scores)) / 2)
        return np.asarray(expit(_LABEL_SLOPE * (compute_scores(rare) - boundary)))

    def _compute_anomaly_scores(self, points: Array, ordinary: Array) -> Array:
        """Return the log of the mean squared distance from each of `points` to its nearest in `ordinary`."""
        real = self.data.real
        positions = np.r_[real.position, np.full(len(points) - len(real), np.inf)]
        radius = _EXCLUSION_RADIUS * real.schema.window_length

        def average_nearest(distances: Array, start: int) -> Array:
            is_excluded = abs(positions[start : start + len(distances), None] - positions[ordinary]) < radius
            distances = np.where(is_excluded, distances.max(axis=1, keepdims=True), distances)
            return np.asarray(np.partition(distances, _NEIGHBOUR_COUNT)[:, :_NEIGHBOUR_COUNT].mean(axis=1))

        chunks = pairwise_distances_chunked(
            points, points[ordinary], reduce_func=average_nearest, working_memory=64, squared=True
        )
        return np.asarray(np.log1p(np.concatenate(list(chunks))))


def _whiten_features(features: Array, indices: Array) -> Array:
    """Return `features` centred and whitened by the mean and the shrunk covariance of the rows `indices`."""
    component_count = min(len(indices), features.shape[1], _MAX_PRINCIPAL_COMPONENTS)
    pca = PCA(component_count, random_state=0).fit(features[indices])
    factors = np.sqrt(_COVARIANCE_SHRINKAGE / (_COVARIANCE_SHRINKAGE + pca.explained_variance_))
    return np.asarray(features - pca.mean_ - (pca.transform(features) * (1 - factors)) @ pca.components_)


def _standardize_scores(scores: Array, indices: Array) -> Array:
    """Return `scores` as z-scores, with the mean and the standard deviation of those at `indices`."""
    return np.asarray((scores - scores[indices].mean()) / (scores[indices].std() or 1))
