"""The real windows of a source, with their split into training and held-out sets."""

import hashlib
import json
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from safetensors import numpy as safetensors

from tailsmith.arrays import Array
from tailsmith.windows.gaps import GapPatterns, PartialWindows
from tailsmith.windows.schema import Schema

MIN_OBSERVED_EVENTS = 5  # a condition with this many distinct real events counts as observed, not sparse
WINDOWS_PER_SEGMENT = 4  # subsampling a large source keeps segments of this many consecutive windows

# The attributes that have one item for each window, with their keys in windows.safetensors.
# `Windows.digest` hashes them in this order.
_STORED_KEYS = {
    "values": "values",
    "start": "start",
    "position": "position",
    "block": "block",
    "held_out": "held_out",
    "is_overlapping": "extra",
    "weight": "weight",
}
_PARTIAL_FILE = "partial.safetensors"
_GAP_PATTERNS_FILE = "gaps.safetensors"


@dataclass(frozen=True, eq=False)
class Windows:
    """A source's windows, grouped by entity and in time order within each entity.

    Attributes:
        values: Shape (windows, steps, channels), in the source's units.
        start: Each window's start time on `schema.clock`.
        position: Each window's first step, on one axis that all entities share.
        block: The index of each window's time block, which is the unit of the split.
        held_out: Whether each window is held out from training.
        is_overlapping: Whether each window is an additional one, not aligned to the clock, that is used
            only for training.
        ingest_statistics: What ingest filled, merged and dropped.
        weight: If the source was subsampled, how many source windows each window represents. `weights` is
            the same with a default of 1.
        trailing_rows: What series continue from; empty if the entities cannot be continued. "values" holds
            each entity's last rows, shape (entities, 2 × steps, channels), with NaN in gaps, and "after" the
            time of the step that follows them.
        identifier_values: For each of `schema.identifiers` by name, each window's real value as text.
        partial: Further training windows, which lack some signals; or None. They belong to this split, so
            a selection other than `training` has none.
        gap_patterns: What a scenario's `gaps` copies; None if the optional channels have no gaps.
    """

    schema: Schema
    values: Array
    start: Array
    position: Array
    block: Array
    held_out: Array
    is_overlapping: Array
    ingest_statistics: dict[str, Any]
    weight: Array | None = None
    trailing_rows: dict[str, Array] = field(default_factory=dict)
    identifier_values: dict[str, Array] = field(default_factory=dict)
    partial: PartialWindows | None = None
    gap_patterns: GapPatterns | None = None

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, selection: Array) -> "Windows":
        """Return the windows in `selection`, an array of indices or a boolean mask."""
        selected: dict[str, Any] = {name: array[selection] for name, array in self._window_arrays.items()}
        identifier_values = {name: values[selection] for name, values in self.identifier_values.items()}
        return replace(self, **selected, identifier_values=identifier_values, partial=None)

    @property
    def _window_arrays(self) -> dict[str, Array]:
        """The arrays that have one item for each window, by attribute name."""
        arrays = {name: getattr(self, name) for name in _STORED_KEYS}
        return {name: array for name, array in arrays.items() if array is not None}

    @cached_property
    def weights(self) -> Array:
        """How many source windows each window represents, shape (windows,)."""
        return np.ones(len(self), dtype=np.int64) if self.weight is None else self.weight

    @cached_property
    def population_indices(self) -> Array:
        """The indices of the non-overlapping windows, each repeated by its weight."""
        return np.repeat(np.arange(len(self)), self.weights * ~self.is_overlapping)

    @cached_property
    def conditions(self) -> Array:
        """The windows' conditions, shape (windows, conditions)."""
        return self.schema.compute_conditions(self.values)

    @cached_property
    def previous_indices(self) -> Array:
        """For each window, the index of its entity's window that ends where it starts, or -1."""
        entity_levels = self.conditions[:, self.schema.entity_conditions]
        is_new_entity = (np.diff(self.start) <= 0) | np.diff(entity_levels, axis=0).any(axis=1)
        entity_ids = np.r_[0, is_new_entity.cumsum()]
        window_duration = self.schema.window_length * self.schema.clock.step
        keys = pd.MultiIndex.from_arrays([entity_ids, self.start])
        previous_keys = pd.MultiIndex.from_arrays([entity_ids, self.start - window_duration])
        return np.asarray(keys.get_indexer(previous_keys))

    @cached_property
    def training(self) -> "Windows":
        """The windows that are not held out, with the partial ones."""
        return replace(self[~self.held_out], partial=self.partial)

    @cached_property
    def digest(self) -> str:
        """The SHA-256 of the contract, the schema and the windows. It is independent of the source files."""
        digest = hashlib.sha256(self.schema.contract.to_canonical_json().encode())
        digest.update(self.schema.to_canonical_json().encode())
        partial_arrays = vars(self.partial) if self.partial else {}
        for array in (*self._window_arrays.values(), *partial_arrays.values()):
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()

    def count_events(self, is_selected: Array, is_counted: Array | None = None) -> int:
        """Return the number of events, as `assign_event_ids` defines them.

        Args:
            is_selected: A boolean mask of the windows that make up events, shape (windows,).
            is_counted: A mask of the same shape. If given, only the events that contain one of these
                windows are counted.
        """
        event_ids = self.assign_event_ids(is_selected)
        if is_counted is not None:
            event_ids = event_ids[is_counted]
        return len(np.unique(event_ids[event_ids >= 0]))

    def assign_event_ids(self, is_selected: Array) -> Array:
        """Return each window's event, counted from 0, or -1 outside the mask `is_selected`; shape (windows,).

        An event is an unbroken run in time of the selected windows, in any entity. Entities with step numbers
        instead of dates have their own events, unless the contract has `split: time`, which says that they
        share time.
        """
        max_gap = max(self.schema.window_length, self.schema.contract.stride or 0)
        # Subsampling keeps one segment of every `max_weight`. The widest gap that it leaves is from the
        # first segment of one such group to the last segment of the next.
        max_weight = int(self.weights[is_selected].max(initial=1))
        max_gap *= 2 * WINDOWS_PER_SEGMENT * (max_weight - 1) + 1
        selected_positions = self.position[is_selected]
        if not self.schema.clock.is_temporal and self.schema.contract.split != "time":
            entity_levels = self.conditions[is_selected][:, self.schema.entity_conditions]
            _, entity_indices = np.unique(entity_levels, axis=0, return_inverse=True)
            selected_positions = selected_positions + entity_indices * (np.ptp(self.position) + max_gap + 1)
        positions, position_indices = np.unique(selected_positions, return_inverse=True)
        event_ids = np.full(len(self), -1)
        event_ids[is_selected] = np.cumsum(np.diff(positions, prepend=positions[:1]) > max_gap)[
            position_indices
        ]
        return event_ids

    def to_files(self) -> dict[str, bytes]:
        """Return the contents of the files that store these windows, by file name."""
        arrays = {
            _STORED_KEYS[name]: np.ascontiguousarray(array) for name, array in self._window_arrays.items()
        }
        identifier_lists = {name: values.tolist() for name, values in self.identifier_values.items()}
        optional_files = {
            name: safetensors.save({key: np.ascontiguousarray(array) for key, array in vars(part).items()})
            for name, part in ((_PARTIAL_FILE, self.partial), (_GAP_PATTERNS_FILE, self.gap_patterns))
            if part
        }
        return optional_files | {
            "identifiers.json": json.dumps(identifier_lists).encode(),
            "windows.safetensors": safetensors.save(arrays),
            "endings.safetensors": safetensors.save(self.trailing_rows),
            "schema.json": self.schema.model_dump_json(indent=1).encode(),
            "notes.json": json.dumps(self.ingest_statistics, indent=1).encode(),
        }

    @classmethod
    def from_files(cls, files: dict[str, bytes]) -> "Windows":
        """Load the windows from `files`, as returned by `to_files`."""
        arrays = safetensors.load(files["windows.safetensors"])
        trailing_rows_file = files.get("endings.safetensors")
        identifier_lists = json.loads(files.get("identifiers.json", b"{}"))
        partial_file = files.get(_PARTIAL_FILE)
        gap_patterns_file = files.get(_GAP_PATTERNS_FILE)
        return cls(
            partial=PartialWindows(**safetensors.load(partial_file)) if partial_file else None,
            gap_patterns=GapPatterns(**safetensors.load(gap_patterns_file)) if gap_patterns_file else None,
            identifier_values={name: np.array(values) for name, values in identifier_lists.items()},
            schema=Schema.model_validate_json(files["schema.json"]),
            ingest_statistics=json.loads(files["notes.json"]),
            trailing_rows=safetensors.load(trailing_rows_file) if trailing_rows_file else {},
            **{name: arrays[key] for name, key in _STORED_KEYS.items() if key in arrays},
        )
