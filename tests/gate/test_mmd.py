"""The gate's histogram-based VDS and FDDS agree with `tailsmith.metrics`."""

import numpy as np
import pytest

from tailsmith import metrics
from tailsmith.gate.calibration import Comparison
from tailsmith.gate.checks.fdds import measure_fdds
from tailsmith.gate.checks.vds import measure_vds
from tailsmith.gate.matching import Match


def test_vds_and_fdds_equal_metrics_for_uniform_weights(trial):
    reference = trial.reference
    channels = reference.schema.numeric_channels
    candidate_values = trial.sample_real()[:200]
    match = Match(np.arange(500), np.full(500, 1 / 500), trend_weights=np.zeros(500), effective_size=500)
    comparison = Comparison(reference, match, reference.compute_features(candidate_values))

    real = reference.real.values[match.indices][:, :, channels]
    candidate = candidate_values[:, :, channels]
    bounds = tuple(bound[channels] for bound in reference.bounds)
    assert measure_vds(comparison).value == pytest.approx(
        metrics.vds(real, candidate, bounds=bounds), rel=0.01
    )
    assert measure_fdds(comparison).value == pytest.approx(metrics.fdds(real, candidate), rel=0.01)
