"""A trained generator with everything else that serving a request needs, and its stored format."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property

import numpy as np
from safetensors import numpy as safetensors

from tailsmith.arrays import Array
from tailsmith.errors import InputError, StoreError
from tailsmith.generators.calibration.calibrator import Calibration, Calibrator
from tailsmith.generators.calibration.examples import Examples
from tailsmith.generators.interface import (
    Generator,
    SupportsEdit,
    WindowContext,
    flatten_array_groups,
)
from tailsmith.generators.migration import migrate_format_1
from tailsmith.generators.registry import Capability, get_generator_spec, list_generator_names
from tailsmith.generators.sampling.batches import ALL_BATCHES, Shard, compute_batch_starts
from tailsmith.generators.sampling.conditions import ConditionSampler
from tailsmith.generators.sampling.dates import shift_starts_after
from tailsmith.generators.sampling.derived import (
    DerivedChannel,
    find_derived_channels,
    get_derived_arrays,
    load_derived_channels,
)
from tailsmith.generators.sampling.postprocess import enforce_constraints
from tailsmith.generators.sampling.series import SeriesSampler
from tailsmith.generators.sampling.transitions import ConditionTransitionModel
from tailsmith.generators.sampling.windows import WindowSampler
from tailsmith.generators.settings import Settings
from tailsmith.windows import Request, Schema, Windows
from tailsmith.windows.edit import Edit
from tailsmith.windows.tables import WindowBatch

FORMAT_VERSION = 2
# Prefixed, because generators name their own arrays freely.
_EXAMPLES_GROUP = "tailsmith_examples"
_DERIVED_GROUP = "tailsmith_derived"


@dataclass(frozen=True, eq=False)
class Model:
    """A generator, with the condition sampling and postprocessing that are the same for every generator.

    Attributes:
        schema: The schema of the training windows.
        settings: What the model was trained with.
        generator: Samples windows for given conditions.
        condition_sampler: Samples the conditions of independent windows.
        training_range: The minimum and maximum of each channel in training, shape (2, channels).
        transition_model: Samples the conditions along a series; None if too few windows were consecutive.
        examples: The training windows that requests are calibrated to; None for an uncalibrated generator.
        derived_channels: The channels that are computed from others; none for an uncalibrated generator.
    """

    schema: Schema
    settings: Settings
    generator: Generator
    condition_sampler: ConditionSampler
    training_range: Array
    transition_model: ConditionTransitionModel | None
    examples: Examples | None = None
    derived_channels: Sequence[DerivedChannel] = ()

    @classmethod
    def fit(cls, windows: Windows, settings: Settings) -> "Model":
        """Return a model trained with `settings` on `windows`. No part of it sees the held-out ones."""
        training = windows.training
        spec = get_generator_spec(settings.generator)
        generator = spec.load_class().fit(training, settings)
        rng = np.random.default_rng(settings.seed)
        real_context = WindowContext(training.conditions, training.start)[training.population_indices]
        condition_sampler = ConditionSampler(windows.schema, real_context)
        return cls(
            schema=windows.schema,
            settings=settings,
            generator=generator,
            condition_sampler=condition_sampler,
            training_range=np.array([training.values.min(axis=(0, 1)), training.values.max(axis=(0, 1))]),
            transition_model=ConditionTransitionModel.fit(condition_sampler, training),
            examples=Examples.from_windows(training, rng) if spec.is_calibrated else None,
            derived_channels=find_derived_channels(training, rng) if spec.is_calibrated else (),
        )

    def with_sampling_options(self, options: dict[str, str]) -> "Model":
        """Return a model with the same weights, whose generator's config is overridden by `options`."""
        config, arrays = self.generator.get_state()
        settings = replace(self.settings, options=self.settings.options | options)
        generator = self.generator.from_state(self.schema, config | options, arrays)
        return replace(self, settings=settings, generator=generator)

    def generate(
        self, request: Request, after: int | None = None, shard: Shard = ALL_BATCHES
    ) -> Iterator[WindowBatch]:
        """Yield the windows, edits or series of `request` in batches.

        Args:
            request: What to generate.
            after: Results start after this time on the schema's clock, and after the end of the training
                source. Series with a requested start keep it.
            shard: The batches to generate. Each has its own seed, so shards are independent.
        """
        batch_starts = compute_batch_starts(request)
        last_time = max(after or self.schema.clock.last, self.schema.clock.last)
        has_requested_start = request.series is not None and request.series.start is not None
        for first_id in batch_starts[shard.number :: shard.shard_count]:
            ids = np.arange(first_id, min(first_id + batch_starts.step, request.sample_count))
            batch = self._generate_batch(request, ids, np.random.default_rng([request.seed, first_id]))
            if not has_requested_start:
                batch = replace(batch, start=shift_starts_after(batch.start, self.schema, last_time))
            yield batch

    def calibrate(self, request: Request) -> Calibration | None:
        """Return the corrections of the windows of `request`, or None. Edits get none."""
        if self._calibrator is None or request.edit:
            return None
        return self._calibrator.calibrate(replace(request, schema=self.schema))

    @cached_property
    def _calibrator(self) -> Calibrator | None:
        if self.examples is None:
            return None
        return Calibrator(self.examples, self.condition_sampler, self._sample_pilot, self.settings)

    def _sample_pilot(
        self, context: WindowContext, constrained: list[int], rng: np.random.Generator
    ) -> Array:
        """Return an uncalibrated window for each row of `context`, whose `constrained` conditions hold."""
        values = self.generator.sample(context, rng)
        enforce_constraints(values, context.conditions, constrained, self.schema)
        return values

    def compute_edit_targets(self, edit: Edit) -> Array:
        """Return every condition after `edit`, shape (windows, conditions).

        A condition that the edit neither changes nor preserves follows its column: shifting the mean
        temperature also shifts the maximum.
        """
        constrained = sorted([*edit.changed_conditions, *edit.preserved_conditions])
        adjusted = edit.original_values.copy()
        enforce_constraints(adjusted, edit.target_conditions, constrained, self.schema)
        is_constrained = np.isin(np.arange(edit.target_conditions.shape[1]), constrained)
        return np.where(is_constrained, edit.target_conditions, self.schema.compute_conditions(adjusted))

    def _generate_batch(self, request: Request, ids: Array, rng: np.random.Generator) -> WindowBatch:
        """Return the series, edits or independent windows `ids` of `request`."""
        calibration = self.calibrate(request)
        sampler = WindowSampler(
            self.generator,
            self.schema,
            self.training_range,
            request,
            rng,
            None if request.series else calibration,
            self.derived_channels,
        )
        if request.series is not None:
            return SeriesSampler(
                request.series, sampler, self.condition_sampler, self.transition_model, calibration
            ).sample(ids)
        if request.edit is not None:
            return self._generate_edits(request.edit[ids], ids, sampler)
        context = self.condition_sampler.sample(request, ids, rng)
        return WindowBatch(ids, sampler.sample_independent(ids, context), context.start, context.conditions)

    def _generate_edits(self, edit: Edit, ids: Array, sampler: WindowSampler) -> WindowBatch:
        """Return the edited windows `ids`, whose originals and targets are in `edit`."""
        generator = self.generator
        if not isinstance(generator, SupportsEdit):
            alternatives = " or ".join(list_generator_names(Capability.EDIT))
            raise InputError(
                f"the generator {self.settings.generator} cannot edit windows; use {alternatives}"
            )
        context = WindowContext(self.compute_edit_targets(edit), edit.start)
        values = sampler.sample_until_valid(
            ids, context, lambda rows: generator.edit(edit.original_values[rows], context[rows], sampler.rng)
        )
        return WindowBatch(ids, values, context.start, context.conditions)

    def to_files(self) -> dict[str, bytes]:
        """Return the model's JSON and safetensors files, by name."""
        config, generator_arrays = self.generator.get_state()
        groups = {
            "condition_sampler": vars(self.condition_sampler.real),
            "transition_model": self.transition_model.get_arrays() if self.transition_model else {},
            _EXAMPLES_GROUP: vars(self.examples) if self.examples else {},
            _DERIVED_GROUP: get_derived_arrays(self.derived_channels),
        }
        arrays = generator_arrays | flatten_array_groups(groups) | {"training_range": self.training_range}
        metadata = {"format": FORMAT_VERSION, "settings": asdict(self.settings), "config": config}
        return {
            "model.json": json.dumps(metadata, indent=1).encode(),
            "schema.json": self.schema.model_dump_json(indent=1).encode(),
            "model.safetensors": safetensors.save(
                {name: np.ascontiguousarray(array) for name, array in arrays.items()}
            ),
        }

    @classmethod
    def from_files(cls, files: dict[str, bytes]) -> "Model":
        """Return the model that `to_files` stored as `files`, in the current format or an earlier one.

        Raises:
            StoreError: The format is newer than this release, or the model's generator is not installed.
        """
        metadata = json.loads(files["model.json"])
        if metadata["format"] > FORMAT_VERSION:
            raise StoreError(f"the model has format {metadata['format']}; upgrade Tailsmith to read it")
        settings = Settings(**metadata["settings"])
        if settings.generator not in list_generator_names():
            raise StoreError(
                f"the model was trained with the generator {settings.generator!r}, which is not installed; "
                "install the package that provides it"
            )
        schema = Schema.model_validate_json(files["schema.json"])
        config = metadata["config"]
        arrays = safetensors.load(files["model.safetensors"])
        if metadata["format"] == 1:
            config, arrays = migrate_format_1(settings.generator, config, arrays)

        training_range = arrays.pop("training_range")
        condition_sampler = ConditionSampler(
            schema, WindowContext(**_pop_array_group(arrays, "condition_sampler"))
        )
        transition_arrays = _pop_array_group(arrays, "transition_model")
        transition_model = (
            ConditionTransitionModel(condition_sampler, **transition_arrays) if transition_arrays else None
        )
        derived_channels = load_derived_channels(_pop_array_group(arrays, _DERIVED_GROUP))
        example_arrays = _pop_array_group(arrays, _EXAMPLES_GROUP)
        examples = Examples(**example_arrays) if example_arrays else None
        generator = get_generator_spec(settings.generator).load_class().from_state(schema, config, arrays)
        return cls(
            schema,
            settings,
            generator,
            condition_sampler,
            training_range,
            transition_model,
            examples,
            derived_channels,
        )


def _pop_array_group(arrays: dict[str, Array], group: str) -> dict[str, Array]:
    """Remove the arrays with the keys "`group`.name" from `arrays`, and return them by name."""
    prefix = f"{group}."
    return {key.removeprefix(prefix): arrays.pop(key) for key in list(arrays) if key.startswith(prefix)}
