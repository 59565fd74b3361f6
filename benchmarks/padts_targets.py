"""`padts` at its defaults through the command line, and its two samplers on the same models.

python -m benchmarks.padts_targets [heatwave sines stocks samplers]
"""

import sys
import time
from functools import partial

from benchmarks.commands import train_and_run_scenario
from benchmarks.harness import RUNS_DIRECTORY, Record, load_or_measure, load_shipped_contract, print_table
from benchmarks.models import generate_values
from benchmarks.padts_sources import load_paper_source
from benchmarks.padts_table import measure_source
from tailsmith import metrics
from tailsmith.generators.model import Model
from tailsmith.store import Store, paths
from tailsmith.windows import Request

OUTPUT_DIRECTORY = RUNS_DIRECTORY / "padts_targets"
GENERATOR_FLAGS = ("--generator", "padts")
SAMPLED_WINDOW_COUNT = 3000
# By source and sampler. Ancestral sampling is slow, and Sines varies less with the seed than Stocks.
SEED_COUNTS = {
    ("sines", "ancestral"): 1,
    ("sines", "solver"): 4,
    ("stocks", "ancestral"): 4,
    ("stocks", "solver"): 4,
}


def measure_heatwave() -> Record:
    """Return the training time, verdict and mean ozone of the Beijing heatwave."""
    contract = load_shipped_contract("beijing").model_dump(exclude_defaults=True)
    scenario = {"name": "heatwave", "windows": 2000, "seed": 7, "when": {"TEMP": {"min": 29, "max": 33}}}
    run = train_and_run_scenario(OUTPUT_DIRECTORY / "heatwave", contract, scenario, *GENERATOR_FLAGS)
    return run.summary | {"O3": run.frame.O3.mean()}


def measure_sampler(source_name: str, sampler: str, seed: int) -> Record:
    """Return the speed and scores of `sampler` with `seed`, on the model that the part `source_name` left."""
    store = Store(OUTPUT_DIRECTORY / source_name / "store")
    model_key = store.list_names(paths.get_models_directory(source_name))[0]
    model = Model.from_files(store.read_bundle(paths.get_model_directory(source_name, model_key)))
    model = model.with_sampling_options({"sampler": sampler})
    start_time = time.process_time()
    generated = generate_values(model, Request(model.schema, SAMPLED_WINDOW_COUNT, seed=seed))
    cpu_seconds = time.process_time() - start_time
    real = load_paper_source(source_name).values
    return {
        "windows_per_cpu_second": SAMPLED_WINDOW_COUNT / cpu_seconds,
        "vds": metrics.vds(real, generated),
        "fdds": metrics.fdds(real, generated),
    }


def measure_part(part: str) -> dict[str, Record]:
    """Return the rows of `part`: "heatwave", "samplers" or a source's name."""
    if part == "heatwave":
        measurements = {part: partial(measure_heatwave)}
    elif part == "samplers":
        measurements = {
            f"{source_name}-{sampler}-{seed}": partial(measure_sampler, source_name, sampler, seed)
            for (source_name, sampler), seed_count in SEED_COUNTS.items()
            for seed in range(seed_count)
        }
    else:
        measurements = {part: partial(measure_source, part, OUTPUT_DIRECTORY / part, *GENERATOR_FLAGS)}
    return {
        label: load_or_measure(f"padts_targets/{label}", measure) for label, measure in measurements.items()
    }


def main() -> None:
    """Print the parts named on the command line, or all."""
    for part in sys.argv[1:] or ["heatwave", "sines", "stocks", "samplers"]:
        print_table(part, measure_part(part))


if __name__ == "__main__":
    main()
