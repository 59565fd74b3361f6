"""The `cts` generator: training, editing, sampling and serialization."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from tailsmith.arrays import Array
from tailsmith.generators.cts.autoencoder import TorchAutoencoder
from tailsmith.generators.cts.codec import LatentCodec
from tailsmith.generators.cts.config import CtsConfig
from tailsmith.generators.cts.editor import LatentEditor
from tailsmith.generators.cts.example_index import ExampleIndex
from tailsmith.generators.cts.explainer import EditExplainer
from tailsmith.generators.cts.plateaus import preserve_plateaus
from tailsmith.generators.cts.timevae import TimeVae
from tailsmith.generators.cts.timevqvae import TimeVqVae
from tailsmith.generators.explanation import Explanation
from tailsmith.generators.interface import WindowContext, flatten_array_groups, unflatten_array_groups
from tailsmith.generators.preprocessing.encoder import ChannelEncoder
from tailsmith.generators.preprocessing.scalers import SCALER_CLASSES, Scaler
from tailsmith.generators.settings import TRAINING_LENGTH_FACTORS, Settings
from tailsmith.generators.training.devices import select_device, use_torch_seed
from tailsmith.generators.training.tensors import get_weights, load_weights, to_float_tensor
from tailsmith.windows import Schema, Windows
from tailsmith.windows.clock import NANOSECONDS_PER_DAY
from tailsmith.windows.edit import Edit

if TYPE_CHECKING:
    from tailsmith.generators.model import Model

# At standard effort the autoencoder gets one update per example, within this range.
_UPDATE_COUNT_RANGE = (800, 3000)
_ROTATION_NEIGHBOUR_COUNT = 4  # neighbours whose sum gives the direction of `_rotate_first_neighbour`

# Autoencoder sizes with min-max scaling, as in the paper's recipe.
_MINMAX_LATENT_SIZE = 16
_MINMAX_CONV_WIDTHS = (50, 100, 200)
_MINMAX_RECONSTRUCTION_WEIGHT = 3
# Sizes with the summary scaler, where the autoencoder sees only standardized series.
_LATENTS_PER_CHANNEL = 3
_LATENT_SIZE_RANGE = (8, 64)
_CONV_WIDTHS = (32, 48, 64)


@dataclass(frozen=True, eq=False)
class CtsGenerator:
    """Generates windows by editing real ones in the latent space of an autoencoder."""

    example_index: ExampleIndex
    autoencoder: TorchAutoencoder
    scaler: Scaler
    editor: LatentEditor
    # Regression of the reconstruction residual on the trend's features, shape (features, steps × encoded
    # channels). Empty unless `keep_residual` and `use_trend` are both set.
    residual_coefficients: Array

    @classmethod
    def fit(cls, training: Windows, settings: Settings) -> Self:
        """Train the autoencoder and the editor on `training`, with the options and seed of `settings`."""
        config = CtsConfig.from_mapping(settings.options)
        examples = ExampleIndex.from_windows(training)
        scaler = SCALER_CLASSES[config.scaling].fit(ChannelEncoder(training.schema), training.values)
        _, scaled_series = scaler.transform(training.values)
        base_update_count = np.clip(len(examples.values), *_UPDATE_COUNT_RANGE)
        update_count = int(TRAINING_LENGTH_FACTORS[settings.effort] * base_update_count)
        device = select_device()
        with use_torch_seed(settings.seed):
            autoencoder = _build_autoencoder(training.schema, config).to(device)
            autoencoder.fit(to_float_tensor(scaled_series, device), update_count)

        codec = LatentCodec(scaler, autoencoder.eval())
        latents, _ = codec.encode(examples.values)
        points = examples.to_points(examples.conditions)
        editor = LatentEditor.fit(points, examples.level_counts, latents, config, settings.seed)

        residual_coefficients = np.empty(0)
        if config.keep_residual and editor.trend.basis is not None:
            residuals = codec.compute_residual(examples.values, latents).reshape(len(latents), -1)
            residual_coefficients = editor.trend.basis.fit_coefficients(points, residuals)
        return cls(examples, autoencoder, scaler, editor, residual_coefficients)

    @property
    def codec(self) -> LatentCodec:
        """The conversion between windows and latent vectors."""
        return LatentCodec(self.scaler, self.autoencoder)

    def edit(self, original_values: Array, context: WindowContext, rng: np.random.Generator) -> Array:
        """Return the windows as they would be under other conditions.

        Args:
            original_values: Shape (windows, steps, channels), in source units. The result has the same.
            context: The target conditions of each window.
            rng: Source of the latent noise and of substituted episodes.
        """
        examples = self.example_index
        original_conditions = examples.schema.compute_conditions(original_values)
        points = examples.to_points(original_conditions)
        target_points = examples.to_points(context.conditions)
        mean, std = self.codec.encode(original_values)
        edited_mean = self.editor.edit(mean, points, target_points)
        noise = std * rng.standard_normal(mean.shape)
        values = self._decode_edit(original_values, mean + noise, edited_mean + noise, points, target_points)

        # Unchanged and episodic condition channels keep real series instead of decoded ones.
        real_series = examples.substitute_episodes(original_values, context, rng)
        for index, condition in enumerate(examples.schema.conditions):
            is_unchanged = original_conditions[:, index] == context.conditions[:, index]
            rows = is_unchanged | (condition.channel in examples.episodic_channels)
            values[rows, :, condition.channel] = real_series[rows, :, condition.channel]
        return values

    def sample(self, context: WindowContext, rng: np.random.Generator) -> Array:
        """Return new windows for `context`, shape (windows, steps, channels), drawn with `rng`.

        Each starts as an edit of a training window with similar conditions, which alone would be a
        near-duplicate. Its neighbours are therefore edited too, and its latent vector is rotated about their
        mean.
        """
        examples = self.example_index
        neighbourhoods = examples.sample_neighbourhoods(context, rng)
        original_values = examples.values[neighbourhoods[:, 0]]
        points = self.editor.points[neighbourhoods[:, 0]]
        target_points = examples.to_points(context.conditions)
        mean, std = self.codec.encode(original_values)
        edited_mean = self._edit_neighbourhoods(neighbourhoods, mean, target_points)
        noise = std * rng.standard_normal(mean.shape)
        values = self._decode_edit(original_values, mean + noise, edited_mean + noise, points, target_points)

        real_series = examples.substitute_episodes(original_values, context, rng)
        values[:, :, examples.episodic_channels] = real_series[:, :, examples.episodic_channels]
        return values

    def explain(self, model: "Model", edit: Edit, sweep_index: int) -> Explanation:
        """Explain how `model` edits the first window of `edit`, sweeping the condition at `sweep_index`."""
        explainer = EditExplainer(model, self.example_index, self.codec, self.editor, edit[np.array([0])])
        return explainer.build_explanation(sweep_index)

    def _edit_neighbourhoods(self, neighbourhoods: Array, mean: Array, target_points: Array) -> Array:
        """Edit each neighbourhood to its target, and combine it into one latent vector.

        `neighbourhoods` holds example indices, shape (windows, neighbours), and `mean` the latent means of
        its first column. The result has the shape of `mean`.
        """
        editor = self.editor
        if not editor.config.keep_residual:
            # Without residuals, all neighbours would be edited to the same latent vector.
            neighbourhoods = neighbourhoods[:, :1]
        neighbour_count = neighbourhoods.shape[1]
        edited_mean = np.empty(mean.shape)
        for rows, selection in editor.group_by_selection(mean, editor.points[neighbourhoods[:, 0]]):
            example_indices = neighbourhoods[rows].ravel()
            edited = editor.apply_mapping(
                selection.mapping,
                editor.latents[example_indices],
                editor.points[example_indices],
                target_points[rows].repeat(neighbour_count, axis=0),
            )
            summary_and_code = self.codec.split_latents(edited.reshape(len(rows), neighbour_count, -1))
            edited_mean[rows] = np.hstack(
                [
                    _rotate_first_neighbour(part, editor.config.original_correlation)
                    for part in summary_and_code
                ]
            )
        return edited_mean

    def _decode_edit(
        self,
        original_values: Array,
        original_latents: Array,
        edited_latents: Array,
        points: Array,
        target_points: Array,
    ) -> Array:
        """Decode `edited_latents`, the draws z' ~ N(μ', σ₀) of Section 4.3.

        With `keep_residual`, the reconstruction residual of `original_values` is added back, shifted by its
        own trend from `points` to `target_points`. `original_latents` must contain the same noise as
        `edited_latents`, so that the noise mostly cancels.
        """
        if not self.editor.config.keep_residual:
            return self.codec.decode(edited_latents)
        residual = self.codec.compute_residual(original_values, original_latents)
        residual_shift = np.zeros(residual.shape)
        basis = self.editor.trend.basis
        if basis is not None:
            feature_change = basis.compute_features(target_points) - basis.compute_features(points)
            residual_shift = (feature_change @ self.residual_coefficients).reshape(residual.shape)
        values = self.codec.decode_with_residual(edited_latents, residual + residual_shift)
        encoder = ChannelEncoder(self.example_index.schema)
        values = preserve_plateaus(values, original_values, residual_shift, encoder)
        return self.example_index.soft_clip_signals(values, original_values)

    def get_state(self) -> tuple[dict[str, Any], dict[str, Array]]:
        """Return the JSON config and the named arrays that `from_state` restores."""
        groups = {
            "examples": {"values": self.example_index.values, "start": self.example_index.start},
            "autoencoder": get_weights(self.autoencoder),
            "scaler": self.scaler.get_arrays(),
            "editor": self.editor.get_arrays(),
            "residual": {"coefficients": self.residual_coefficients},
        }
        return self.editor.config.model_dump(), flatten_array_groups(groups)

    @classmethod
    def from_state(cls, schema: Schema, config: dict[str, Any], arrays: dict[str, Array]) -> Self:
        """Restore a generator for `schema` from the `config` and `arrays` of `get_state`."""
        cts_config = CtsConfig.from_stored(config)
        groups = unflatten_array_groups(arrays)
        # Weight initialization must not advance the caller's random state.
        with use_torch_seed(0):
            autoencoder = _build_autoencoder(schema, cts_config)
        load_weights(autoencoder, groups["autoencoder"])
        return cls(
            ExampleIndex(schema, **groups["examples"]),
            autoencoder,
            SCALER_CLASSES[cts_config.scaling].from_arrays(ChannelEncoder(schema), groups["scaler"]),
            LatentEditor(cts_config, **groups["editor"]),
            groups["residual"]["coefficients"],
        )


def _rotate_first_neighbour(latents: Array, correlation: float) -> Array:
    """Rotate each first neighbour about its neighbourhood's mean m, toward a few other neighbours.

    The result is m + ρ (z₀ − m) + √(1 − ρ²) s u, where ρ is `correlation`, s² is the neighbourhood's total
    variance, and u is a unit vector orthogonal to z₀ − m. The angle is fixed, so that no window stays a
    near-duplicate by chance. `latents` has shape (windows, neighbours, latents); the result drops axis 1.
    """
    mean = latents.mean(axis=1)
    offsets = latents - mean[:, None]
    first = offsets[:, 0]
    direction = offsets[:, 1 : 1 + _ROTATION_NEIGHBOUR_COUNT].sum(axis=1)
    projection = (first * direction).sum(axis=1) / ((first**2).sum(axis=1) + 1e-12)
    direction -= first * projection[:, None]
    total_variance = (offsets**2).sum(axis=(1, 2)) / max(offsets.shape[1] - 1, 1)
    scale = np.sqrt((1 - correlation**2) * total_variance / ((direction**2).sum(axis=1) + 1e-12))
    return np.asarray(mean + correlation * first + scale[:, None] * direction)


def _build_autoencoder(schema: Schema, config: CtsConfig) -> TorchAutoencoder:
    channel_count = ChannelEncoder(schema).channel_count
    if config.scaling == "minmax":
        default_latent_size = _MINMAX_LATENT_SIZE
        widths = _MINMAX_CONV_WIDTHS
        reconstruction_weight = _MINMAX_RECONSTRUCTION_WEIGHT
    else:
        default_latent_size = int(np.clip(_LATENTS_PER_CHANNEL * channel_count, *_LATENT_SIZE_RANGE))
        widths = _CONV_WIDTHS
        reconstruction_weight = 1
    latent_size = config.latent_size or default_latent_size
    if config.vae == "timevqvae":
        return TimeVqVae(schema.window_length, channel_count, latent_size)
    period = _get_seasonal_period(schema)
    return TimeVae(schema.window_length, channel_count, latent_size, period, widths, reconstruction_weight)


def _get_seasonal_period(schema: Schema) -> int:
    """Return the number of steps per day if a daily cycle fits in a window, and else the window length."""
    if schema.clock.is_temporal:
        steps_per_day = NANOSECONDS_PER_DAY // schema.clock.step
        if 2 <= steps_per_day <= schema.window_length:
            return steps_per_day
    return schema.window_length
