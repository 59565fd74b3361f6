"""The result of a utility experiment. Its field names are the keys of `tailsmith utility --json`."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, computed_field

from tailsmith.downstream.mix import MixChoice
from tailsmith.downstream.task import TaskKind

# An arm is one training set: the real windows alone, or with one kind of augmentation. "ours" adds the
# generated windows as they are published, and "augment" is what `tailsmith.augment` makes of them.
Arm = Literal["real", "class_weights", "oversampling", "smote", "jitter", "near_misses", "ours", "augment"]
UtilityVerdict = Literal["helps", "hurts", "unclear"]

ARM_DESCRIPTIONS: dict[Arm, str] = {
    "real": "real data alone",
    "class_weights": "class weights",
    "oversampling": "oversampling",
    "smote": "SMOTE",
    "jitter": "jitter and scaling",
    "near_misses": "near misses",
    "ours": "the generated windows",
    "augment": "tailsmith augment",
}
BASELINE_ARMS = [arm for arm in ARM_DESCRIPTIONS if arm not in ("ours", "augment")]
MIN_BLOCKS_FOR_INTERVAL = 3
AVERAGE_PRECISION = "average precision"

_VERDICT_PHRASES: dict[UtilityVerdict, str] = {
    "helps": "It helps",
    "hurts": "It hurts",
    "unclear": "The effect is unclear",
}
_GAP_TITLES = ("gap of generated", "gap of augment")


class _FrozenModel(BaseModel):
    """An immutable pydantic model."""

    model_config = ConfigDict(frozen=True)


class Estimate(_FrozenModel):
    """A value and its 95% confidence interval. `low` and `high` are None if there are too few time blocks."""

    value: float
    low: float | None = None
    high: float | None = None

    def format_text(self, *, signed: bool = False) -> str:
        """Return text such as "0.512 (0.480 to 0.544)", with plus signs if `signed`."""
        number_format = ".3f"
        if signed:
            # The sign of a bound decides the verdict, so a bound should not round to zero.
            has_tiny_bound = any(0 < abs(bound or 0) < 0.0005 for bound in (self.low, self.high))
            number_format = "+.4f" if has_tiny_bound else "+.3f"
        interval = "" if self.low is None else f" ({self.low:{number_format}} to {self.high:{number_format}})"
        return f"{self.value:{number_format}}{interval}"


class Comparison(_FrozenModel):
    """One measure across the arms.

    Attributes:
        name: The measure's name.
        higher_is_better: False for an error.
        arms: Each arm's score.
        ours_minus: The generated arm's score minus each baseline's, paired by seed and time block.
        augment_minus: The same for the arm `augment`.
    """

    name: str
    higher_is_better: bool
    arms: dict[Arm, Estimate]
    ours_minus: dict[Arm, Estimate]
    augment_minus: dict[Arm, Estimate]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def best_other(self) -> Arm:
        """The baseline arm with the best score."""
        select_best = max if self.higher_is_better else min
        return select_best(self.ours_minus, key=lambda arm: self.arms[arm].value)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def verdict(self) -> UtilityVerdict:
        """The verdict on the generated windows against the best baseline."""
        return self.get_verdict(self.ours_minus[self.best_other])

    @computed_field  # type: ignore[prop-decorator]
    @property
    def augment_verdict(self) -> UtilityVerdict:
        """The verdict on the arm `augment` against the best baseline."""
        return self.get_verdict(self.augment_minus[self.best_other])

    def get_verdict(self, difference: Estimate) -> UtilityVerdict:
        """Return whether the interval of `difference` is better than zero, worse, or contains it."""
        if difference.low is None or difference.high is None or difference.low <= 0 <= difference.high:
            return "unclear"
        return "helps" if (difference.value > 0) == self.higher_is_better else "hurts"


class EventPoint(_FrozenModel):
    """The primary measure, when the generator and every arm have only `events` real rare events."""

    events: int
    comparison: Comparison


class UtilityResult(_FrozenModel):
    """Whether generated windows improved a downstream model.

    Attributes:
        ref: The version or rejected run; None if the windows were generated for this experiment.
        kind: The type of the downstream model.
        task: The model and what it predicts, in a sentence.
        seeds: The number of models trained per arm.
        training: The number of real training windows.
        rare_training: The number of those that meet the scenario.
        events: The number of events that those make up.
        added: The number of rare windows that an arm adds.
        controls: The number of controls that the arm `ours` adds as well.
        rare_held_out: The number of held-out windows that meet the scenario.
        blocks: The number of time blocks that contain those.
        measures: The comparison for each measure. The first decides the verdict.
        choice: The amounts in the arm `augment`.
        event_curve: The first measure for fewer real events and, last, for all; empty unless requested.
    """

    ref: str | None = None
    kind: TaskKind
    task: str
    seeds: int
    training: int
    rare_training: int
    events: int
    added: int
    controls: int
    rare_held_out: int
    blocks: int
    measures: list[Comparison]
    choice: MixChoice
    event_curve: list[EventPoint] = []

    @computed_field  # type: ignore[prop-decorator]
    @property
    def verdict(self) -> UtilityVerdict:
        """The verdict of the first measure."""
        return self.measures[0].verdict

    @computed_field  # type: ignore[prop-decorator]
    @property
    def sentence(self) -> str:
        """The verdict in words, with the scores behind it and any caveat."""
        primary = self.measures[0]
        baseline = primary.best_other
        sentences = [
            f"{_VERDICT_PHRASES[self.verdict]}: {primary.name} is {primary.arms['ours'].value:.3f} with "
            f"{ARM_DESCRIPTIONS['ours']} and {primary.arms[baseline].value:.3f} with "
            f"{ARM_DESCRIPTIONS[baseline]}, the best baseline; the difference is "
            f"{primary.ours_minus[baseline].format_text(signed=True)}."
        ]
        if self.blocks < MIN_BLOCKS_FOR_INTERVAL:
            sentences.append(
                f"A confidence interval needs held-out rare windows in {MIN_BLOCKS_FOR_INTERVAL} time blocks."
            )
        elif self.verdict != "helps" and primary.get_verdict(primary.ours_minus["real"]) == "helps":
            sentences.append(f"It does beat {ARM_DESCRIPTIONS['real']}.")
        sentences.append(
            f"With {ARM_DESCRIPTIONS['augment']} it is {primary.arms['augment'].value:.3f}, a difference of "
            f"{primary.augment_minus[baseline].format_text(signed=True)}."
        )
        return " ".join(sentences)

    @property
    def method(self) -> str:
        """A paragraph on the task, the sample sizes and the intervals."""
        controls = f", and the generated ones come with {self.controls:,} controls" if self.controls else ""
        return (
            f"{self.task} Every model trains on {self.training:,} real windows, {self.rare_training:,} "
            f"of them rare (they meet the scenario), in {_format_count(self.events, 'event')}. "
            f"An augmentation adds {self.added:,}{controls}. "
            f"Held out: {_format_count(self.rare_held_out, 'rare window')} "
            f"in {_format_count(self.blocks, 'time block')}. "
            f"Parentheses give 95% confidence intervals over those blocks and {self.seeds} seeds. A gap is "
            f"a score minus the best baseline's. For augment: {self.choice.sentence}"
        )

    @property
    def table(self) -> list[list[str]]:
        """A header row, and then one row of formatted scores for each measure."""
        arms = list(self.measures[0].arms)
        rows = [["", *(ARM_DESCRIPTIONS[arm] for arm in arms), *_GAP_TITLES]]
        for measure in self.measures:
            scores = [measure.arms[arm].format_text() for arm in arms]
            rows.append([measure.name, *scores, *_format_gaps(measure)])
        return rows

    @property
    def event_table(self) -> list[list[str]]:
        """A header row, and then the best baseline and the two gaps for each point of `event_curve`."""
        rows = [["real events", "best baseline", *_GAP_TITLES]]
        for point in self.event_curve:
            baseline = point.comparison.best_other
            baseline_text = f"{point.comparison.arms[baseline].value:.3f} ({ARM_DESCRIPTIONS[baseline]})"
            rows.append([f"{point.events:,}", baseline_text, *_format_gaps(point.comparison)])
        return rows


def _format_gaps(comparison: Comparison) -> list[str]:
    """Return the differences of `ours` and of `augment` from the best baseline of `comparison`."""
    return [
        differences[comparison.best_other].format_text(signed=True)
        for differences in (comparison.ours_minus, comparison.augment_minus)
    ]


def _format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"
