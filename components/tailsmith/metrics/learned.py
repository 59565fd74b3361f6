"""Metrics that train a network: the discriminative and predictive scores, and C-FID. Lower is better.

`real` and `generated` have shape (windows, steps, channels). Each function imports its network when called,
which keeps torch out of `import tailsmith.metrics`.
"""

import numpy as np

from tailsmith.arrays import Array
from tailsmith.errors import InputError
from tailsmith.metrics.inputs import UndefinedMetric, scale_pair
from tailsmith.metrics.splits import split_balanced_sets

_TRAINING_FRACTION = 0.8
_MAX_SCALED_VALUE = 1e15  # The square of a much larger value overflows float32.


def discriminative_score(
    real: Array, generated: Array, *, updates: int = 2000, runs: int = 5, seed: int = 0
) -> float:
    """Return |accuracy − 0.5| of a GRU that separates `real` from `generated` (Yoon et al. 2019).

    It is the mean of `runs` runs, each with a new 80/20 split and `updates` Adam steps, all drawn from
    `seed`.
    """
    if runs < 1:
        raise InputError(f"must be at least 1, not {runs}", "runs")
    real, generated = _prepare_network_inputs(real, generated, min_windows=10)
    from tailsmith.metrics.gru import measure_classifier_accuracy

    rng = np.random.default_rng(seed)
    scores = []
    for _ in range(runs):
        training, test = split_balanced_sets(real, generated, _TRAINING_FRACTION, rng)
        scores.append(abs(measure_classifier_accuracy(training, test, updates, rng) - 0.5))
    return float(np.mean(scores))


def predictive_score(real: Array, generated: Array, *, updates: int = 5000, seed: int = 0) -> float:
    """Return the mean absolute error on `real` of a GRU trained on `generated` (Yoon et al. 2019).

    The GRU predicts the min-max scaled last channel one step ahead from the other channels. It is trained for
    `updates` Adam steps from `seed`.
    """
    real, generated = _prepare_network_inputs(real, generated, min_steps=2)
    if real.shape[2] < 2:
        raise UndefinedMetric("needs at least 2 channels: it predicts the last from the others")
    from tailsmith.metrics.gru import measure_forecast_error

    return measure_forecast_error(generated, real, updates, np.random.default_rng(seed))


def c_fid(real: Array, generated: Array, *, updates: int = 200, seed: int = 0) -> float:
    """Return the Context-FID: `compute_frechet_distance` between embeddings of `real` and `generated`.

    The embeddings are from a TS2Vec-style encoder, trained on `real` for `updates` Adam steps from `seed`.
    """
    real, generated = _prepare_network_inputs(real, generated, min_windows=2, min_steps=2)
    from tailsmith.metrics.ts2vec import fit_encoder

    encoder = fit_encoder(real, updates, np.random.default_rng(seed))
    return compute_frechet_distance(encoder.embed(real), encoder.embed(generated))


def compute_frechet_distance(x: Array, y: Array) -> float:
    """Return ‖μx − μy‖² + tr(Σx + Σy − 2 (Σx Σy)^½) for samples `x` and `y` of shape (rows, features)."""
    # With Σ = RᵀR, the trace of the square root is the nuclear norm of Rx Ryᵀ. Unlike a matrix square root,
    # this is stable when there are fewer rows than features.
    x_factor = _compute_covariance_factor(x)
    y_factor = _compute_covariance_factor(y)
    covariance_term = (
        np.sum(x_factor**2) + np.sum(y_factor**2) - 2 * np.linalg.norm(x_factor @ y_factor.T, "nuc")
    )
    mean_term = np.sum((x.mean(axis=0) - y.mean(axis=0)) ** 2)
    return max(float(mean_term + covariance_term), 0.0)


def _compute_covariance_factor(sample: Array) -> Array:
    """Return the triangular R for which RᵀR is the covariance of `sample`."""
    return np.linalg.qr((sample - sample.mean(axis=0)) / np.sqrt(len(sample) - 1)).R


def _prepare_network_inputs(
    real: Array, generated: Array, *, min_windows: int = 1, min_steps: int = 1
) -> tuple[Array, Array]:
    """Return both sets validated, min-max scaled and as float32."""
    real, generated = scale_pair(real, generated, min_windows=min_windows, min_steps=min_steps)
    if np.abs(generated).max() > _MAX_SCALED_VALUE:
        raise UndefinedMetric("the generated values are too far outside the real range for a float32 network")
    return real.astype(np.float32), generated.astype(np.float32)
