"""The tables and charts of a report.

They are computed during validation, and kept as JSON until publishing assigns the version number.
"""

from typing import Self

from pydantic import BaseModel

from tailsmith.contracts import Level
from tailsmith.generators.explanation import ConditionChange
from tailsmith.windows import Channel


class Cell(BaseModel):
    """A table cell, with an optional second line."""

    text: str
    note: str = ""


class ComparisonRow(BaseModel):
    """A condition or a signal, summarized for three sets of windows. The cell of an empty set is None."""

    name: str
    unit: str | None
    aggregation: str = ""  # how a condition is computed from a window, such as "mean"
    row_targets: str | None = None  # what a `rows` scenario or an edit requires of this condition
    generated: Cell | None
    matched_real: Cell | None
    all_real: Cell | None


class GroupRow(BaseModel):
    """The window counts of an `any_of` alternative, or of a group that `balance` oversamples."""

    name: str
    generated_count: int
    real_count: int


class Panel(BaseModel):
    """One chart. Its caption is outside the SVG, so that the browser can wrap a long name."""

    name: str
    unit: str | None = None
    svg: str

    @classmethod
    def from_channel(cls, channel: Channel, svg: str) -> Self:
        """Return the chart `svg`, captioned with the name and unit of `channel`."""
        return cls(name=channel.name, unit=channel.unit, svg=svg)


class Gallery(BaseModel):
    """A grid of charts of one kind."""

    panels: list[Panel] = []
    condition_label: str = ""  # the condition on the x axis, if any
    note: str = ""  # what is omitted, and why


class Charts(BaseModel):
    """The galleries that compare generated windows with real ones."""

    condition_distributions: Gallery
    long_series: Gallery | None  # None unless the request is for series longer than a window
    autocorrelations: Gallery | None  # likewise
    example_windows: Gallery
    value_distributions: Gallery
    correlation_distributions: Gallery
    mean_profiles: Gallery
    responses: list[Gallery]  # one per requested condition
    embedding: Gallery


class ClusterRow(BaseModel):
    """A cluster of training windows that was selected for an edit."""

    rank: int
    centroid: dict[str, Level]
    selected_count: int
    size: int
    nearest_labels: list[str]


class EditFigures(BaseModel):
    """The explanation of one edit, with its charts. `Explanation` documents the corresponding fields."""

    window_id: int
    original_label: str
    changes: list[ConditionChange]
    clusters: list[ClusterRow]
    total_cluster_count: int
    trend_fraction: float
    rules_before: list[str]
    rules_after: list[str]
    importance: dict[str, float]
    comparison: Gallery  # the edited window and the band of the matched real ones
    traversal: Gallery


class Figures(BaseModel):
    """Everything in a report that is computed from the windows."""

    conditions: list[ComparisonRow]
    groups: list[GroupRow] = []
    signals: list[ComparisonRow]
    signals_note: str
    controls: list[ComparisonRow] = []  # their conditions and signals
    matched_window_count: int
    charts: Charts | None  # None if the gate had no windows to compare
    edit: EditFigures | None = None
