"""Explains an edit from the selection and the mapping that actually compute it."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
from sklearn.tree import DecisionTreeRegressor

from tailsmith.arrays import Array
from tailsmith.contracts import Level
from tailsmith.generators.cts.clustering import encode_one_hot
from tailsmith.generators.cts.codec import LatentCodec
from tailsmith.generators.cts.editor import LatentEditor, Selection
from tailsmith.generators.cts.example_index import ExampleIndex
from tailsmith.generators.explanation import ConditionChange, Explanation, SelectedCluster, Traversal
from tailsmith.windows.edit import Edit
from tailsmith.windows.resolve.edit import (
    build_edit_request,
    format_original_label,
    format_window_label,
    is_edit_feasible,
)

if TYPE_CHECKING:
    from tailsmith.generators.model import Model

_SWEEP_VALUE_COUNT = 9  # for a numeric condition
_IMPORTANCE_SAMPLE_SIZE = 300


@dataclass(frozen=True, eq=False)
class EditExplainer:
    """Computes the parts of an `Explanation` for `edit`, which has exactly one window."""

    model: "Model"
    examples: ExampleIndex
    codec: LatentCodec
    editor: LatentEditor
    edit: Edit

    def build_explanation(self, sweep_index: int) -> Explanation:
        """Return the explanation, with a traversal of the condition at `sweep_index`."""
        near_knots, _ = self._knot_pairs
        return Explanation(
            origin=format_original_label(self.edit, 0),
            changes=[self._describe_change(index) for index in self.edit.changed_conditions],
            clusters=self._describe_clusters(),
            all_clusters=len(self.editor.centroids),
            trend_share=self._compute_trend_fraction(),
            rules_before=self._list_decision_rules(near_knots[0]),
            rules_after=self._list_decision_rules(near_knots[1]),
            importance=self._compute_permutation_importance(),
            traversal=self._generate_traversal(sweep_index),
        )

    @cached_property
    def _points(self) -> Array:
        """The original conditions (row 0) and the target conditions (row 1), as the editor's points."""
        target_conditions = self.model.compute_edit_targets(self.edit)
        return self.examples.to_points(np.vstack([self.edit.original_conditions, target_conditions]))

    @property
    def _is_changed(self) -> Array:
        """Which conditions differ between the rows of `_points`; same shape."""
        return np.asarray(self._points != self._points[::-1])

    @cached_property
    def _original_latents(self) -> Array:
        mean, _ = self.codec.encode(self.edit.original_values)
        return mean

    @cached_property
    def _selection(self) -> Selection:
        _, selection = next(self.editor.group_by_selection(self._original_latents, self._points[:1]))
        return selection

    @cached_property
    def _knot_pairs(self) -> tuple[Array, Array]:
        return self._selection.mapping.find_knot_pairs(self._points, self._is_changed)

    def _format_value(self, condition_index: int, value: float) -> Level:
        """Return a condition's `value` as its level, or as a number with five significant digits."""
        levels = self.model.schema.get_levels(condition_index)
        if levels:
            return levels[round(value)]
        return float(f"{value:.5g}") + 0.0  # adding 0.0 turns -0.0 into 0.0

    def _format_coordinate(self, condition_index: int, coordinate: float) -> Level:
        """Return a point's `coordinate` in source units, rounded to about 1% of the standard deviation."""
        std = self.examples.conditions[:, condition_index].std() or 1
        decimals = max(2 - int(np.floor(np.log10(std))), 0)
        value = float(self.examples.to_condition_values(condition_index, np.array(coordinate)))
        return self._format_value(condition_index, round(value, decimals))

    def _describe_change(self, index: int) -> ConditionChange:
        low, high = sorted(knots[1, index] for knots in self._knot_pairs)
        knot_text = f"{self._format_coordinate(index, low)} and {self._format_coordinate(index, high)}"
        if low == high:
            method = "predicted directly by the regression"
        elif low - 1e-9 <= self._points[1, index] <= high + 1e-9:
            method = f"interpolated between {knot_text}"
        else:
            method = f"extrapolated along the line through {knot_text}"
        return ConditionChange(
            condition=self.model.schema.conditions[index].name,
            before=self._format_value(index, self.edit.original_conditions[0, index]),
            after=self._format_value(index, self.edit.target_conditions[0, index]),
            how=method,
        )

    def _describe_clusters(self) -> list[SelectedCluster]:
        editor = self.editor
        schema = self.model.schema
        original_point = self._points[:1]
        ranks = editor.compute_centroid_distances(original_point)[0].argsort().argsort() + 1
        original_residual = self._original_latents - editor.trend.predict(original_point)
        latent_distances = ((editor.residuals - original_residual) ** 2).sum(axis=1)

        clusters = []
        selection = self._selection
        for cluster_index, rows in zip(selection.cluster_indices, selection.example_indices, strict=True):
            centroid = {
                condition.name: self._format_coordinate(index, editor.centroids[cluster_index, index])
                for index, condition in enumerate(schema.conditions)
            }
            labels = [
                format_window_label(schema, self.examples.conditions[row], int(self.examples.start[row]), row)
                for row in rows[np.argsort(latent_distances[rows])].tolist()
            ]
            size = len(editor.cluster_members[cluster_index])
            clusters.append(SelectedCluster(centroid, int(ranks[cluster_index]), size, labels))
        return sorted(clusters, key=lambda cluster: cluster.rank)

    def _compute_trend_fraction(self) -> float:
        """Return ‖Δtrend‖ / (‖Δtrend‖ + ‖Δmapping‖), where Δ is the latent shift of the edit."""
        trend_latents = self.editor.trend.predict(self._points)
        mapping_latents = self._selection.mapping.interpolate(self._points, self._is_changed)
        trend_shift = float(np.linalg.norm(trend_latents[1] - trend_latents[0]))
        mapping_shift = float(np.linalg.norm(mapping_latents[1] - mapping_latents[0]))
        return trend_shift / (trend_shift + mapping_shift) if trend_shift else 0.0

    def _list_decision_rules(self, point: Array) -> list[str]:
        """Return the splits on the decision tree's path to `point`; empty for other regressors."""
        regressor = self._selection.mapping.regressor
        if not isinstance(regressor, DecisionTreeRegressor):
            return []
        level_counts = self.editor.level_counts
        # The (condition index, level) of each column of `encode_one_hot`.
        columns = [
            (index, level) for index, count in enumerate(level_counts) for level in range(max(count, 1))
        ]
        tree = regressor.tree_
        path = regressor.decision_path(encode_one_hot(point[None], level_counts)).indices
        rules = {}
        for node, child in pairwise(path):
            index, level = columns[tree.feature[node]]
            is_below = child == tree.children_left[node]
            # A later split on the same column and side is tighter, and replaces the earlier one.
            rules[index, level, is_below] = self._format_rule(index, level, tree.threshold[node], is_below)
        return [rules[key] for key in sorted(rules)]

    def _format_rule(self, index: int, level: int, threshold: float, is_below: bool) -> str:
        name = self.model.schema.conditions[index].name
        if self.editor.level_counts[index]:
            return f"{name} {'is not' if is_below else 'is'} {self._format_value(index, level)}"
        if self.model.schema.get_levels(index):
            rank = np.floor(self.examples.to_condition_values(index, np.array(threshold)))
            bound = self._format_value(index, float(rank))
        else:
            bound = self._format_coordinate(index, threshold)
        return f"{name} {'≤' if is_below else '>'} {bound}"

    def _compute_permutation_importance(self) -> dict[str, float]:
        """Return each condition's fraction of the squared change in decoded signals when it is permuted.

        The permutation is among the selected examples. Unlike a tree's impurity importances, this includes
        the trend and works for any regressor.
        """
        schema = self.model.schema
        rows = np.random.default_rng(0).permutation(np.concatenate(self._selection.example_indices))
        points = self.editor.points[rows[:_IMPORTANCE_SAMPLE_SIZE]]
        signal_channels = [index for index in schema.signal_channels if not schema.channels[index].copy_of]
        signal_std = schema.log_transform(self.examples.values, signal_channels).std(axis=(0, 1))
        signal_std = np.where(signal_std > 1e-9, signal_std, np.inf)  # constant signals do not count

        def predict_signals(points: Array) -> Array:
            latents = self.editor.trend.predict(points) + self._selection.mapping.predict(points)
            return np.asarray(schema.log_transform(self.codec.decode(latents), signal_channels) / signal_std)

        baseline = predict_signals(points)
        effects = {}
        for index, condition in enumerate(schema.conditions):
            permuted = points.copy()
            permuted[:, index] = np.roll(points[:, index], 1)
            effects[condition.name] = float(((predict_signals(permuted) - baseline) ** 2).mean())
        total = sum(effects.values()) or 1
        return {name: effects[name] / total for name in sorted(effects, key=lambda name: -effects[name])}

    def _generate_traversal(self, index: int) -> Traversal:
        schema = self.model.schema
        sweep_values = self._select_sweep_values(index)
        requests = [build_edit_request(self._retarget_edit(index, value), 0) for value in sweep_values]
        windows = np.array([next(self.model.generate(request)).values[0] for request in requests])
        return Traversal(
            condition=schema.conditions[index].name,
            values=[self._format_value(index, value) for value in sweep_values.tolist()],
            signals={schema.channels[i].name: windows[:, :, i] for i in schema.signal_channels},
        )

    def _select_sweep_values(self, index: int) -> Array:
        """Return sorted values that span the training range and the edit, as far as the contract allows."""
        schema = self.model.schema
        training_conditions = self.examples.conditions
        original = self.edit.original_conditions[0, index]
        target = self.edit.target_conditions[0, index]
        candidates = np.r_[training_conditions[:, index], original, target]
        is_numeric = not schema.get_levels(index)
        if is_numeric:
            candidates = np.r_[original, target, np.linspace(candidates.min(), candidates.max())]
        values = np.array(
            [
                value
                for value in np.unique(candidates)
                if is_edit_feasible(self._retarget_edit(index, value), training_conditions).all()
            ]
        )
        if is_numeric:
            low, high = schema.log_transform_condition(index, values[[0, -1]])
            grid = np.linspace(low, high, _SWEEP_VALUE_COUNT)
            values = schema.inverse_log_transform_condition(index, grid)
        return np.unique(np.r_[values, target].round(9))

    def _retarget_edit(self, index: int, value: float) -> Edit:
        """Return the edit with the condition at `index` set to `value`, and its other changes kept."""
        targets = {i: self.edit.target_conditions[0, i] for i in self.edit.changed_conditions}
        return replace(self.edit, set_values=targets | {index: value}, shifts={})
