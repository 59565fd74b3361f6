"""The utility experiment: trains one model on each arm, and scores all on the same real windows."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tailsmith.arrays import Array
from tailsmith.downstream.arms import Arms
from tailsmith.downstream.intervals import compare_arms
from tailsmith.downstream.result import Arm, EventPoint, UtilityResult
from tailsmith.downstream.scaler import ChannelScaler
from tailsmith.downstream.split import (
    find_rare_windows,
    find_training_windows,
    resplit_windows,
    sample_events,
)
from tailsmith.downstream.task import Examples
from tailsmith.downstream.task_selection import TaskConfig
from tailsmith.downstream.training_data import GeneratedWindows, TrainingData
from tailsmith.errors import InputError
from tailsmith.windows import Request, Windows

_logger = logging.getLogger(__name__)

_MIN_SEEDS = 2  # The variance over seeds needs two.
_MAX_SEEDS = 100


@dataclass(frozen=True)
class ExperimentConfig(TaskConfig):
    """The options of `tailsmith utility`.

    Attributes:
        seeds: The number of models trained per arm.
        added: The number of rare windows that an arm adds. By default all generated ones, up to the number
            of real training windows.
        events: The numbers of real events at which to repeat the experiment.
    """

    seeds: int = 5
    added: int | None = None
    events: Sequence[int] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.seeds, int) or not _MIN_SEEDS <= self.seeds <= _MAX_SEEDS:
            raise InputError(
                f"give an integer from {_MIN_SEEDS} to {_MAX_SEEDS}, not {self.seeds!r}", "seeds"
            )
        if self.added is not None and not _is_positive_integer(self.added):
            raise InputError(f"give a positive integer, not {self.added!r}", "added")
        if not isinstance(self.events, Sequence) or not all(map(_is_positive_integer, self.events)):
            raise InputError(f"give a list of positive integers, not {self.events!r}", "events")


def validate_experiment(windows: Windows, request: Request, config: ExperimentConfig) -> None:
    """Raise `InputError` if `config` cannot run on `windows` and `request`. No generator is needed."""
    config.resolve_task(request)
    if request.gaps:
        raise InputError("the downstream models need complete windows; remove it from the scenario", "gaps")
    if not windows.held_out.any():
        raise InputError("there are no held-out windows to score on; set 'holdout' above 0 in the contract")
    windows_per_sample = request.series.windows_per_series if request.series else 1
    _validate_added_count(config, request.sample_count * windows_per_sample)
    _validate_rare_windows(find_rare_windows(windows, request), windows.held_out)


def run_experiment(
    windows: Windows, is_unseen: Array, generated: GeneratedWindows, config: ExperimentConfig
) -> UtilityResult:
    """Return whether `generated` improves a downstream model more than the baselines do.

    Args:
        windows: All real windows. One that meets the request of `generated` is rare.
        is_unseen: The held-out windows that had no part in making `generated`, shape (windows,). Models are
            scored on these and trained on the rest, so they have every real window that the generator had.
        generated: The generated windows and controls.
        config: The task and the sizes.
    """
    validate_experiment(windows, generated.request, replace(config, added=None))
    _validate_added_count(config, len(generated.values))
    is_rare = find_rare_windows(windows, generated.request, generated.values)
    _validate_rare_windows(is_rare, is_unseen)
    is_training = find_training_windows(windows, is_unseen)
    data = TrainingData(windows[is_training], is_rare[is_training], generated)
    held_out = windows[is_unseen]

    scaler = ChannelScaler.fit(data.real)
    task = config.build_task(data, scaler, windows.conditions[is_rare & is_unseen])
    held_out_examples = task.build_examples(held_out.values, is_rare[is_unseen])
    measures = task.build_measures(held_out_examples.targets, is_rare[is_unseen])
    if task.kind == "classifier" and len(np.unique(held_out_examples.targets[measures[0].is_scored])) < 2:
        raise InputError("the held-out windows all have one class; raise 'holdout' in the contract")
    max_count = config.added or len(data.real)
    arms = Arms(task, scaler, data, max_count, max_count, config.estimator)
    outputs = _train_arms(arms, held_out_examples, config.seeds)

    is_limiting = measures[0].is_limiting
    return UtilityResult(
        kind=task.kind,
        task=task.describe_task(config.model_name),
        seeds=config.seeds,
        training=len(data.real),
        rare_training=int(data.is_rare.sum()),
        events=data.event_count,
        added=arms.generated_count,
        controls=arms.control_count,
        rare_held_out=int(is_limiting.sum()),
        blocks=len(np.unique(held_out.block[is_limiting])),
        measures=[compare_arms(measure, outputs, held_out.block, held_out.weights) for measure in measures],
        choice=arms.choice,
    )


def measure_event_curve(
    windows: Windows,
    is_unseen: Array,
    generated: GeneratedWindows,
    config: ExperimentConfig,
    train_and_generate: Callable[[Windows], GeneratedWindows],
) -> list[EventPoint]:
    """Repeat `run_experiment` with only so many rare training events, for each number in `config.events`.

    Numbers that would keep every event are skipped. A generator that had seen the removed events would carry
    them into its arms, so `train_and_generate` trains a new one on the windows that it is given. The other
    arguments are those of `run_experiment`.
    """
    is_training = find_training_windows(windows, is_unseen) & ~windows.is_overlapping
    is_rare = find_rare_windows(windows, generated.request, generated.values)
    event_ids = windows.assign_event_ids(is_rare & is_training)
    points = []
    for event_count in sorted(count for count in set(config.events) if count <= event_ids.max()):
        _logger.info("Repeating the experiment with %d real events", event_count)
        is_kept = np.isin(event_ids, sample_events(event_ids, event_count, np.random.default_rng(0)))
        subset = resplit_windows(windows, is_training & (is_kept | ~is_rare), is_unseen)
        result = run_experiment(subset, subset.held_out, train_and_generate(subset), config)
        points.append(EventPoint(events=event_count, comparison=result.measures[0]))
    return points


def _train_arms(arms: Arms, held_out: Examples, seed_count: int) -> dict[Arm, list[Array]]:
    """Return, for each of `arms` and each seed, the trained model's output for `held_out`."""
    task = arms.task
    estimator = task.build_estimator() if arms.estimator is None else arms.estimator
    outputs: dict[Arm, list[Array]] = {arm: [] for arm in arms.names}
    for seed in range(seed_count):
        _logger.info(
            "Training the %s on %d arms, seed %d of %d", task.kind, len(outputs), seed + 1, seed_count
        )
        for arm, arm_outputs in outputs.items():
            arm_outputs.append(
                task.fit_and_evaluate(estimator, arms.build_examples(arm, seed), held_out, seed)
            )
    return outputs


def _is_positive_integer(value: object) -> bool:
    return isinstance(value, int) and value >= 1


def _validate_added_count(config: ExperimentConfig, generated_count: int) -> None:
    if config.added is not None and config.added > generated_count:
        raise InputError(f"there are only {generated_count:,} generated windows; give at most that", "added")


def _validate_rare_windows(is_rare: Array, is_unseen: Array) -> None:
    if not (is_rare & is_unseen).any():
        raise InputError(
            f"no held-out real window meets the scenario ({is_rare.sum():,} training windows do), so there "
            "is nothing to score on; widen the scenario, or raise 'holdout' in the contract"
        )
