"""Choosing the columns that a column's gaps are filled in step with."""

import numpy as np

from tailsmith.arrays import Array

PREFIX_SLOT_COUNT = 4096  # only the first training slots decide, so that appending rows keeps the choice
_MIN_CORRELATION = 0.3  # below it, a covariate explains less variance than its estimated slope adds


def select_covariates(differences_by_name: dict[str, Array]) -> dict[str, list[str]]:
    """Return for each column up to two others whose steps correlate with its own, the better first.

    They are the best of all columns, and the best of the columns before it. The latter is filled first, so it
    has values where whole rows are missing. `differences_by_name` has each column's steps, with NaN in gaps.
    """
    names = list(differences_by_name)
    differences = np.nan_to_num(list(differences_by_name.values()))
    differences = np.sign(differences) * np.sqrt(np.abs(differences))  # so that no single spike decides
    differences -= differences.mean(axis=1, keepdims=True)
    norms = np.linalg.norm(differences, axis=1, keepdims=True)
    differences /= np.where(norms > 0, norms, 1)
    correlations = np.abs(differences @ differences.T)
    np.fill_diagonal(correlations, 0)

    covariates = {}
    for index, (name, row) in enumerate(zip(names, correlations, strict=True)):
        best_indices = dict.fromkeys([int(row.argmax()), int(row[: index + 1].argmax())])
        covariates[name] = [names[best] for best in best_indices if row[best] >= _MIN_CORRELATION]
    return covariates
