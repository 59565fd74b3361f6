"""The default generator on the PaD-TS paper's table: 24 steps, trained and scored on the same data.

python -m benchmarks.padts_table [sines stocks energy]
"""

import sys
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.commands import train_and_run_scenario
from benchmarks.harness import RUNS_DIRECTORY, Record, load_or_measure, print_table
from benchmarks.padts_sources import load_paper_source
from tailsmith import metrics
from tailsmith.arrays import Array

METRIC_NAMES = ("vds", "vds_subsampled", "fdds", "discriminative", "predictive", "novelty")
_CHANCE_QUANTILE = 0.95
_RESAMPLE_COUNT = 20
_SIMULATED_SCORE_COUNT = 10_000
_DISCRIMINATIVE_RUN_COUNT = 5  # the default of `metrics.discriminative_score`


def measure_source(source_name: str, directory: Path, *flags: str) -> Record:
    """Return the scores of a model of `source_name`, trained in `directory` with the extra `flags`."""
    source = load_paper_source(source_name)
    directory.mkdir(parents=True, exist_ok=True)
    source.frame.to_parquet(directory / "source.parquet")
    contract = source.contract | {"source": "source.parquet"}
    run = train_and_run_scenario(directory, contract, {"name": "all", "windows": len(source.values)}, *flags)
    generated = run.frame[contract["signals"]].to_numpy(float).reshape(source.values.shape)
    measurements = metrics.evaluate(source.values, generated, only=METRIC_NAMES, overlap=source.overlap)
    return run.summary | {measurement.name: measurement.value for measurement in measurements}


def estimate_chance_scores(real: Array) -> Record:
    """Return the 95th percentile of the scores of bootstrap resamples of `real`, and of random guessing."""
    rng = np.random.default_rng(0)
    resample_scores = []
    for _ in range(_RESAMPLE_COUNT):
        resample = real[rng.integers(len(real), size=len(real))]
        resample_scores.append((metrics.vds(real, resample), metrics.fdds(real, resample)))
    vds, fdds = np.quantile(resample_scores, _CHANCE_QUANTILE, axis=0)

    test_count = 2 * (len(real) // 5)  # a fifth of the real and of the generated windows
    correct_counts = rng.binomial(test_count, 0.5, (_SIMULATED_SCORE_COUNT, _DISCRIMINATIVE_RUN_COUNT))
    guessing_scores = np.abs(correct_counts / test_count - 0.5).mean(axis=1)
    return {
        "chance_vds": vds,
        "chance_fdds": fdds,
        "chance_discriminative": np.quantile(guessing_scores, _CHANCE_QUANTILE),
    }


def measure_at_thorough_effort(source_name: str) -> Record:
    """Return the default generator's scores on `source_name`, and the scores expected by chance."""
    scores = measure_source(source_name, RUNS_DIRECTORY / "padts_table" / source_name, "--effort", "thorough")
    return scores | estimate_chance_scores(load_paper_source(source_name).values)


def main() -> None:
    """Print the scores of the sources named on the command line, or of all."""
    results = {
        name: load_or_measure(f"padts_table/{name}", partial(measure_at_thorough_effort, name))
        for name in sys.argv[1:] or ["sines", "stocks", "energy"]
    }
    print_table("The PaD-TS table", results, transpose=True)


if __name__ == "__main__":
    main()
