"""The sources and requests on which `benchmarks.gate` tests the gate, in groups."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from importlib import resources
from typing import Any, NamedTuple

import pyarrow as pa
import yaml

from benchmarks.harness import CONTRACTS_DIRECTORY, DATA_DIRECTORY, Record, load_shipped_contract
from benchmarks.large import SIMULATED_SHAPES, simulate_source
from tailsmith.arrays import Array
from tailsmith.contracts import Contract
from tailsmith.demo.simulator import simulate_air_quality
from tailsmith.ingest import ingest_source, ingest_table
from tailsmith.windows import Windows
from tests.support import corruptions
from tests.support.corruptions import CORRUPTIONS, GateTrial, split_off_fold, split_off_interleaved_fold
from tests.support.deterministic_sources import PROCESSES, build_process_trial
from tests.support.series_trials import SERIES_CORRUPTIONS, SeriesTrial, split_off_series

SUITE_DIRECTORY = DATA_DIRECTORY / "suite"
SUITE_SOURCES = sorted(path.name.partition(".")[0] for path in SUITE_DIRECTORY.glob("*.contract.yaml"))
SUITE_FOLD_FRACTION = 0.5  # its scenarios are too rare for a smaller fold
WINDOWS_PER_SERIES = 4
WINDOWS_PER_LONG_SERIES = 56  # eight time blocks
# The data of shipped contracts that is not directly in `DATA_DIRECTORY`.
DATA_PATH_BY_SOURCE = {
    "air_quality_uci": "exports/AirQualityUCI.csv",
    "cmapss": "machines/cmapss/train_FD001.txt",
    "skab": "machines/skab",
    "tennessee_eastman": "machines/tep",
}
# The `when` of each request.
REQUESTS_BY_SOURCE: dict[str, dict[str, Record]] = {
    "beijing": {
        "heat": {"TEMP": {"min": 29, "max": 33}},
        "frost": {"TEMP": {"max": -3}},
        "rainstorm": {"RAIN": {"min": 25}},
        "wind": {"WSPM": {"min": 4}},
        "all": {},
    },
    "hydraulic": {
        "cooler": {"cooler": 3},
        "valve": {"valve": 73},
        "pump": {"pump_leakage": 2},
        "accumulator": {"accumulator": 100},
    },
    "simulated": {
        "heat": {"temperature": {"min": 26}},
        "rain": {"rain": {"min": 10}},
        "wind": {"wind": {"min": 3.5}},
        "station": {"station": "hills"},
    },
} | {name: {"heat": {"temperature": {"min": 21}}, "all": {}} for name in SIMULATED_SHAPES}
SHIPPED_SOURCES = [name for name in REQUESTS_BY_SOURCE if name not in SIMULATED_SHAPES]
# Sources that the gate was not developed on. Each is requested with its shipped scenario, and without one.
UNTUNED_SCENARIO_BY_SOURCE = {
    "air_quality_uci": "hot_weather",
    "boiler": "abnormal_blow_down",
    "cmapss": "near_failure",
    "energy": "frost",
    "skab": "anomaly",
    "tennessee_eastman": "fault_4",
}

# Takes a trial, and returns the windows or series to validate, or None if it does not apply.
type Sampler = Callable[[Any], Array | None]
type NamedTrials = Iterator[tuple[str, GateTrial]]


class TrialGroup(NamedTuple):
    """Trials that are counted together. `iter_trials` takes a source's name and a seed."""

    source_names: Sequence[str]
    iter_trials: Callable[[str, int], NamedTrials]
    corruptions: Sequence[Sampler]


@cache
def load_source_windows(source_name: str) -> Windows:
    """Return the windows of `source_name`: a suite source, a shipped contract, or a simulated source."""
    if shape := SIMULATED_SHAPES.get(source_name):
        frame = simulate_source(shape)
        document = {
            "name": source_name,
            "source": "",
            "time": "time",
            "window": shape.window_length,
            "signals": list(frame.filter(like="channel_")),
            "conditions": {"temperature": {"summary": "mean"}},
        }
        return ingest_table(pa.Table.from_pandas(frame), Contract.from_dict(document))
    if source_name == "simulated":
        contract = Contract.from_file(str(resources.files("tailsmith.demo") / "contract.yaml"))
        return ingest_table(pa.Table.from_pandas(simulate_air_quality()), contract)
    if source_name in SUITE_SOURCES:
        return ingest_source(Contract.from_file(SUITE_DIRECTORY / f"{source_name}.contract.yaml"))
    contract = load_shipped_contract(source_name)
    if data_path := DATA_PATH_BY_SOURCE.get(source_name):
        contract = contract.model_copy(update={"source": str(DATA_DIRECTORY / data_path)})
    return ingest_source(contract)


def read_suite_requests(source_name: str) -> dict[str, Record]:
    """Return the `when` of each of the suite's scenarios for `source_name`, by the scenario's name."""
    paths = sorted(SUITE_DIRECTORY.glob(f"{source_name}.*.yaml"))
    documents = [yaml.safe_load(path.read_text()) for path in paths]
    return {document["name"]: document["when"] for document in documents if "when" in document}


def iter_shipped_trials(source_name: str, seed: int) -> NamedTrials:
    """Yield the `REQUESTS_BY_SOURCE` of `source_name`, on the fold `seed`."""
    reference, fold = split_off_fold(load_source_windows(source_name), seed)
    for index, (name, when) in enumerate(REQUESTS_BY_SOURCE[source_name].items()):
        yield name, GateTrial.from_conditions(reference, fold, when, 100 * seed + index)


def iter_suite_trials(source_name: str, seed: int) -> NamedTrials:
    """Yield the suite's scenarios for `source_name`, on the fold `seed`."""
    reference, fold = split_off_fold(load_source_windows(source_name), seed, SUITE_FOLD_FRACTION)
    for index, (name, when) in enumerate(read_suite_requests(source_name).items()):
        yield name, GateTrial.from_conditions(reference, fold, when, 100 * seed + index)


def iter_untuned_trials(source_name: str, seed: int) -> NamedTrials:
    """Yield the shipped scenario of `source_name` and a request without conditions, on the fold `seed`."""
    reference, fold = split_off_fold(load_source_windows(source_name), seed, SUITE_FOLD_FRACTION)
    name = UNTUNED_SCENARIO_BY_SOURCE[source_name]
    when = yaml.safe_load((CONTRACTS_DIRECTORY / source_name / f"{name}.yaml").read_text())["when"]
    yield name, GateTrial.from_conditions(reference, fold, when, 100 * seed)
    yield "all", GateTrial.from_conditions(reference, fold, {}, 100 * seed + 1)


def iter_interleaved_trials(source_name: str, seed: int) -> NamedTrials:
    """Yield a request without conditions for `source_name`, on a fold of single windows chosen by `seed`."""
    reference, fold = split_off_interleaved_fold(load_source_windows(source_name), seed)
    yield "all", GateTrial.from_conditions(reference, fold, {}, seed)


def iter_series_trials(source_name: str, seed: int, window_count: int = WINDOWS_PER_SERIES) -> NamedTrials:
    """Yield a request for unconditioned series of `window_count` windows of `source_name`, on fold `seed`."""
    reference, fold = split_off_fold(load_source_windows(source_name), seed, SUITE_FOLD_FRACTION)
    yield "all", SeriesTrial.from_series(reference, fold, {}, window_count, seed)


def iter_long_series_trials(source_name: str, seed: int) -> NamedTrials:
    """Yield a request for one long series of `source_name`, whose fold is a real one that `seed` chooses."""
    if split := split_off_series(load_source_windows(source_name), seed, WINDOWS_PER_LONG_SERIES):
        yield "all", SeriesTrial.from_series(*split, {}, WINDOWS_PER_LONG_SERIES, seed)


def iter_path_trials(source_name: str, seed: int) -> NamedTrials:
    """Yield a path of three windows for each scenario of `source_name`, which the middle one meets."""
    reference, fold = split_off_fold(load_source_windows(source_name), seed, SUITE_FOLD_FRACTION)
    for index, (name, when) in enumerate(read_suite_requests(source_name).items()):
        paths = {condition: {"path": [None, spec, None]} for condition, spec in when.items()}
        yield name, SeriesTrial.from_series(reference, fold, paths, 3, 100 * seed + index)


def iter_deterministic_trials(source_name: str, seed: int) -> NamedTrials:
    """Yield a request without conditions for the simulated process `source_name`, recorded with `seed`."""
    yield "all", build_process_trial(source_name, seed)


GROUPS = {
    "shipped": TrialGroup(SHIPPED_SOURCES, iter_shipped_trials, CORRUPTIONS),
    "suite": TrialGroup(SUITE_SOURCES, iter_suite_trials, CORRUPTIONS),
    "interleaved": TrialGroup(
        SUITE_SOURCES,
        iter_interleaved_trials,
        [corruptions.copy_training_windows, corruptions.copy_with_noise, corruptions.splice_training_windows],
    ),
    "series": TrialGroup(SUITE_SOURCES, iter_series_trials, SERIES_CORRUPTIONS),
    "long_series": TrialGroup(
        SUITE_SOURCES,
        iter_long_series_trials,
        [corruptions.smooth_signals, corruptions.add_noise, corruptions.damp_signals],
    ),
    "untuned": TrialGroup(list(UNTUNED_SCENARIO_BY_SOURCE), iter_untuned_trials, CORRUPTIONS),
    # The sources and the length of `benchmarks.series`.
    "untuned_series": TrialGroup(
        ["air_quality_uci", "boiler", "energy"],
        partial(iter_series_trials, window_count=7),
        SERIES_CORRUPTIONS,
    ),
    "paths": TrialGroup(SUITE_SOURCES, iter_path_trials, SERIES_CORRUPTIONS),
    # A defect in one channel is the one that many channels could hide.
    "large": TrialGroup(list(SIMULATED_SHAPES), iter_shipped_trials, [corruptions.double_one_signal]),
    # A copy of a noise-free window is a correct window, so copies are not among these corruptions.
    "deterministic": TrialGroup(
        list(PROCESSES),
        iter_deterministic_trials,
        [corruptions.shuffle_steps, corruptions.add_noise, corruptions.double_one_signal],
    ),
}
