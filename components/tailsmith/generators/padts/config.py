"""The options of `padts`, its named presets, and the defaults that depend on the data and the device."""

from typing import Any, ClassVar, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from tailsmith.generators.aliased_options import AliasedOptions
from tailsmith.generators.settings import TRAINING_LENGTH_FACTORS, Effort

ATTENTION_HEAD_COUNT = 4

_PAPER_OPTIONS = {
    "scaling": "minmax",
    "gaussian": False,
    "optimiser": "adamw",
    "rate": 1e-4,
    "sampler": "ancestral",
}
_TABLE_8_OPTIONS = _PAPER_OPTIONS | {"width": 128, "batch": 64, "updates": 70_000}


class _DeviceBudget(NamedTuple):
    """The default size of training on one type of device."""

    # Constant, so that an update takes about the same time for any window shape.
    tokens_per_update: int
    max_batch_size: int
    width_factor: int
    update_factor: int


_CPU_BUDGET = _DeviceBudget(tokens_per_update=2_000, max_batch_size=64, width_factor=1, update_factor=1)
_GPU_BUDGET = _DeviceBudget(tokens_per_update=16_000, max_batch_size=256, width_factor=2, update_factor=4)
_BASE_WIDTH = 64
_MAX_CHANNELS_AT_BASE_WIDTH = 32  # with more channels, the width doubles
_MIN_BATCH_SIZE = 8
_VALUES_PER_UPDATE = 100  # one update for this many training values, within the bounds below
_MIN_UPDATE_COUNT = 2000
_MAX_UPDATE_COUNT = 6000


class PadtsConfig(AliasedOptions):
    """Hyperparameters of `padts`. A field's alias is its `--option` key."""

    RECIPES: ClassVar[dict[str, dict[str, Any]]] = {
        "default": {},
        "paper": _PAPER_OPTIONS,
        "paper-sines": _TABLE_8_OPTIONS,
        "paper-stocks": _TABLE_8_OPTIONS | {"alpha": 0.0008},
        "paper-energy": _TABLE_8_OPTIONS | {"width": 256, "diffusion_steps": 500, "updates": 100_000},
    }

    # The four components of the paper's ablation study.
    use_time_channel: bool = Field(default=True, alias="time_channel")
    use_feature_channel: bool = Field(default=True, alias="feature_channel")
    use_population_loss: bool = Field(default=True, alias="population")
    use_same_step_sampling: bool = Field(default=True, alias="same_step")
    # α of equation 10.
    population_loss_weight: float = Field(default=0.0005, ge=0, le=100, alias="alpha")
    # With more channel pairs than this, the population loss samples this many per update.
    max_channel_pairs: int = Field(default=512, ge=1, le=100_000, alias="pairs")

    # With "outline" (`SummaryScaler`), each channel's mean, amplitude and roughness are diffused together
    # with its standardized series.
    scaling: Literal["outline", "minmax"] = "outline"
    # The network corrects the estimate that is exact for Gaussian data, instead of predicting x₀ itself.
    use_gaussian_baseline: bool = Field(default=True, alias="gaussian")
    optimiser: Literal["muon", "adamw"] = "muon"
    learning_rate: float = Field(default=0.007, gt=0, le=1, alias="rate")
    diffusion_steps: int = Field(default=250, ge=2, le=10_000)
    # For these three, None is replaced by `resolve_sizes`.
    width: int | None = Field(
        default=None, ge=ATTENTION_HEAD_COUNT, le=2048, multiple_of=ATTENTION_HEAD_COUNT
    )
    batch_size: int | None = Field(default=None, ge=2, le=4096, alias="batch")
    update_count: int | None = Field(default=None, ge=1, le=10_000_000, alias="updates")

    sampler: Literal["solver", "ancestral"] = "solver"
    solver_steps: int = Field(default=20, ge=2, le=10_000)
    # Classifier-free guidance scale: 0 ignores the conditions, 1 is the conditional model, and larger values
    # exaggerate the effect of the conditions.
    guidance: float = Field(default=1, ge=0, le=10)

    @model_validator(mode="after")
    def _require_one_channel(self) -> Self:
        if not (self.use_time_channel or self.use_feature_channel):
            raise ValueError("time_channel and feature_channel cannot both be false; enable at least one")
        return self

    def resolve_sizes(
        self, window_count: int, window_length: int, channel_count: int, effort: Effort, is_gpu: bool
    ) -> "ResolvedPadtsConfig":
        """Return this config with defaults for an unset `width`, `batch_size` and `update_count`.

        Args:
            window_count: Number of non-overlapping training windows.
            window_length: Steps per window.
            channel_count: Number of encoded channels.
            effort: Scales the number of updates.
            is_gpu: Whether training runs on a CUDA device.
        """
        budget = _GPU_BUDGET if is_gpu else _CPU_BUDGET
        width = _BASE_WIDTH if channel_count <= _MAX_CHANNELS_AT_BASE_WIDTH else 2 * _BASE_WIDTH
        batch_size = budget.tokens_per_update // (window_length + channel_count)
        update_count = window_count * window_length * channel_count / _VALUES_PER_UPDATE
        update_count = min(max(update_count, _MIN_UPDATE_COUNT), _MAX_UPDATE_COUNT)
        defaults = {
            "width": width * budget.width_factor,
            "batch_size": min(max(batch_size, _MIN_BATCH_SIZE), budget.max_batch_size),
            "update_count": int(budget.update_factor * TRAINING_LENGTH_FACTORS[effort] * update_count),
        }
        return ResolvedPadtsConfig.from_stored(defaults | self.model_dump(exclude_none=True))


class ResolvedPadtsConfig(PadtsConfig):
    """A `PadtsConfig` in which all sizes are set."""

    width: int
    batch_size: int = Field(alias="batch")
    update_count: int = Field(alias="updates")
