"""Explanations of edits, and the protocol of generators that provide them.

All values use the source's column names and units. Importing this module does not import torch.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol, runtime_checkable

from tailsmith.arrays import Array
from tailsmith.contracts import Level

if TYPE_CHECKING:
    from tailsmith.generators.model import Model
    from tailsmith.windows.edit import Edit


@dataclass(frozen=True)
class ConditionChange:
    """One condition's value before and after an edit."""

    condition: str
    before: Level
    after: Level
    how: str  # whether the result was interpolated or extrapolated, and from which condition values


@dataclass(frozen=True)
class SelectedCluster:
    """A cluster of training windows that was used to compute an edit."""

    centre: dict[str, Level]  # the centroid, by condition name
    rank: int  # by distance from the original window's conditions; 1 is the nearest
    size: int  # the number of training windows in the cluster
    neighbours: list[str]  # labels of the windows selected from it, nearest to the original first


@dataclass(frozen=True, eq=False)
class Traversal:
    """The original window edited to each of several values of one condition; other changes still apply."""

    condition: str
    values: list[Level]
    signals: dict[str, Array]  # by signal name, shape (values, steps)


@dataclass(frozen=True, eq=False)
class Explanation:
    """How a generator computed the edit of one window.

    Attributes:
        origin: Label of the original window.
        changes: The conditions that the edit changes.
        clusters: The selected clusters, nearest first.
        all_clusters: Total number of clusters in the model.
        trend_share: Fraction of the latent shift that comes from the global trend. The rest comes from the
            local regression on the selected windows.
        rules_before: Decision tree path for the original conditions; empty if the regressor is not a tree.
        rules_after: Decision tree path for the target conditions; empty likewise.
        importance: Permutation importance by condition name, in descending order and summing to 1.
        traversal: The same edit at other values of one condition.
    """

    origin: str
    changes: list[ConditionChange]
    clusters: list[SelectedCluster]
    all_clusters: int
    trend_share: float
    rules_before: list[str]
    rules_after: list[str]
    importance: dict[str, float]
    traversal: Traversal

    def __str__(self) -> str:
        lines = [f"Original window: {self.origin}"]
        for change in self.changes:
            lines.append(f"{change.condition}: {change.before} to {change.after}, {change.how}")

        selected_count = sum(len(cluster.neighbours) for cluster in self.clusters)
        lines.append(
            f"Fitted to {selected_count:,} windows in {len(self.clusters)} of {self.all_clusters} clusters"
        )
        lines.append(
            f"The global trend contributes {self.trend_share:.0%} of the change, and the local regression "
            "the rest"
        )
        for label, rules in (("before", self.rules_before), ("after", self.rules_after)):
            if rules:
                lines.append(f"Rules {label}: {' and '.join(rules)}")
        importances = ", ".join(f"{name} {fraction:.0%}" for name, fraction in self.importance.items())
        lines.append(f"Importance: {importances}")

        swept_values = ", ".join(map(str, self.traversal.values))
        lines.append(f"Signal means at {self.traversal.condition} = {swept_values}:")
        for name, series in self.traversal.signals.items():
            means = ", ".join(f"{mean:.4g}" for mean in series.mean(axis=1))
            lines.append(f"  {name}: {means}")
        return "\n".join(lines)


@dataclass(frozen=True, eq=False)
class ExplainedEdit:
    """One edited window with its original and its explanation, as the report shows it."""

    window_id: int
    original_values: Array  # (steps, channels)
    edited_values: Array  # (steps, channels)
    explanation: Explanation


@runtime_checkable
class SupportsExplanation(Protocol):
    """A generator that can explain its edits."""

    def explain(self, model: "Model", edit: "Edit", sweep_index: int) -> Explanation:
        """Explain the first window of `edit`.

        Args:
            model: The model that contains this generator.
            edit: The original windows and their target conditions.
            sweep_index: Index of the condition that `Explanation.traversal` varies.
        """


def can_explain(model: "Model") -> bool:
    """Return whether the generator of `model` can explain its edits."""
    return isinstance(model.generator, SupportsExplanation)


def explain_edit(model: "Model", edit: "Edit", sweep_index: int | None = None) -> Explanation:
    """Explain how `model` edits the first window of `edit`.

    Args:
        model: A model for which `can_explain` is true.
        edit: The original windows and their target conditions.
        sweep_index: Index of the condition that `Explanation.traversal` varies. Defaults to the first
            changed condition.
    """
    assert isinstance(model.generator, SupportsExplanation)
    if sweep_index is None:
        sweep_index = edit.changed_conditions[0]
    return model.generator.explain(model, edit, sweep_index)
