"""Building a weighted training set of real and generated windows, beside an untouched test set."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import pyarrow as pa

from tailsmith.arrays import Array
from tailsmith.contracts import Scenario
from tailsmith.downstream.mix import MixChoice
from tailsmith.downstream.pool import REAL, WindowPool
from tailsmith.downstream.scaler import ChannelScaler
from tailsmith.downstream.split import find_rare_windows, find_training_windows
from tailsmith.downstream.task_selection import TaskConfig
from tailsmith.downstream.training_data import GeneratedWindows, TrainingData
from tailsmith.downstream.validation import choose_mix
from tailsmith.errors import InputError
from tailsmith.pipeline.generate import generate_tables
from tailsmith.pipeline.job import Job
from tailsmith.pipeline.plan import plan_run
from tailsmith.pipeline.requests import resolve_scenario
from tailsmith.pipeline.utility import load_or_train_model
from tailsmith.store.parquet import encode_parquet
from tailsmith.store.real_windows import build_real_table
from tailsmith.windows import Request, Schema, Windows
from tailsmith.windows.tables import WindowBatch, frame_to_source_values

if TYPE_CHECKING:
    from tailsmith.generators.model import Model

DEFAULT_WINDOW_COUNT = 2000
_LABEL_COLUMN = "is_rare"
_WEIGHT_COLUMN = "sample_weight"
_ORIGIN_COLUMN = "window_origin"


@dataclass(frozen=True, eq=False)
class LabelledWindows:
    """Windows with labels and sample weights, as arrays and as a frame.

    Attributes:
        values: The signals in the source's units, shape (windows, steps, signals).
        labels: Whether each window is in the rare class, shape (windows,). A window with a soft label
            appears in both classes.
        weights: The sample weights, shape (windows,).
        origins: "real", "near_miss", "generated" or "control", shape (windows,).
        channels: The names along the last axis of `values`.
        frame: One row for each step, with all of the source's columns, and the three arrays as `is_rare`,
            `sample_weight` and `window_origin`. Its `window_id` indexes the arrays.
    """

    values: Array = field(repr=False)
    labels: Array
    weights: Array
    origins: Array
    channels: list[str]
    frame: pd.DataFrame = field(repr=False)


@dataclass(frozen=True, eq=False)
class AugmentedData:
    """The result of `tailsmith.augment`.

    Attributes:
        train: The real training windows, followed by the added ones.
        test: The held-out real windows, which neither the generator nor the validation has seen.
        choice: The amounts that validation chose.
    """

    train: LabelledWindows
    test: LabelledWindows
    choice: MixChoice

    def write_files(self, output_directory: Path) -> None:
        """Write train.parquet, test.parquet and choice.json to `output_directory`, creating it if needed."""
        output_directory.mkdir(parents=True, exist_ok=True)
        for name, windows in (("train", self.train), ("test", self.test)):
            table = pa.Table.from_pandas(windows.frame, preserve_index=False)
            (output_directory / f"{name}.parquet").write_bytes(encode_parquet(table))
        (output_directory / "choice.json").write_text(self.choice.model_dump_json(indent=1))


def augment_job(job: Job, config: TaskConfig) -> AugmentedData:
    """Return the training set of the single scenario of `job` for the task `config`. The model is stored."""
    plan, windows = plan_run(job)
    request = resolve_augmentation(plan.tasks[0].scenario, windows, config)
    model, is_unseen = load_or_train_model(plan, windows, request)
    return build_augmented_data(model, windows, is_unseen, request, config)


def resolve_augmentation(scenario: Scenario, windows: Windows, config: TaskConfig) -> Request:
    """Return the request of `scenario` for the source's `windows`, by default with as many controls.

    Raises:
        InputError: `scenario` defines no rare class, or does not fit the task `config`.
    """
    if scenario.is_series or scenario.edit or scenario.balance or not (scenario.when or scenario.any_of):
        problem = (
            "augment needs a rare class of separate windows; use only 'when' and 'any_of', without paths"
        )
        raise scenario.make_error("when", problem)
    if scenario.gaps:
        raise scenario.make_error("gaps", "augment returns complete windows, like the real ones; remove it")
    for name in (_LABEL_COLUMN, _WEIGHT_COLUMN, _ORIGIN_COLUMN):
        if name in windows.schema.contract.published_columns:
            raise InputError(
                f"augment adds the column {name!r}, which the source has; rename it in the source"
            )
    if scenario.controls is None:
        scenario = scenario.model_copy(update={"controls": scenario.windows})
    request = resolve_scenario(scenario, windows)
    config.resolve_task(request)
    return request


def build_augmented_data(
    model: "Model", windows: Windows, is_unseen: Array, request: Request, config: TaskConfig
) -> AugmentedData:
    """Generate `request` with `model`, and return the training set that validation for `config` chooses.

    `is_unseen` is the mask of the real `windows` that `model` has not seen. They are the test set.
    """
    schema = windows.schema
    batches, generated_tables = zip(*generate_tables(model, windows, request), strict=True)
    values = np.concatenate([batch.values for batch in batches])
    generated = GeneratedWindows(request, values[: request.sample_count], values[request.sample_count :])
    is_rare = find_rare_windows(windows, request, generated.values)
    is_training = find_training_windows(windows, is_unseen) & ~windows.is_overlapping
    data = TrainingData(windows[is_training], is_rare[is_training], generated)

    task = config.build_task(data, ChannelScaler.fit(data.real), generated.conditions)
    pool = WindowPool(data, task)
    choice = choose_mix(pool, config.estimator)
    rows = pool.apply_mix(choice.mix)

    real_table = _build_real_table(data.real)
    tables = [real_table, *(table.select(real_table.column_names) for table in generated_tables)]
    step_indices = rows.indices[:, None] * schema.window_length + np.arange(schema.window_length)
    training_table = pa.concat_tables(tables, promote_options="permissive").take(step_indices.ravel())
    test = windows[is_unseen]
    return AugmentedData(
        train=_label_windows(training_table, schema, rows.is_rare, rows.weights, rows.origins),
        test=_label_windows(
            _build_real_table(test), schema, is_rare[is_unseen], test.weights, np.full(len(test), REAL)
        ),
        choice=choice,
    )


def _build_real_table(windows: Windows) -> pa.Table:
    batch = WindowBatch(np.arange(len(windows)), windows.values, windows.start, windows.conditions)
    return build_real_table(batch, windows.schema)


def _label_windows(
    table: pa.Table, schema: Schema, labels: Array, weights: Array, origins: Array
) -> LabelledWindows:
    """Return the windows of `schema` in `table`, which have one of `labels`, `weights` and `origins` each."""
    window_length = schema.window_length
    weights = weights.astype(float)
    columns = {
        "window_id": np.arange(len(labels)),
        _LABEL_COLUMN: labels,
        _WEIGHT_COLUMN: weights,
        _ORIGIN_COLUMN: origins,
    }
    frame = table.to_pandas().assign(**{name: array.repeat(window_length) for name, array in columns.items()})
    values = frame_to_source_values(frame, schema).reshape(len(labels), window_length, len(schema.channels))
    signal_values = values[:, :, schema.signal_channels]
    return LabelledWindows(signal_values, labels, weights, origins, list(schema.contract.signals), frame)
