"""The calibrated maximum mean discrepancy (MMD) that the `vds` and `fdds` checks share."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from tailsmith.arrays import Array
from tailsmith.gate.calibration import EXPECTED_ROW, Comparison
from tailsmith.gate.config import MMD
from tailsmith.gate.features import WindowFeatures
from tailsmith.gate.findings import select_findings
from tailsmith.metrics.mmd import compute_linear_bins, evaluate_kernel
from tailsmith.verdict import CheckPart, Finding

# A finding gives the one of these that differs most.
_QUANTILE_BY_NAME = {"median": 0.5, "10th percentile": 0.1, "90th percentile": 0.9}


class MmdVariables(NamedTuple):
    """The variables whose distributions are compared: channels, or the correlations of channel pairs.

    Attributes:
        extract_samples: Returns their samples, shape (windows, samples, variables).
        sample_range: The lowest and the highest grid point.
        tolerances: For each variable, a shift of its samples that never fails.
        columns: The column, or the pair of columns, of each variable.
        label: What a variable is, with {} for its columns.
        sample_name: What a sample is, in the plural.
        unscale: Converts samples of the variable with the given index to the units that users know.
    """

    extract_samples: Callable[[WindowFeatures], Array]
    sample_range: tuple[float, float]
    tolerances: Array
    columns: list[tuple[str, ...]]
    label: str
    sample_name: str
    unscale: Callable[[Array, int], Array] = lambda samples, variable: samples


def measure_mmd(
    name: str, comparison: Comparison, variables: MmdVariables, corrupted: WindowFeatures
) -> CheckPart:
    """Return the squared MMD between candidate and matched real samples, averaged over variables.

    With histograms p and q on a grid whose kernel matrix is K = RRᵀ, MMD² = |Rᵀ(p − q)|². Histograms are
    linear in the windows, so the whole null distribution follows from one histogram for each block.

    Args:
        name: The part's name.
        comparison: The candidate and matched real windows.
        variables: What to compare.
        corrupted: Corrupted real windows. The part is informative only if they exceed the limit.
    """
    extract_samples, sample_range, tolerances, columns, *_ = variables
    grid, kernel_root = _compute_kernel_root(sample_range)
    real_samples = extract_samples(comparison.real)
    compared_samples = (extract_samples(comparison.candidate), extract_samples(corrupted))
    aggregate_count = comparison.aggregation.shape[0]
    gram = np.zeros((aggregate_count, aggregate_count))
    squared_mmds = np.empty((len(columns), 2))  # of the candidates and of the corrupted windows
    for variable in range(len(columns)):
        real_embeddings = comparison.compute_aggregates(
            _embed_samples(real_samples[:, :, variable], grid, kernel_root)
        )
        gram += real_embeddings @ real_embeddings.T / len(columns)
        for column, samples in enumerate(compared_samples):
            (embedding,) = _embed_samples(samples[:, :, variable].reshape(1, -1), grid, kernel_root)
            squared_mmds[variable, column] = ((embedding - real_embeddings[EXPECTED_ROW]) ** 2).sum()

    null = ((comparison.null_contrasts @ gram) * comparison.null_contrasts).sum(axis=1)
    tolerated_mmd = (
        2 * (evaluate_kernel(0 * tolerances) - evaluate_kernel(tolerances)).mean()
    )  # of two points
    limit = max(comparison.compute_limit(null, power=2), tolerated_mmd, MMD.min_limit)
    candidate_mmd, corrupted_mmd = squared_mmds.mean(axis=0)
    worst_label = variables.label.format(" and ".join(columns[squared_mmds[:, 0].argmax()]))

    def build_finding(variable: int) -> Finding:
        real = variables.unscale(real_samples[:, :, variable], variable)
        weights = np.broadcast_to(comparison.match.weights[:, None], real.shape)
        quantiles = list(_QUANTILE_BY_NAME.values())
        real_values = np.quantile(real, quantiles, weights=weights, method="inverted_cdf")
        candidate_values = np.quantile(
            variables.unscale(compared_samples[0][:, :, variable], variable), quantiles
        )
        worst = int(np.abs(candidate_values - real_values).argmax())
        return Finding(
            columns=columns[variable],
            statistic=f"{list(_QUANTILE_BY_NAME)[worst]} of {variables.sample_name}",
            generated=candidate_values[worst],
            real=real_values[worst],
        )

    return CheckPart(
        name=name,
        value=candidate_mmd,
        limit=limit,
        typical=np.median(null),
        informative=corrupted_mmd > limit,
        detail=f"largest difference from real windows: {worst_label}",
        findings=select_findings(squared_mmds[:, 0], limit, build_finding),
    )


@cache
def _compute_kernel_root(sample_range: tuple[float, float]) -> tuple[Array, Array]:
    """Return a grid over `sample_range`, and R, shape (grid points, rank), with kernel matrix K = RRᵀ."""
    grid = np.linspace(*sample_range, MMD.grid_points)
    eigenvalues, eigenvectors = np.linalg.eigh(evaluate_kernel(grid[:, None] - grid))
    is_significant = eigenvalues > MMD.min_eigenvalue
    return grid, np.ascontiguousarray(eigenvectors[:, is_significant] * np.sqrt(eigenvalues[is_significant]))


def _embed_samples(samples: Array, grid: Array, kernel_root: Array) -> Array:
    """Return Rᵀp for the linearly binned histogram p of each row of `samples`, shape (rows, rank)."""
    row_count, sample_count = samples.shape
    left_bins, right_fractions = compute_linear_bins(samples, grid[0], grid[1] - grid[0], len(grid))
    if sample_count == 1:  # a histogram would have only two nonzero entries
        left_rows = kernel_root[left_bins[:, 0]]
        return np.asarray(left_rows + right_fractions * (kernel_root[left_bins[:, 0] + 1] - left_rows))
    bins = (left_bins + len(grid) * np.arange(row_count)[:, None]).ravel()
    size = row_count * len(grid)
    histograms = np.bincount(bins, 1 - right_fractions.ravel(), size)
    histograms += np.bincount(bins + 1, right_fractions.ravel(), size)
    return np.asarray(histograms.reshape(row_count, -1) @ kernel_root / sample_count)
