"""Trains and samples another tool on the heat test. `benchmarks.peers` runs it in the tools' environment.

python peer.py mostlyai|par DIRECTORY
"""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path

import pandas as pd
import torch

# Returns 24 rows of signals for each row of conditions.
type Sampler = Callable[[pd.DataFrame], pd.DataFrame]


def fit_mostlyai(conditions: pd.DataFrame, signals: pd.DataFrame, workspace_directory: Path) -> Sampler:
    """Train MOSTLY AI's engine on hourly `signals` given daily `conditions`, in `workspace_directory`."""
    from mostlyai.engine import TabularARGN  # type: ignore[import-not-found]

    model = TabularARGN(
        max_training_time=5,  # minutes
        ctx_data=conditions,
        ctx_primary_key="day",
        tgt_context_key="day",
        workspace_dir=workspace_directory,
        random_state=0,
    )
    model.fit(signals)
    return lambda requested: model.sample(ctx_data=requested)


def fit_par(conditions: pd.DataFrame, signals: pd.DataFrame) -> Sampler:
    """Train DeepEcho's PAR on the hourly `signals` of 4,000 days, given their daily `conditions`."""
    from deepecho import PARModel  # type: ignore[import-not-found]

    table = signals.merge(conditions.sample(4000, random_state=0), on="day")
    column_types = dict.fromkeys(table.columns.drop("day"), "continuous") | {"station": "categorical"}
    model = PARModel(epochs=10, verbose=False)
    model.fit(table, ["day"], list(conditions.columns.drop("day")), column_types)
    return lambda requested: model.sample(context=requested, sequence_length=24)


def main() -> None:
    """Write the tool's generated rows to the directory, and print its times as JSON."""
    tool_name = sys.argv[1]
    directory = Path(sys.argv[2])
    conditions = pd.read_parquet(directory / "conditions.parquet")
    signals = pd.read_parquet(directory / "signals.parquet")
    requested = pd.read_parquet(directory / "requested.parquet")
    torch.manual_seed(0)

    start_time = time.perf_counter()
    if tool_name == "mostlyai":
        sample = fit_mostlyai(conditions, signals, directory / "workspace")
    else:
        sample = fit_par(conditions, signals)
    training_seconds = time.perf_counter() - start_time
    start_time = time.perf_counter()
    generated = sample(requested)
    windows_per_second = len(requested) / (time.perf_counter() - start_time)

    generated = generated.astype({"day": int}).sort_values("day", kind="stable")
    generated.to_parquet(directory / f"{tool_name}.parquet")
    print(json.dumps({"training_seconds": training_seconds, "windows_per_second": windows_per_second}))


if __name__ == "__main__":
    main()
