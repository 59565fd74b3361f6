"""The time and memory of VDS and FDDS on all of Energy, and their error against the direct formula.

python -m benchmarks.metrics_speed
"""

import time
import tracemalloc
from itertools import combinations

import numpy as np

from benchmarks.harness import Record, print_table
from benchmarks.padts_sources import load_paper_source
from tailsmith.arrays import Array
from tailsmith.metrics import fdds, vds
from tailsmith.metrics.mmd import evaluate_kernel

# The direct formula is quadratic in the number of values, so it is evaluated on subsamples.
VDS_SUBSAMPLE_WINDOWS = 25
FDDS_SUBSAMPLE_WINDOWS = 150


def compute_direct_mmd(x: Array, y: Array) -> float:
    """Return MMD² = E k(x, x') + E k(y, y') − 2 E k(x, y) over all pairs of the samples `x` and `y`."""

    def compute_mean_kernel(left: Array, right: Array) -> float:
        return float(evaluate_kernel(left[:, None] - right).mean())

    return compute_mean_kernel(x, x) + compute_mean_kernel(y, y) - 2 * compute_mean_kernel(x, y)


def compute_direct_vds(real: Array, generated: Array) -> float:
    """Return the mean over channels of MMD² between the values of `real` and `generated`, min-max scaled."""
    minimum = real.min(axis=(0, 1))
    value_range = np.ptp(real, axis=(0, 1))
    scaled_real = (real - minimum) / value_range
    scaled_generated = (generated - minimum) / value_range
    distances = [
        compute_direct_mmd(scaled_real[..., channel].ravel(), scaled_generated[..., channel].ravel())
        for channel in range(real.shape[2])
    ]
    return float(np.mean(distances))


def compute_direct_fdds(real: Array, generated: Array) -> float:
    """Return the mean over channel pairs of MMD² between the correlations of `real` and `generated`."""

    def compute_correlation_matrices(windows: Array) -> Array:
        # Subtracting the first step makes a constant channel exactly 0, so its correlations are NaN.
        with np.errstate(invalid="ignore"):
            return np.nan_to_num([np.corrcoef((window - window[0]).T) for window in windows])

    real_matrices = compute_correlation_matrices(real)
    generated_matrices = compute_correlation_matrices(generated)
    distances = [
        compute_direct_mmd(real_matrices[:, row, column], generated_matrices[:, row, column])
        for row, column in combinations(range(real.shape[2]), 2)
    ]
    return float(np.mean(distances))


def measure_time_and_error(real: Array, generated: Array, rng: np.random.Generator) -> Record:
    """Return both scores of `generated` against `real`, their time, and their errors on draws of `rng`."""
    start_time = time.perf_counter()
    result = {"vds": vds(real, generated), "fdds": fdds(real, generated)}
    result["seconds_for_both"] = time.perf_counter() - start_time

    def draw_subsamples(window_count: int) -> tuple[Array, Array]:
        real_indices = rng.choice(len(real), window_count, replace=False)
        generated_indices = rng.choice(len(generated), window_count, replace=False)
        return real[real_indices], generated[generated_indices]

    subsamples = draw_subsamples(VDS_SUBSAMPLE_WINDOWS)
    result["vds_error"] = abs(vds(*subsamples) - compute_direct_vds(*subsamples))
    subsamples = draw_subsamples(FDDS_SUBSAMPLE_WINDOWS)
    result["fdds_error"] = abs(fdds(*subsamples) - compute_direct_fdds(*subsamples))
    return result


def measure_peak_memory(real: Array, generated: Array) -> Record:
    """Return the peak memory that both scores allocate for `real` and `generated`."""
    tracemalloc.start()
    vds(real, generated)
    fdds(real, generated)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return {"windows": len(real), "peak_mebibytes": peak_bytes / 2**20}


def main() -> None:
    """Print the tables of time and error, and of memory."""
    source = load_paper_source("energy")
    real = source.values.copy()
    rng = np.random.default_rng(0)
    channel_std = source.frame.to_numpy(np.float64).std(axis=0)
    noisy = real + 0.1 * channel_std * rng.standard_normal(real.shape)
    wrong_unit = noisy * np.r_[1000, np.ones(real.shape[2] - 1)]
    time_rows = {
        "with noise": measure_time_and_error(real, noisy, rng),
        "with noise, one channel × 1,000": measure_time_and_error(real, wrong_unit, rng),
    }
    print_table(f"Energy: {' × '.join(f'{size:,}' for size in real.shape)}", time_rows)
    half_count = len(real) // 2
    memory_rows = {
        "half": measure_peak_memory(real[:half_count], noisy[:half_count]),
        "all": measure_peak_memory(real, noisy),
    }
    print_table("Peak memory", memory_rows)


if __name__ == "__main__":
    main()
