"""Metrics that compare generated windows with real ones: functions on (windows, steps, channels) arrays.

Importing this package imports only numpy. A metric that needs a larger library imports it when called.

The public functions have their metrics' published names. VDS and FDDS are from the PaD-TS paper; ED, DTW,
ACD, C-FID and the controllability scores are as used in the CTS paper.
"""

from tailsmith.metrics.controllability import Labelled, Scores, Trial, ecod_scores, rocket_scores
from tailsmith.metrics.dependence import correlations, mutual_informations
from tailsmith.metrics.detection import detection_score
from tailsmith.metrics.distances import dtw, ed, nearest_real, novelty
from tailsmith.metrics.inputs import UndefinedMetric
from tailsmith.metrics.learned import c_fid, discriminative_score, predictive_score
from tailsmith.metrics.population import fdds, vds
from tailsmith.metrics.statistics import acd, kd, mdd, sd
from tailsmith.metrics.suite import MEASURES, SLOW_MEASURES, Measurement, evaluate

__all__ = [
    "MEASURES",
    "SLOW_MEASURES",
    "Labelled",
    "Measurement",
    "Scores",
    "Trial",
    "UndefinedMetric",
    "acd",
    "c_fid",
    "correlations",
    "detection_score",
    "discriminative_score",
    "dtw",
    "ecod_scores",
    "ed",
    "evaluate",
    "fdds",
    "kd",
    "mdd",
    "mutual_informations",
    "nearest_real",
    "novelty",
    "predictive_score",
    "rocket_scores",
    "sd",
    "vds",
]
