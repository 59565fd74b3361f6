"""Each generator on an accelerator: training, sampling, resuming, and agreement with the CPU.

python -m benchmarks.gpu [PART ...] [--generators NAME ...] [--presets NAME ...] [--device NAME] [--smoke]

The parts, of which all but `presets` use Beijing and run by default:

  train     train and sample on the device
  resume    interrupt training, resume from the checkpoint, and compare with the uninterrupted model
  transfer  load the device's model on the CPU, and sample there
  cpu       train and sample on the CPU, for comparison with `train`
  presets   train `padts` with the PaD-TS paper's presets, on the paper's data sets

Results, models and checkpoints are cached by device, so a killed run resumes. The module needs neither
Prefect, Great Expectations nor sktime.
"""

import argparse
import contextlib
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import pandas as pd
import pyarrow as pa
import torch

from benchmarks.checkpointing import TrainingLog, interrupt_and_resume, load_or_train_model
from benchmarks.harness import RUNS_DIRECTORY, Record, load_or_measure, load_shipped_contract, print_table
from benchmarks.models import generate_for_conditions, generate_values
from benchmarks.padts_sources import load_paper_source
from tailsmith import InputError, metrics
from tailsmith.generators.model import Model
from tailsmith.generators.registry import get_generator_spec, list_generator_names
from tailsmith.generators.settings import TRAINING_LENGTH_FACTORS, Settings
from tailsmith.generators.training.devices import select_device
from tailsmith.ingest import ingest_source, ingest_table
from tailsmith.windows import Request, Windows

BEIJING_PARTS = ("train", "resume", "transfer", "cpu")
PRESET_SOURCES = ("sines", "stocks", "energy")
DEVICE_VARIABLE = "TAILSMITH_DEVICE"
WARMUP_WINDOW_COUNT = 16

# The smoke size exercises every code path in little time. Its scores are meaningless.
SMOKE_STATIONS = ["Dingling", "Dongsi"]
SMOKE_END_DATE = "2013-09-01"
SMOKE_TRAINING_WINDOW_COUNT = 16  # `cascade` goes below its minimum training length only for tiny data
SMOKE_TRAINING_LENGTH_FACTOR = 0.03  # replaces that of quick effort
SMOKE_PADTS_OPTIONS = {"updates": "20", "width": "16", "batch": "16", "diffusion_steps": "20"}
SMOKE_PRESET_STRIDE = 24
SMOKE_PRESET_WINDOW_COUNT = 100


@contextlib.contextmanager
def use_device(device_name: str) -> Iterator[None]:
    """Make the library train and load models on `device_name` inside the context."""
    previous_name = os.environ.get(DEVICE_VARIABLE, "")  # the library treats an empty value as unset
    os.environ[DEVICE_VARIABLE] = device_name
    try:
        yield
    finally:
        os.environ[DEVICE_VARIABLE] = previous_name


def describe_device(device_name: str) -> str:
    """Return the product name of `device_name` if it is a CUDA device, and otherwise its type."""
    device = torch.device(device_name)
    return torch.cuda.get_device_name(device) if device.type == "cuda" else device.type


@cache
def load_beijing_windows(is_smoke: bool) -> Windows:
    """Return Beijing's windows; with `is_smoke`, a few for training and enough held-out ones to score."""
    contract = load_shipped_contract("beijing")
    if not is_smoke:
        return ingest_source(contract)
    frame = pd.read_parquet(contract.source)
    frame = frame[frame.station.isin(SMOKE_STATIONS) & (frame.timestamp < SMOKE_END_DATE)]
    windows = ingest_table(pa.Table.from_pandas(frame, preserve_index=False), contract)
    training_indices = np.random.default_rng(0).permutation(np.flatnonzero(~windows.held_out))
    is_retained = windows.held_out.copy()
    is_retained[training_indices[:SMOKE_TRAINING_WINDOW_COUNT]] = True
    return windows[is_retained]


def measure_sampling(model: Model, windows: Windows) -> Record:
    """Return the speed and scores of `model` for the conditions of the held-out `windows`, on the signals."""
    held_out = windows[windows.held_out & ~windows.is_overlapping]
    # The first call on a device loads its kernels.
    generate_for_conditions(model, held_out.conditions[:WARMUP_WINDOW_COUNT])
    start_time = time.perf_counter()
    values = generate_for_conditions(model, held_out.conditions)
    seconds = time.perf_counter() - start_time

    signal_channels = windows.schema.signal_channels
    real = held_out.values[:, :, signal_channels]
    generated = values[:, :, signal_channels]
    resolutions = np.array([windows.schema.channels[index].resolution for index in signal_channels])
    return {
        "sampling_seconds": seconds,
        "windows_per_second": len(generated) / seconds,
        "vds": metrics.vds(real, generated),
        "fdds": metrics.fdds(real, generated),
        "detection": metrics.detection_score(real, generated, resolution=resolutions),
    }


def compute_max_difference(first_model: Model, second_model: Model) -> float:
    """Return the largest absolute difference between the arrays of `first_model` and `second_model`."""
    _, first_arrays = first_model.generator.get_state()
    _, second_arrays = second_model.generator.get_state()
    differences = []
    for name, first in first_arrays.items():
        second = second_arrays[name]
        if first.shape != second.shape:
            return float("inf")
        is_different = (first != second) & ~(np.isnan(first) & np.isnan(second))
        difference = first[is_different].astype(float) - second[is_different].astype(float)
        differences.append(np.abs(difference).max(initial=0))
    return float(np.max(differences))


@dataclass(frozen=True)
class DeviceBenchmark:
    """The benchmark's parts on the torch device `device_name`, at full size or at the smoke size."""

    device_name: str
    is_smoke: bool

    def measure_part(self, part: str, generator_name: str) -> Record:
        """Return the result of `part`, one of `BEIJING_PARTS`, for `generator_name`. Results are cached."""
        if part == "cpu":
            return DeviceBenchmark("cpu", self.is_smoke).measure_part("train", generator_name)
        measurements = {
            "train": self._measure_training,
            "resume": self._measure_resumption,
            "transfer": self._measure_transfer,
        }
        cache_key = f"{self._build_cache_prefix(generator_name)}/beijing/{part}"
        with use_device(self.device_name):
            return load_or_measure(cache_key, partial(measurements[part], generator_name))

    def measure_preset(self, source_name: str) -> Record:
        """Return the result of the paper's preset for `source_name`. Results are cached."""
        cache_key = f"{self._build_cache_prefix('padts')}/{source_name}/preset"
        with use_device(self.device_name):
            return load_or_measure(cache_key, partial(self._run_preset, source_name))

    def _build_cache_prefix(self, generator_name: str) -> str:
        size = "smoke" if self.is_smoke else "full"
        version = get_generator_spec(generator_name).version
        return f"gpu/{size}/{describe_device(self.device_name)}/{generator_name}-{version}"

    def _build_settings(self, generator_name: str, **options: str) -> Settings:
        if not self.is_smoke:
            return Settings(generator_name, options=options)
        smoke_options = SMOKE_PADTS_OPTIONS if generator_name == "padts" else {}
        return Settings(generator_name, effort="quick", options=options | smoke_options)

    def _load_or_train_on_beijing(self, generator_name: str) -> tuple[Model, TrainingLog]:
        directory = RUNS_DIRECTORY / self._build_cache_prefix(generator_name) / "beijing"
        windows = load_beijing_windows(self.is_smoke)
        return load_or_train_model(windows, self._build_settings(generator_name), directory)

    def _measure_training(self, generator_name: str) -> Record:
        model, log = self._load_or_train_on_beijing(generator_name)
        windows = load_beijing_windows(self.is_smoke)
        return {"training_seconds": log.seconds} | measure_sampling(model, windows)

    def _measure_resumption(self, generator_name: str) -> Record:
        uninterrupted_model, log = self._load_or_train_on_beijing(generator_name)
        windows = load_beijing_windows(self.is_smoke)
        resumed = interrupt_and_resume(windows, self._build_settings(generator_name), log)
        return {
            "training_seconds": resumed.seconds,
            **measure_sampling(resumed.model, windows),
            "resumed_step": resumed.resumed_step,
            "step_count": resumed.step_count,
            "max_difference": compute_max_difference(uninterrupted_model, resumed.model),
        }

    def _measure_transfer(self, generator_name: str) -> Record:
        device_model, _ = self._load_or_train_on_beijing(generator_name)
        files = device_model.to_files()
        with use_device("cpu"):
            cpu_model = Model.from_files(files)
            result = measure_sampling(cpu_model, load_beijing_windows(self.is_smoke))
        return result | {"max_difference": compute_max_difference(device_model, cpu_model)}

    def _run_preset(self, source_name: str) -> Record:
        """Train on `source_name`, and score as many windows as it has against its own."""
        source = load_paper_source(source_name, stride=SMOKE_PRESET_STRIDE if self.is_smoke else 1)
        settings = self._build_settings("padts", recipe=f"paper-{source_name}")
        directory = RUNS_DIRECTORY / self._build_cache_prefix("padts") / source_name
        model, log = load_or_train_model(source.ingest_windows(), settings, directory)
        real = source.values[:SMOKE_PRESET_WINDOW_COUNT] if self.is_smoke else source.values
        start_time = time.perf_counter()
        generated = generate_values(model, Request(model.schema, len(real)))
        sampling_seconds = time.perf_counter() - start_time

        metric_names = ["vds", "vds_subsampled", "fdds", "novelty"]
        if not self.is_smoke:
            metric_names.append("discriminative")  # it trains five GRUs, whatever the size of the data
        measurements = metrics.evaluate(real, generated, only=metric_names, overlap=source.overlap)
        times = {"training_seconds": log.seconds, "sampling_seconds": sampling_seconds}
        return times | {measurement.name: measurement.value for measurement in measurements}


def main() -> None:
    """Print a table for each selected generator, and one for the presets."""
    generator_names = list_generator_names()
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", choices=[*BEIJING_PARTS, "presets"])
    parser.add_argument("--generators", nargs="+", default=generator_names, choices=generator_names)
    parser.add_argument("--presets", nargs="+", default=PRESET_SOURCES, choices=PRESET_SOURCES)
    parser.add_argument("--device", help="a torch device, such as cuda:1 or cpu; default: the library's")
    parser.add_argument("--smoke", action="store_true", help="use little data and very short training")
    arguments = parser.parse_args()
    try:
        with use_device(arguments.device or os.environ.get(DEVICE_VARIABLE, "")):
            device_name = str(select_device())
    except InputError as error:
        parser.error(str(error))
    if arguments.smoke:
        # `cts` has no option for the length of training.
        TRAINING_LENGTH_FACTORS["quick"] = SMOKE_TRAINING_LENGTH_FACTOR
    benchmark = DeviceBenchmark(device_name, arguments.smoke)
    environment = f"{describe_device(device_name)}, torch {torch.__version__}"
    print(f"Device: {environment}, {torch.get_num_threads()} CPU threads", flush=True)

    parts = arguments.parts or BEIJING_PARTS
    beijing_parts = [part for part in parts if part in BEIJING_PARTS]
    if beijing_parts:
        for generator_name in arguments.generators:
            rows = {part: benchmark.measure_part(part, generator_name) for part in beijing_parts}
            print_table(f"{generator_name} on Beijing", rows)
    if "presets" in parts:
        rows = {name: benchmark.measure_preset(name) for name in arguments.presets}
        print_table("The PaD-TS paper's presets", rows)


if __name__ == "__main__":
    main()
