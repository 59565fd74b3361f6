"""How much weight each kind of added window gets in a training set, and the record of that choice."""

from pydantic import BaseModel, ConfigDict, computed_field

from tailsmith.downstream.task import TaskKind

# Generated windows matter less as real events accumulate: at this many, their fraction is halved.
_HALVING_EVENT_COUNT = 12
# The largest fraction of the rare class that generated windows get.
_MAX_GENERATED_FRACTION = 0.6
_MAX_GENERATED_FRACTION_IN_FORECAST = 0.8
# Real windows show the trend of a numeric condition without a generator's errors, so beside them a larger
# fraction lowered a linear model's average precision by more than it raised that of trees.
_MAX_GENERATED_FRACTION_FOR_NUMERIC_CONDITION = 0.25
_MAX_NEAR_MISS_FRACTION = 0.8  # of what the generated windows leave
_LIGHT_FACTOR = 0.3

DEFAULT_MIX_NAME = "full"
NEAR_MISS_MIX_NAME = "near misses"
EMPTY_MIX_NAME = "none"


class Mix(BaseModel):
    """The fraction of its class's total weight that each kind of added window has. Real ones have the rest.

    Attributes:
        generated: Of the rare class: synthetic windows.
        near_misses: Of the rare class: copies of the real ordinary windows that come closest to it.
        controls: Of the other class: synthetic windows.
        has_teacher: Whether a teacher gives the windows soft labels.
    """

    model_config = ConfigDict(frozen=True)

    generated: float = 0
    near_misses: float = 0
    controls: float = 0
    has_teacher: bool = False


class MixChoice(BaseModel):
    """The mix that validation chose.

    Attributes:
        name: The chosen candidate.
        mix: Its weights.
        events: The number of real rare events in the training data.
        folds: The number of validation folds; 0 if there were too few events to validate.
        measure: The name of the validation score.
        scores: Each candidate's mean validation score. They serve the choice, and estimate no test score.
    """

    model_config = ConfigDict(frozen=True)

    name: str
    mix: Mix
    events: int
    folds: int = 0
    measure: str | None = None
    scores: dict[str, float] = {}

    @computed_field  # type: ignore[prop-decorator]
    @property
    def sentence(self) -> str:
        """The choice and its basis in words."""
        mix = self.mix
        amounts = [
            f"{name} {fraction:.0%} of the {class_name} class's weight"
            for name, fraction, class_name in (
                ("synthetic windows", mix.generated, "rare"),
                ("near misses", mix.near_misses, "rare"),
                ("synthetic windows", mix.controls, "other"),
            )
            if fraction
        ]
        labels = ", with soft labels" if mix.has_teacher else ""
        choice = f"The mix is {self.name!r}{labels}: {', '.join(amounts) or 'nothing is added'}."
        if not self.folds:
            return f"{choice} It is the default, because validation needs two real events."
        scores = ", ".join(f"{name} {score:.3f}" for name, score in self.scores.items())
        basis = f"Validation over {self.events:,} events in {self.folds} folds"
        return f"{choice} {basis}, {self.measure}: {scores}."


def list_candidate_mixes(
    kind: TaskKind,
    event_count: int,
    *,
    near_miss_fraction: float,
    control_odds: float,
    is_numeric: bool,
    has_generated: bool,
    has_teacher: bool,
) -> dict[str, Mix]:
    """Return the mixes to validate, by name.

    Args:
        kind: The kind of downstream model.
        event_count: The number of real rare events in the training data.
        near_miss_fraction: The near misses' fraction of the weight that they and the real rare windows have.
        control_odds: The odds of synthetic windows in the other class, relative to those in the rare class.
        is_numeric: Whether the request has a numeric condition.
        has_generated: Whether any synthetic window is in the rare class.
        has_teacher: Whether a teacher labels the windows.
    """
    max_generated = _MAX_GENERATED_FRACTION_FOR_NUMERIC_CONDITION if is_numeric else _MAX_GENERATED_FRACTION
    if kind == "forecaster":
        max_generated = _MAX_GENERATED_FRACTION_IN_FORECAST
        # A forecaster has no label to confuse with being synthetic, so controls would only add errors.
        control_odds = 0
    generated = has_generated * max_generated * _HALVING_EVENT_COUNT / (_HALVING_EVENT_COUNT + event_count)
    near_misses = min(near_miss_fraction, _MAX_NEAR_MISS_FRACTION)

    def build_mix(generated: float, near_misses: float) -> Mix:
        controls = control_odds * generated / (control_odds * generated + 1 - generated)
        near_misses *= 1 - generated
        return Mix(generated=generated, near_misses=near_misses, controls=controls, has_teacher=has_teacher)

    mixes = {
        DEFAULT_MIX_NAME: build_mix(generated, near_misses),
        "light": build_mix(_LIGHT_FACTOR * generated, _LIGHT_FACTOR * near_misses),
    }
    if near_misses:
        mixes[NEAR_MISS_MIX_NAME] = build_mix(0, near_misses)
    return mixes | {EMPTY_MIX_NAME: Mix()}
