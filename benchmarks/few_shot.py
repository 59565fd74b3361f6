"""The few-shot protocol: detecting and forecasting a rare condition after training on three of its events.

A random 60% of the time blocks, of ten windows each, are for training, with at most four windows of each of
three events. The other blocks and all other events are the test set. The generator sees no test row.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from typing import Literal

import numpy as np
from safetensors import numpy as safetensors

from benchmarks.harness import GENERATOR_KEY, RUNS_DIRECTORY, Record, load_or_measure, write_atomically
from benchmarks.models import read_model, write_model
from benchmarks.suite import SUITE_DIRECTORY, get_source_name, list_scenario_names
from tailsmith.contracts import Contract, Scenario
from tailsmith.downstream.arms import Arms
from tailsmith.downstream.baselines import balance_classes
from tailsmith.downstream.estimators import build_logistic_regression
from tailsmith.downstream.mix import NEAR_MISS_MIX_NAME, Mix
from tailsmith.downstream.result import BASELINE_ARMS
from tailsmith.downstream.scaler import ChannelScaler
from tailsmith.downstream.split import find_rare_windows, resplit_windows, sample_events
from tailsmith.downstream.task_selection import TaskConfig
from tailsmith.downstream.training_data import GeneratedWindows, TrainingData
from tailsmith.generators.model import Model
from tailsmith.generators.settings import Settings
from tailsmith.ingest.runner import INGEST_VERSION, ingest_source
from tailsmith.pipeline.generate import generate_values
from tailsmith.pipeline.requests import resolve_scenario
from tailsmith.windows import Windows

type Protocol = Literal["detect", "forecast"]

BASELINE_CACHE_PREFIX = f"utility/ingest-{INGEST_VERSION}"
CACHE_PREFIX = f"{BASELINE_CACHE_PREFIX}/{GENERATOR_KEY}"
WINDOWS_PER_BLOCK = 10
TRAINING_BLOCK_FRACTION = 0.6
EVENT_COUNT = 3
MAX_WINDOWS_PER_EVENT = 4
BASELINE_WINDOW_COUNT = 500
GENERATED_WINDOW_COUNT = 2000  # and as many controls
# The mix of `augment` without its generated windows. It shows what the generator contributes.
ABLATION_ARM = "augment_real"


def list_task_names() -> list[str]:
    """Return the suite's scenarios whose conditions summarize no signal."""
    names = []
    for name in list_scenario_names():
        contract = _read_contract(get_source_name(name))
        conditions = Scenario.from_file(SUITE_DIRECTORY / f"{name}.yaml").when
        if all((contract.conditions[key].column or key) not in contract.signals for key in conditions):
            names.append(name)
    return names


def list_baseline_arms(protocol: Protocol) -> list[str]:
    """Return the baselines of `protocol`. Every detector has class weights, so they are no separate arm."""
    return [arm for arm in BASELINE_ARMS if arm != "class_weights" or protocol == "forecast"]


@dataclass(frozen=True)
class FewShotSplit:
    """The split with `seed` of the suite's scenario `name`. Whatever is not cached is computed on demand."""

    name: str
    seed: int

    def load_scores(self, protocol: Protocol) -> dict[str, Record]:
        """Return each arm's "score" under `protocol`, and for `augment` its "choice"."""
        results = {}
        for arm in (*list_baseline_arms(protocol), "ours", ABLATION_ARM, "augment"):
            prefix = BASELINE_CACHE_PREFIX if arm in BASELINE_ARMS else CACHE_PREFIX
            cache_key = f"{prefix}/{self.name}/{self.seed}/{protocol}-{arm}"
            results[arm] = load_or_measure(cache_key, partial(self._measure_arm, protocol, arm))
        return results

    def _measure_arm(self, protocol: Protocol, arm: str) -> Record:
        """Return the primary measure of `arm`. For detection, it is the mean over two models."""
        arms = self._arms[protocol]
        task = arms.task
        if arm == ABLATION_ARM:
            labelling = arms.pool.get_labelling(arms.choice.mix)
            mix = labelling.list_mixes().get(NEAR_MISS_MIX_NAME, Mix())
            training = arms.build_mixed_examples(mix)
        else:
            # A category has no near misses, and gets jitter instead.
            training = arms.build_examples(arm if arm in arms.names else "jitter", self.seed)
        estimators = [task.build_estimator()]
        if protocol == "detect":
            estimators.append(build_logistic_regression())
            training = balance_classes(training, training.targets)

        test = self._windows[self._windows.held_out]
        is_rare = find_rare_windows(test, arms.data.generated.request)
        held_out = task.build_examples(test.values, is_rare)
        measure = task.build_measures(held_out.targets, is_rare)[0]
        scores = [
            measure.compute_score(
                task.fit_and_evaluate(estimator, training, held_out, self.seed), test.weights
            )
            for estimator in estimators
        ]
        choice = {"choice": arms.choice.model_dump()} if arm == "augment" else {}
        return {"score": float(np.mean(scores)), "model_scores": scores} | choice

    @cached_property
    def _scenario(self) -> Scenario:
        counts = dict.fromkeys(("windows", "controls"), GENERATED_WINDOW_COUNT)
        return Scenario.from_file(SUITE_DIRECTORY / f"{self.name}.yaml").model_copy(update=counts)

    @cached_property
    def _windows(self) -> Windows:
        """The source's windows, with this split."""
        windows = _ingest_suite_source(get_source_name(self.name))
        rng = np.random.default_rng(self.seed)
        is_anchored = ~windows.is_overlapping
        blocks = windows.position // (WINDOWS_PER_BLOCK * windows.schema.window_length)
        shuffled_blocks = rng.permutation(np.unique(blocks[is_anchored]))
        training_blocks = shuffled_blocks[: round(TRAINING_BLOCK_FRACTION * len(shuffled_blocks))]
        is_in_training_block = np.isin(blocks, training_blocks)

        is_rare = find_rare_windows(windows, resolve_scenario(self._scenario, windows))
        event_ids = windows.assign_event_ids(is_rare & is_anchored)
        training_events = sample_events(event_ids[is_in_training_block], EVENT_COUNT, rng)
        is_training = is_in_training_block & ~is_rare
        for event_id in training_events:
            indices = np.flatnonzero((event_ids == event_id) & is_in_training_block)
            is_training[rng.permutation(indices)[:MAX_WINDOWS_PER_EVENT]] = True
        is_held_out = (~is_in_training_block | is_rare) & ~np.isin(event_ids, training_events)
        return resplit_windows(windows, is_training, is_held_out)

    @cached_property
    def _arms(self) -> dict[Protocol, Arms]:
        windows = self._windows
        generated = self._load_or_generate_windows()
        real = windows[~windows.held_out & ~windows.is_overlapping]
        data = TrainingData(real, find_rare_windows(real, generated.request), generated)
        arms: dict[Protocol, Arms] = {}
        for protocol in ("detect", "forecast"):
            # The detectors' features are those of the raw signals.
            scaler = ChannelScaler.fit(real, allow_log=protocol == "forecast")
            task = TaskConfig(protocol).build_task(data, scaler, generated.conditions)
            arms[protocol] = Arms(task, scaler, data, BASELINE_WINDOW_COUNT, GENERATED_WINDOW_COUNT)
        return arms

    def _load_or_generate_windows(self) -> GeneratedWindows:
        """Return the cached windows and controls, training the model and generating them if necessary."""
        directory = RUNS_DIRECTORY / CACHE_PREFIX / self.name / str(self.seed)
        path = directory / "generated.safetensors"
        request = resolve_scenario(self._scenario, self._windows)
        if not path.exists():
            if not (directory / "model").exists():
                write_model(Model.fit(self._windows, Settings()), directory / "model")
            model = read_model(directory / "model")
            assert request.controls is not None
            parts = {"values": request, "controls": request.controls}
            arrays = {
                name: np.ascontiguousarray(generate_values(model, part)) for name, part in parts.items()
            }
            write_atomically(path, safetensors.save(arrays))
        return GeneratedWindows(request, **safetensors.load_file(path))


def _read_contract(source_name: str) -> Contract:
    return Contract.from_file(SUITE_DIRECTORY / f"{source_name}.contract.yaml")


@lru_cache(maxsize=1)
def _ingest_suite_source(source_name: str) -> Windows:
    """Return all windows of the suite's source `source_name`, with none held out."""
    return ingest_source(_read_contract(source_name).model_copy(update={"holdout": 0}))
