"""The MOSTLY AI engine and DeepEcho's PAR compared with the default generator, on the heat test.

python -m benchmarks.peers [cascade mostlyai par]
"""

import json
import sys
import time
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.commands import run_command, train_and_run_scenario
from benchmarks.harness import REPOSITORY_ROOT, RUNS_DIRECTORY, Record, load_or_measure, print_table
from benchmarks.rare_weather import (
    HOURS_PER_DAY,
    SIGNALS,
    build_requested_conditions,
    find_held_out_days,
    load_station_days,
    prepare_inputs,
    score_generated_frame,
)
from tailsmith.contracts import Scenario
from tailsmith.pipeline.train import load_model
from tailsmith.windows.resolve import resolve_independent_windows

OUTPUT_DIRECTORY = RUNS_DIRECTORY / "peers"
PEER_ENVIRONMENT = OUTPUT_DIRECTORY / "env"
PEER_PYTHON = PEER_ENVIRONMENT / "bin" / "python"
PEER_PACKAGES = ["torch==2.16.0", "mostlyai-engine==2.7.3", "deepecho==0.8.1"]


def install_peers() -> list[str]:
    """Create the other tools' virtual environment, and return the requirements installed in it."""
    run_command(sys.executable, "-m", "venv", PEER_ENVIRONMENT)
    run_command(PEER_PYTHON, "-m", "pip", "install", "--quiet", *PEER_PACKAGES)
    # Neither is used for tables, and their CUDA builds fail to import beside a CPU build of torch.
    run_command(PEER_PYTHON, "-m", "pip", "uninstall", "--quiet", "--yes", "torchvision", "torchaudio")
    return PEER_PACKAGES


def write_peer_inputs() -> None:
    """Write the tables that peer.py reads: complete station-days of the pollutants, and their conditions."""
    days = load_station_days()
    is_training = ~find_held_out_days("heat")
    signals = pd.DataFrame(np.concatenate(days.signals[is_training]).round(), columns=SIGNALS)
    signals.assign(day=signals.index // HOURS_PER_DAY).to_parquet(OUTPUT_DIRECTORY / "signals.parquet")
    tables = {
        "conditions": days.conditions[is_training].drop(columns="date"),
        "requested": build_requested_conditions("heat"),
    }
    for name, table in tables.items():
        table.reset_index(drop=True).reset_index(names="day").to_parquet(OUTPUT_DIRECTORY / f"{name}.parquet")


def measure_peer(tool_name: str) -> Record:
    """Return the times and scores of `tool_name`, which models the pollutants given the conditions."""
    load_or_measure("peers/installed", install_peers)
    write_peer_inputs()
    script_path = REPOSITORY_ROOT / "benchmarks" / "peer.py"
    result = run_command(
        "env", "HF_HUB_DISABLE_TELEMETRY=1", PEER_PYTHON, "-P", script_path, tool_name, OUTPUT_DIRECTORY
    )
    times: Record = json.loads(result.stdout.splitlines()[-1])
    generated = pd.read_parquet(OUTPUT_DIRECTORY / f"{tool_name}.parquet")
    expected_days = np.arange(len(build_requested_conditions("heat"))).repeat(HOURS_PER_DAY)
    if not np.array_equal(generated.day, expected_days):
        raise RuntimeError(f"{tool_name} did not generate {HOURS_PER_DAY} rows for each requested day")
    return times | score_generated_frame("heat", generated[SIGNALS].astype(float).clip(lower=0))


def measure_cascade() -> Record:
    """Return the times and scores of the default generator.

    Training is the whole of `tailsmith train`. Sampling is from a loaded model, as for the other tools.
    """
    directory = OUTPUT_DIRECTORY / "cascade"
    run = train_and_run_scenario(directory, *prepare_inputs("heat", directory))
    model = load_model(str(directory / "store"), "beijing", run.model_key)
    start_time = time.perf_counter()
    scenario = Scenario.from_file(directory / "scenario.yaml")
    request = resolve_independent_windows(scenario, model.schema, model.condition_sampler.real.conditions)
    window_count = sum(len(batch.ids) for batch in model.generate(request))
    speed = {"windows_per_second": window_count / (time.perf_counter() - start_time)}
    return run.summary | speed | score_generated_frame("heat", run.frame)


def main() -> None:
    """Print the results of the tools named on the command line, or of all."""
    measurements = {
        "cascade": partial(measure_cascade),
        "mostlyai": partial(measure_peer, "mostlyai"),
        "par": partial(measure_peer, "par"),
    }
    tool_names = sys.argv[1:] or list(measurements)
    results = {name: load_or_measure(f"peers/{name}", measurements[name]) for name in tool_names}
    print_table("Other tools on held-out heat", results, transpose=True)


if __name__ == "__main__":
    main()
