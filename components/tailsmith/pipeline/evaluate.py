"""The evaluate step: every metric of `tailsmith.metrics`, for a version or for another tool's windows."""

import math
from collections.abc import Iterable

import numpy as np
import pandas as pd

from tailsmith.arrays import Array
from tailsmith.errors import InputError
from tailsmith.gate import Reference
from tailsmith.gate.evidence import find_support
from tailsmith.gate.inspection import inspect_frames
from tailsmith.gate.matching import match_real_windows
from tailsmith.gate.subsampling import subsample_indices
from tailsmith.metrics import Labelled, Measurement, Trial, evaluate
from tailsmith.pipeline.controls import iterate_flagged_rows
from tailsmith.pipeline.ingest import load_or_ingest_source, load_windows
from tailsmith.pipeline.job import Job
from tailsmith.pipeline.requests import recover_request, resolve_scenario
from tailsmith.pipeline.validate import read_external_frame
from tailsmith.store import Store, Version
from tailsmith.windows import Request, Windows

_MAX_TRIAL_WINDOWS = 4000  # of each real split, to bound the time that ROCKET and ECOD take
_QUANTILE_BIN_COUNT = 5  # the classes into which a numeric condition is divided for ROCKET


def evaluate_version(version: Version, *, include_slow: bool) -> list[Measurement]:
    """Return every metric for the data of `version`; those that train a model only if `include_slow`."""
    if not version.data_files:
        raise InputError(f"{version.url} holds no data; evaluate the file itself, with --contract")
    windows = load_windows(version.store.uri, version.manifest.source)
    request = recover_request(version, windows)
    return _compute_metrics(windows, request, version.iterate_frames(), include_slow)


def evaluate_external_data(job: Job, data: str, *, include_slow: bool) -> list[Measurement]:
    """Return every metric for the windows at `data`; those that train a model only if `include_slow`.

    `job` gives the contract, and at most one scenario that the windows were generated for.
    """
    contract = job.read_contract()
    scenarios = job.read_scenarios()
    frame = read_external_frame(data)
    _, windows = load_or_ingest_source(Store(job.store), contract)
    request = resolve_scenario(scenarios[0], windows) if scenarios else Request(windows.schema, 1)
    return _compute_metrics(windows, request, [frame], include_slow)


def _compute_metrics(
    windows: Windows, request: Request, frames: Iterable[pd.DataFrame], include_slow: bool
) -> list[Measurement]:
    """Compare the signals in `frames` with those of real `windows` that have matching conditions.

    Controls are left out.
    """
    if request.controls:
        frames = iterate_flagged_rows(frames, is_control=False)
    schema = windows.schema
    reference = Reference(windows)
    real = reference.real
    inspection = inspect_frames(frames, request, is_external=True)
    generated_values = inspection.sample_values
    if not len(generated_values):
        raise InputError(f"the data has no complete window: {inspection.describe_violations()}")

    generated_conditions = schema.compute_conditions(generated_values)
    meets_request = find_support(reference, request, inspection.achieved_conditions).meets_request
    match = match_real_windows(reference, request.constrained_conditions, generated_conditions, meets_request)
    # Poisson sampling uses each real window at most once, so that classifiers cannot learn duplicates.
    inclusion_probability = np.minimum(match.weights * match.effective_size, 1)
    is_included = np.random.default_rng(0).random(len(inclusion_probability)) < inclusion_probability
    matched_values = real.values[match.indices[is_included]]

    class_trial = None
    anomaly_trial = None
    if request.constrained_conditions and reference.response_channels:
        is_matched = np.isin(np.arange(len(real)), match.indices[match.weights > 0])
        # ROCKET predicts the first constrained condition.
        real_labels, generated_labels = _compute_class_labels(
            real, generated_conditions, request.constrained_conditions[0]
        )
        class_trial = _build_trial(reference, real_labels, generated_values, generated_labels, is_matched)
        # ECOD should flag the matched real windows as anomalies, and every generated window too.
        anomaly_trial = _build_trial(
            reference,
            real_labels=is_matched,
            generated_values=generated_values,
            generated_labels=np.ones(len(generated_values), dtype=bool),
            is_validation_candidate=np.ones(len(real), dtype=bool),
        )

    signals = schema.signal_channels
    lower_bounds, upper_bounds = reference.bounds
    stride = schema.contract.stride or schema.window_length
    return evaluate(
        matched_values[:, :, signals],
        generated_values[:, :, signals],
        bounds=(lower_bounds[signals], upper_bounds[signals]),
        slow=include_slow,
        overlap=math.ceil(schema.window_length / stride) - 1,
        resolution=np.array([schema.channels[index].resolution or 0 for index in signals]),
        classes=class_trial,
        extremes=anomaly_trial,
    )


def _compute_class_labels(
    real: Windows, generated_conditions: Array, condition_index: int
) -> tuple[Array, Array]:
    """Return the class of each real and each generated window: a condition's level, or its quantile bin."""
    real_values = real.conditions[:, condition_index]
    generated_values = generated_conditions[:, condition_index]
    if real.schema.get_levels(condition_index):
        return real_values, generated_values
    quantiles = np.arange(1, _QUANTILE_BIN_COUNT) / _QUANTILE_BIN_COUNT
    bin_edges = np.unique(np.quantile(real_values, quantiles))
    return np.searchsorted(bin_edges, real_values), np.searchsorted(bin_edges, generated_values)


def _build_trial(
    reference: Reference,
    real_labels: Array,
    generated_values: Array,
    generated_labels: Array,
    is_validation_candidate: Array,
) -> Trial | None:
    """Return the labelled training, validation and generated sets, with only the response channels.

    The validation set is the held-out windows among `is_validation_candidate`. Returns None if it is empty.
    """
    real = reference.real
    channels = reference.response_channels
    is_validation = is_validation_candidate & real.held_out
    if not is_validation.any():
        return None

    def select_real(mask: Array) -> Labelled:
        indices = subsample_indices(np.flatnonzero(mask), _MAX_TRIAL_WINDOWS)
        return Labelled(real.values[indices][:, :, channels], real_labels[indices])

    generated = Labelled(generated_values[:, :, channels], generated_labels)
    return Trial(select_real(~real.held_out), select_real(is_validation), generated)
