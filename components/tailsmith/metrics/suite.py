"""Computes every metric in one call, with a reason in place of each one that is undefined for the data."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cache

import numpy as np

from tailsmith.arrays import Array
from tailsmith.errors import InputError
from tailsmith.metrics.controllability import Scores, Trial, ecod_scores, rocket_scores
from tailsmith.metrics.detection import detection_score
from tailsmith.metrics.distances import dtw, ed, nearest_real, novelty
from tailsmith.metrics.inputs import Bounds, UndefinedMetric, compute_channel_bounds
from tailsmith.metrics.learned import c_fid, discriminative_score, predictive_score
from tailsmith.metrics.population import fdds, vds
from tailsmith.metrics.statistics import acd, kd, mdd, sd

SLOW_MEASURES = ("discriminative", "predictive", "c_fid", "detection")
MEASURES = (
    *("vds", "vds_subsampled", "fdds", "fdds_lag_1", "fdds_mutual_information"),
    *("mdd", "acd", "sd", "kd", "ed", "dtw", "novelty"),
    *SLOW_MEASURES,
    *("rocket_accuracy", "rocket_weighted_f1", "ecod_accuracy", "ecod_auc"),
)
_PADTS_SUBSAMPLE_SIZE = 10_000


@dataclass(frozen=True)
class Measurement:
    """The result of one metric.

    Attributes:
        name: One of `MEASURES`.
        value: None if the metric is undefined for the data.
        validation: The same metric on held-out real windows, for ROCKET and ECOD.
        note: Why there is no value, or how to read it.
    """

    name: str
    value: float | None
    validation: float | None = None
    note: str = ""


def evaluate(
    real: Array,
    generated: Array,
    *,
    bounds: Bounds | None = None,
    only: Collection[str] | None = None,
    slow: bool = True,
    paired: bool = False,
    overlap: int = 0,
    resolution: Array | float | None = None,
    classes: Trial | None = None,
    extremes: Trial | None = None,
    seed: int = 0,
) -> list[Measurement]:
    """Return one `Measurement` for each selected metric, in the order of `MEASURES`.

    Args:
        real: Shape (windows, steps, channels).
        generated: Shape (windows, steps, channels).
        bounds: Passed to `vds`.
        only: The names of the metrics to compute; by default all.
        slow: Whether the default includes `SLOW_MEASURES`, which train a model.
        paired: Whether `generated[i]` was made to match `real[i]`. If not, ED and DTW use the nearest real
            window.
        overlap: Passed to `novelty`.
        resolution: Passed to `detection_score`.
        classes: The data for `rocket_scores`.
        extremes: The data for `ecod_scores`.
        seed: The seed of every metric that takes one.
    """
    if only is None:
        only = [name for name in MEASURES if slow or name not in SLOW_MEASURES]
    if unknown_names := set(only) - set(MEASURES):
        raise InputError(f"unknown metric {min(unknown_names)!r}; choose from {', '.join(MEASURES)}", "only")
    real = np.asarray(real)
    generated = np.asarray(generated)

    @cache
    def find_nearest_windows() -> Array:
        return real[nearest_real(real, generated)]

    def compute_distance(distance_function: Callable[..., float]) -> float:
        if paired:
            return distance_function(real, generated)
        return distance_function(find_nearest_windows(), generated, bounds=compute_channel_bounds(real))

    @cache
    def compute_rocket_scores() -> dict[str, Scores]:
        if classes is None:
            raise UndefinedMetric("needs windows labelled with classes")
        return rocket_scores(classes, seed=seed)

    @cache
    def compute_ecod_scores() -> dict[str, Scores]:
        if extremes is None:
            raise UndefinedMetric("needs windows labelled as normal or extreme")
        return ecod_scores(extremes)

    metric_functions: dict[str, Callable[[], float | Scores]] = {
        "vds": lambda: vds(real, generated, bounds=bounds),
        "vds_subsampled": lambda: vds(
            real, generated, bounds=bounds, subsample=_PADTS_SUBSAMPLE_SIZE, seed=seed
        ),
        "fdds": lambda: fdds(real, generated),
        "fdds_lag_1": lambda: fdds(real, generated, lag=1),
        "fdds_mutual_information": lambda: fdds(real, generated, dependency="mutual_information"),
        "mdd": lambda: mdd(real, generated),
        "acd": lambda: acd(real, generated),
        "sd": lambda: sd(real, generated),
        "kd": lambda: kd(real, generated),
        "ed": lambda: compute_distance(ed),
        "dtw": lambda: compute_distance(dtw),
        "novelty": lambda: novelty(real, generated, overlap=overlap, seed=seed),
        "discriminative": lambda: discriminative_score(real, generated, seed=seed),
        "predictive": lambda: predictive_score(real, generated, seed=seed),
        "c_fid": lambda: c_fid(real, generated, seed=seed),
        "detection": lambda: detection_score(real, generated, resolution=resolution, seed=seed),
        "rocket_accuracy": lambda: compute_rocket_scores()["accuracy"],
        "rocket_weighted_f1": lambda: compute_rocket_scores()["weighted_f1"],
        "ecod_accuracy": lambda: compute_ecod_scores()["accuracy"],
        "ecod_auc": lambda: compute_ecod_scores()["auc"],
    }
    notes = {
        "vds_subsampled": f"up to {_PADTS_SUBSAMPLE_SIZE:,} values per channel",
        "novelty": "0 for copies, about 1 for new windows",
    }
    if not paired:
        notes["ed"] = notes["dtw"] = "each generated window is paired with its nearest real one"
    return [
        _run_metric(name, metric_functions[name], notes.get(name, "")) for name in MEASURES if name in only
    ]


def _run_metric(name: str, compute: Callable[[], float | Scores], note: str) -> Measurement:
    """Call `compute`, and turn an undefined or non-finite result into a `Measurement` with no value."""
    try:
        result = compute()
    except UndefinedMetric as error:
        return Measurement(name, None, note=str(error))
    if isinstance(result, Scores):
        return Measurement(name, result.generated, result.validation, note)
    if not np.isfinite(result):
        return Measurement(name, None, note="the computation overflowed")
    return Measurement(name, result, note=note)
