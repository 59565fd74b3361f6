"""Reads a version's generated and real windows as a pandas frame or as arrays."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
import pandas as pd

from tailsmith.arrays import Array
from tailsmith.contracts import Level
from tailsmith.contracts.contract import WEIGHT_COLUMN
from tailsmith.contracts.scenario import CONTROL_COLUMN
from tailsmith.errors import InputError
from tailsmith.names import format_suggestion
from tailsmith.store.real_windows import read_real_tables
from tailsmith.store.versions import Version
from tailsmith.windows import Schema
from tailsmith.windows.tables import append_control_column, convert_to_window_values, frame_to_source_values

RowSelection = Literal["published", "synthetic", "mixed", "training", "held_out"]
_REAL_ONLY_SELECTIONS = ("training", "held_out")


@dataclass(frozen=True, eq=False)
class WindowArrays:
    """Windows as arrays, in the source's units. A category is encoded as the index of its level.

    Attributes:
        values: The readings of the numeric columns, shape (windows, steps, channels). No category, ordinal
            or ramp is among them, so that a model's input does not contain its target.
        labels: The categories and ordinals at each step, as integers, shape (windows, steps, labels).
        conditions: The conditions computed from each window's values, shape (windows, conditions).
        window_id: Shape (windows,). Real windows have negative ids.
        is_synthetic: Shape (windows,).
        is_control: Whether each is a generated window that does not meet the request, shape (windows,).
        weight: The number of windows that each represents, shape (windows,). It is 1, except for the real
            windows of a subsampled source.
        channels: The names along the last axis of `values`.
        label_names: The names along the last axis of `labels`.
        condition_names: The names along the last axis of `conditions`.
        levels: The levels of each category or ordinal, by column name.
    """

    values: Array
    labels: Array
    conditions: Array
    window_id: Array
    is_synthetic: Array
    is_control: Array
    weight: Array
    channels: list[str]
    label_names: list[str]
    condition_names: list[str]
    levels: dict[str, list[Level]]


def read_frame(version: Version, rows: RowSelection) -> pd.DataFrame:
    """Return the selected rows of `version`, the generated ones first.

    Args:
        version: The version or run to read.
        rows: "published" for everything in `data/`, "synthetic" for the generated rows, "training" or
            "held_out" for the real rows of that split, or "mixed" for generated and training rows. Held-out
            rows are never combined with others, so that they cannot leak into training.
    """
    selections = get_args(RowSelection)
    if rows not in selections:
        raise InputError(f"unknown selection {rows!r}; {format_suggestion(rows, selections)}", field="rows")
    frames = [] if rows in _REAL_ONLY_SELECTIONS else list(version.iterate_frames())
    if rows != "published":
        # A rebalanced dataset keeps its real rows in separate files, so whole frames are filtered.
        frames = [frame for frame in frames if frame["is_synthetic"].all()]
    if rows not in ("published", "synthetic"):
        real_tables = read_real_tables(version, "held_out" if rows == "held_out" else "training")
        if not real_tables:
            raise InputError(f"{version.manifest.ref} has no held-out windows; set 'holdout' in its contract")
        if WEIGHT_COLUMN in real_tables[0].column_names:
            frames = [frame.assign(**{WEIGHT_COLUMN: 1}) for frame in frames]
        if version.manifest.controls is not None:
            real_tables = [append_control_column(table, is_control=False) for table in real_tables]
        frames += [table.to_pandas() for table in real_tables]
    return concatenate_frames(frames)


def concatenate_frames(frames: list[pd.DataFrame]) -> pd.DataFrame:
    """Return `frames`, ordered from generated to real, as one frame.

    Real rows lack the identifier columns. Those get nullable types, or pandas would convert them to floats.
    """
    first_frame = frames[0]
    last_frame = frames[-1]
    missing_columns = [
        name for name in first_frame if name not in last_frame or pd.isna(last_frame[name].iloc[0])
    ]
    if missing_columns and not last_frame["is_synthetic"].iloc[0]:  # a generated row's null is a gap
        nullable_types = dict(first_frame[missing_columns].convert_dtypes().dtypes)
        frames = [frame.reindex(columns=first_frame.columns).astype(nullable_types) for frame in frames]
    return pd.concat(frames, ignore_index=True)


def read_arrays(version: Version, rows: RowSelection) -> WindowArrays:
    """Return the windows of `version` as arrays. `rows` selects them as in `read_frame`."""
    schema_json = version.read_schema_json()
    frame = read_frame(version, rows)
    schema = Schema.model_validate_json(schema_json)
    series_length = version.manifest.length
    if series_length and rows not in _REAL_ONLY_SELECTIONS:
        if version.manifest.has_whole_runs:
            raise InputError(
                f"the runs of {version.manifest.ref} differ in length; use `load` or `load_long`"
            )
        if rows == "mixed" and series_length != schema.window_length:
            raise InputError(
                f"series ({series_length} steps) and real windows ({schema.window_length} steps) differ in "
                "length; load 'synthetic' and 'training' separately",
                field="rows",
            )
        schema = schema.with_window_length(series_length)
    values = frame_to_source_values(frame, schema).reshape(-1, schema.window_length, len(schema.channels))
    first_rows = frame[:: schema.window_length]
    has_controls = version.manifest.controls is not None  # otherwise such a column is the source's own
    input_channels = [index for index in schema.numeric_channels if schema.channels[index].slope is None]
    label_channels = [index for index, channel in enumerate(schema.channels) if channel.levels is not None]
    return WindowArrays(
        values=values.take(input_channels, axis=2),
        labels=values.take(label_channels, axis=2).astype(np.int64),
        conditions=schema.compute_conditions(convert_to_window_values(values.copy(), schema)),
        window_id=np.array(first_rows.window_id),
        is_synthetic=np.array(first_rows.is_synthetic),
        is_control=np.array(first_rows[CONTROL_COLUMN])
        if has_controls
        else np.zeros(len(values), dtype=bool),
        weight=np.array(first_rows.get(WEIGHT_COLUMN, np.ones(len(first_rows), dtype=np.int64))),
        channels=[schema.channels[index].name for index in input_channels],
        label_names=[schema.channels[index].name for index in label_channels],
        condition_names=[condition.name for condition in schema.conditions],
        levels={channel.name: channel.levels for channel in schema.channels if channel.levels},
    )
