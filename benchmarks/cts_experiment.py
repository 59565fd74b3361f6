"""The experiment behind `cts_tables`: edits into a band of temperature that is held out from training."""

from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
import pandas as pd
import pyarrow as pa

from benchmarks.harness import DATA_DIRECTORY, RUNS_DIRECTORY, Record, load_shipped_contract
from benchmarks.models import generate_for_conditions, read_model, write_model
from tailsmith import metrics
from tailsmith.arrays import Array
from tailsmith.contracts import Contract
from tailsmith.gate.subsampling import subsample_indices
from tailsmith.generators.cts.config import CtsConfig
from tailsmith.generators.cts.editor import LatentEditor
from tailsmith.generators.cts.generator import CtsGenerator
from tailsmith.generators.interface import WindowContext
from tailsmith.generators.model import Model
from tailsmith.generators.sampling.postprocess import enforce_constraints
from tailsmith.generators.settings import Settings
from tailsmith.ingest import ingest_table
from tailsmith.metrics import Labelled, Trial
from tailsmith.metrics.inputs import compute_channel_bounds, scale_to_unit_range
from tailsmith.metrics.learned import compute_frechet_distance
from tailsmith.metrics.ts2vec import Ts2VecEncoder, fit_encoder
from tailsmith.windows import Windows

EDIT_COUNT = 800
MAX_CLASSIFIER_TRAINING_WINDOWS = 1500
HOLDOUT_FRACTION = 0.3
TS2VEC_UPDATE_COUNT = 200
PAPER_LATENT_SIZES = {"shenzhen": 8, "boiler": 32}
DEFAULT_PAPER_LATENT_SIZE = 16

# For each split: the temperature quantiles that separate the classes, and the class that is held out.
CLASS_QUANTILES = {"interpolation": [0.2, 0.4, 0.6, 0.8], "extrapolation": [0.9]}
BAND_CLASS = {"interpolation": 2, "extrapolation": 1}


@cache
def load_source_windows(source_name: str) -> Windows:
    """Return the non-overlapping windows of `source_name`, with temperature as the first condition."""
    frame = pd.read_parquet(DATA_DIRECTORY / f"{source_name}.parquet")
    if source_name in ("boiler", "beijing"):
        contract = load_shipped_contract(source_name).model_dump(exclude_defaults=True)
    else:
        contract = {
            "name": source_name,
            "source": "",
            "time": "timestamp",
            "window": 24,
            "stride": 4,
            "signals": [column for column in frame if column.endswith("_Concentration")],
            "conditions": ["temperature", "humidity", "pressure", "wind_speed"],
        }
    if source_name == "boiler":
        del contract["signals"]["outdoor temperature"]
        contract["conditions"] = {"outdoor temperature": {}} | contract["conditions"]
    contract["holdout"] = HOLDOUT_FRACTION
    windows = ingest_table(pa.Table.from_pandas(frame), Contract.from_dict(contract))
    return windows[~windows.is_overlapping]


@dataclass(frozen=True)
class Experiment:
    """Trains on the windows outside a temperature band, and generates for the conditions of unseen ones.

    Each edit moves a random training window of the same entity to all the conditions of a target window.
    In all methods, `values` has the shape (`EDIT_COUNT`, steps, channels), with one window for each target.

    Attributes:
        source_name: The source.
        split: "interpolation" holds out the middle fifth of temperatures, and "extrapolation" the top tenth.
        seed: The seed of training, and of the choice of originals.
    """

    source_name: str
    split: str
    seed: int = 0

    @property
    def windows(self) -> Windows:
        """All real windows."""
        return load_source_windows(self.source_name)

    @cached_property
    def temperature_classes(self) -> Array:
        """The class of each real window."""
        temperatures = self.windows.conditions[:, 0]
        return np.searchsorted(np.quantile(temperatures, CLASS_QUANTILES[self.split]), temperatures)

    @cached_property
    def is_in_band(self) -> Array:
        """Whether each real window is in the held-out band."""
        return np.asarray(self.temperature_classes == BAND_CLASS[self.split])

    @cached_property
    def training_windows(self) -> Windows:
        """The windows that generators are trained on."""
        return self.windows[~self.windows.held_out & ~self.is_in_band]

    @cached_property
    def target_indices(self) -> Array:
        """The indices of the real windows whose conditions are requested, repeated if there are too few."""
        is_candidate = self.windows.held_out if self.split == "interpolation" else self.is_in_band
        return np.resize(subsample_indices(np.flatnonzero(is_candidate), EDIT_COUNT), EDIT_COUNT)

    @cached_property
    def original_values(self) -> Array:
        """For each target, a random training window of the same entity."""
        rng = np.random.default_rng(self.seed)
        is_entity = [condition.is_entity for condition in self.windows.schema.conditions]
        target_entities = self.windows.conditions[self.target_indices][:, is_entity]
        training_entities = self.training_windows.conditions[:, is_entity]
        indices = [
            rng.choice(np.flatnonzero((training_entities == entity).all(axis=1)))
            for entity in target_entities
        ]
        return self.training_windows.values[indices]

    def load_or_train_model(self, generator_name: str, options: dict[str, str]) -> Model:
        """Return the model of `generator_name` with `options`, which is cached beside the results."""
        settings = Settings(generator_name, seed=self.seed, options=options)
        model_key = settings.compute_model_key(self.training_windows.digest)
        directory = RUNS_DIRECTORY / "cts_tables" / "models" / model_key
        if not directory.exists():
            write_model(Model.fit(self.training_windows, settings), directory)
        return read_model(directory)

    def generate_edits(self, recipe: str, options: Record) -> Array:
        """Return the originals, edited by `cts` with `recipe` and `options`.

        Only the editor is fitted again, so variants of selection and mapping share an autoencoder.
        """
        training_options = {"recipe": recipe, "vae": options.get("vae", "timevae")}
        if recipe == "paper" and "vae" not in options:
            latent_size = PAPER_LATENT_SIZES.get(self.source_name, DEFAULT_PAPER_LATENT_SIZE)
            training_options["latent"] = str(latent_size)
        generator = self.load_or_train_model("cts", training_options).generator
        assert isinstance(generator, CtsGenerator)
        config = CtsConfig.from_mapping(training_options | options)
        trained_editor = generator.editor
        editor = LatentEditor.fit(
            trained_editor.points, trained_editor.level_counts, trained_editor.latents, config
        )
        context = WindowContext(self.windows.conditions, self.windows.start)[self.target_indices]
        rng = np.random.default_rng(0)
        values = replace(generator, editor=editor).edit(self.original_values, context, rng)
        enforce_constraints(values, context.conditions, [], self.windows.schema)
        return values

    def generate_by_rows(self, generator_name: str) -> Array:
        """Return new windows from `generator_name` for the targets' conditions, as `rows` requests them."""
        # These options select the model that the default recipe's edits use.
        options = {"recipe": "default", "vae": "timevae"} if generator_name == "cts" else {}
        model = self.load_or_train_model(generator_name, options)
        return generate_for_conditions(model, self.windows.conditions[self.target_indices])

    def compute_scores(self, values: Array) -> dict[str, float]:
        """Return all scores of `values`. Fidelity and coherence are against the originals, as published."""
        originals = self._select_signals(self.original_values)
        generated = self._select_signals(values)
        bounds = compute_channel_bounds(self._select_signals(self.windows.values))
        return {
            "ED": metrics.ed(originals, generated, bounds=bounds),
            "DTW": metrics.dtw(originals, generated, bounds=bounds),
            "C-FID": compute_frechet_distance(self._original_embeddings, self._embed_windows(values)),
            "ACD": metrics.acd(originals, generated),
        } | self.compute_controllability(values)

    def compute_controllability(self, values: Array) -> dict[str, float]:
        """Return how well a model of real windows recovers the requested temperature class from `values`."""
        is_target_in_band = self.is_in_band[self.target_indices]
        if self.split == "extrapolation":
            is_validation = self.windows.held_out | self.is_in_band
            ecod = metrics.ecod_scores(self._build_trial(values, is_target_in_band, is_validation))
            return {"ACC": ecod["accuracy"].generated, "AUC": ecod["auc"].generated}

        # The classifier is trained with the band; the generator is not.
        rocket = metrics.rocket_scores(self._build_trial(values, np.arange(len(values)), self.target_indices))
        band_trial = self._build_trial(values, is_target_in_band, self.target_indices[is_target_in_band])
        band_accuracy = metrics.rocket_scores(band_trial)["accuracy"]
        return {
            "ACC": rocket["accuracy"].generated,
            "W-F1": rocket["weighted_f1"].generated,
            "ratio": rocket["accuracy"].generated / rocket["accuracy"].validation,
            "band ACC": band_accuracy.generated,
            "band ratio": band_accuracy.generated / band_accuracy.validation,
        }

    def _build_trial(self, values: Array, generated_selection: Array, validation_selection: Array) -> Trial:
        """Return a trial of `values[generated_selection]` against the real `validation_selection`."""
        real = self._select_signals(self.windows.values)
        classes = self.temperature_classes
        training_indices = subsample_indices(
            np.flatnonzero(~self.windows.held_out), MAX_CLASSIFIER_TRAINING_WINDOWS
        )
        return Trial(
            train=Labelled(real[training_indices], classes[training_indices]),
            validation=Labelled(real[validation_selection], classes[validation_selection]),
            generated=Labelled(
                self._select_signals(values)[generated_selection],
                classes[self.target_indices][generated_selection],
            ),
        )

    def _select_signals(self, values: Array) -> Array:
        return values[:, :, self.windows.schema.signal_channels]

    def _scale_signals(self, values: Array) -> Array:
        """Return the signals of `values`, scaled by the training windows' range, as the encoder's input."""
        bounds = compute_channel_bounds(self._select_signals(self.training_windows.values))
        return scale_to_unit_range(self._select_signals(values), bounds).astype(np.float32)

    def _embed_windows(self, values: Array) -> Array:
        return self._encoder.embed(self._scale_signals(values))

    @cached_property
    def _encoder(self) -> Ts2VecEncoder:
        """The TS2Vec encoder for C-FID."""
        scaled_signals = self._scale_signals(self.training_windows.values)
        return fit_encoder(scaled_signals, TS2VEC_UPDATE_COUNT, np.random.default_rng(0))

    @cached_property
    def _original_embeddings(self) -> Array:
        return self._embed_windows(self.original_values)
