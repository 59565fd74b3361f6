"""Infers every field of a contract but `window` from a sample of rows."""

import shlex
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from tailsmith.arrays import Array
from tailsmith.autodetect.column_names import has_meaning
from tailsmith.autodetect.column_profile import ColumnProfile
from tailsmith.autodetect.cycles import find_cycle_column
from tailsmith.autodetect.derived import check_single_unit, is_unit_column
from tailsmith.autodetect.draft import ContractDraft
from tailsmith.autodetect.entities import (
    compute_group_ids,
    count_groups,
    factorize_column,
    have_overlapping_files,
    infer_entity_columns,
    is_determined_by,
    is_label_of_overlap,
    is_one_series_per_file,
)
from tailsmith.autodetect.entries import add_column_entries, list_selected_columns
from tailsmith.autodetect.labels import fill_absent_labels
from tailsmith.autodetect.long_format import find_unit_column, infer_long_format
from tailsmith.autodetect.machine_labels import infer_change_flags, infer_remaining_life
from tailsmith.autodetect.overrides import Overrides, resolve_column_names
from tailsmith.autodetect.path_labels import infer_path_label
from tailsmith.autodetect.quality_flags import InferredFlag, infer_quality_flags
from tailsmith.autodetect.row_order import compute_positive_intervals, has_mixed_intervals, sort_rows
from tailsmith.autodetect.row_sample import ColumnsByName
from tailsmith.autodetect.time_columns import TimeAxis, infer_time_axis
from tailsmith.autodetect.time_zone import infer_time_zone
from tailsmith.contracts import CsvDialect
from tailsmith.contracts.filters import parse_where
from tailsmith.durations import format_duration_ns, parse_frequency_ns
from tailsmith.errors import InputError
from tailsmith.ingest.columns.names import find_column_indices
from tailsmith.ingest.columns.text import normalize_text
from tailsmith.ingest.path_columns import extract_path_values
from tailsmith.ingest.resample.frequency import estimate_step
from tailsmith.ingest.source import SOURCE_FILE_COLUMN
from tailsmith.windows.clock import NANOSECONDS_PER_DAY

_MIN_MONTH_NANOSECONDS = 28 * NANOSECONDS_PER_DAY


class SeriesDimensions(NamedTuple):
    """What the choice of a window length depends on."""

    step: int | None  # In nanoseconds; None if steps have no duration.
    entity_lengths: Array  # In steps, shape (entities,).


def infer_fields(draft: ContractDraft, columns: ColumnsByName, overrides: Overrides) -> SeriesDimensions:
    """Add the fields inferred from the sampled `columns` to `draft`, unless `overrides` sets them."""
    return _FieldInference(draft, columns, overrides).run()


class _FieldInference:
    """The inference steps. A step removes the columns that it assigns from `unassigned`."""

    def __init__(self, draft: ContractDraft, columns: ColumnsByName, overrides: Overrides) -> None:
        self.draft = draft
        self.columns = columns
        self.overrides = overrides
        self.dialect = CsvDialect(**draft.fields["csv"] or {})
        self.row_count = len(next(iter(columns.values())))
        self.user_columns = {
            key: resolve_column_names(key, overrides[key], list(columns))
            for key in ("time", "entity", "long", "quality_flags")
            if key in overrides
        }
        self.unassigned: ColumnsByName = {}
        for name, column in columns.items():
            if pa.types.is_nested(column.type):
                draft.unused_columns[name] = f"unsupported type {column.type}"
            elif name != SOURCE_FILE_COLUMN:
                self.unassigned[name] = column

    def run(self) -> SeriesDimensions:
        time_axis = self._add_time()
        long_columns = self._add_long_format(time_axis)
        parameter_keys = [factorize_column(long_columns["name"])] if long_columns else []
        entity_ids = self._add_entity(time_axis, parameter_keys)
        entity_count = int(entity_ids.max()) + 1

        series_ids = compute_group_ids([entity_ids, *parameter_keys], self.row_count)
        step, rows_per_step = self._add_frequency(time_axis, series_ids)
        # In long format, an entity is as long as its longest parameter.
        entity_lengths = np.zeros(entity_count)
        np.maximum.at(entity_lengths, entity_ids, np.bincount(series_ids)[series_ids] / rows_per_step)

        row_order = sort_rows(time_axis, entity_ids)
        profiles = self._profile_parameters(long_columns, row_order, entity_ids) if long_columns else []
        for name in self.draft.fields["entity"]:
            self.unassigned.pop(name, None)
        for name, column in self.unassigned.items():
            profiles.append(self._profile_rows(name, column, row_order, entity_ids))
        per_reading_names = None
        if time_axis and parameter_keys:
            per_reading_names = self._find_per_reading_columns(time_axis, entity_ids, parameter_keys[0])
        self._add_columns(profiles, entity_count, per_reading_names, bool(time_axis and time_axis.has_dates))
        if time_axis and "amount" not in self.overrides and has_mixed_intervals(time_axis, series_ids):
            self._mark_amounts(profiles)
        self._suggest_long_format()
        return SeriesDimensions(step, entity_lengths.astype(int))

    def _add_time(self) -> TimeAxis | None:
        """Set `time`, `time_format` and `timezone`."""
        user_names = self.user_columns.get("time")
        candidates = self.unassigned if user_names is None else self.columns
        time_axis = infer_time_axis(candidates, self.dialect, user_names, self.overrides.get("time_format"))
        if not time_axis and user_names is None and (name := find_cycle_column(candidates, self.dialect)):
            time_axis = infer_time_axis(candidates, self.dialect, [name], None)
        if not time_axis:
            return None
        names = time_axis.column_names
        for name in names:
            self.unassigned.pop(name, None)
        self.draft.fields["time"] = names if len(names) > 1 else names[0]
        self.draft.fields["time_format"] = time_axis.time_format
        self.draft.fields.setdefault("timezone", infer_time_zone(self.unassigned, time_axis, self.dialect))
        if time_axis.is_time_of_day:
            self.draft.key_comments["time"] = "time of day only; a new day starts whenever it decreases"
        return time_axis

    def _add_long_format(self, time_axis: TimeAxis | None) -> ColumnsByName:
        """Set `long`. Return its columns under the keys name, value and unit, or {} for wide format."""
        user_names = self.user_columns.get("long")
        if user_names is None:
            long_format = infer_long_format(self.unassigned, time_axis, self.dialect) if time_axis else None
        elif not user_names:
            long_format = None
        elif len(user_names) == 2 and len(set(user_names) & set(self.unassigned)) == 2:
            long_format = {"name": user_names[0], "value": user_names[1]}
        else:
            raise InputError("give two columns: the parameter names, and then their values", "long")
        self.draft.fields["long"] = long_format
        if not long_format:
            return {}

        unit_name = find_unit_column(self.unassigned, factorize_column(self.unassigned[long_format["name"]]))
        if unit_name and unit_name not in long_format.values():
            long_format["unit"] = unit_name
        return {key: self.unassigned.pop(name) for key, name in long_format.items()}

    def _add_entity(self, time_axis: TimeAxis | None, parameter_keys: list[Array]) -> Array:
        """Set `entity` and `path_columns`, and return the entity ID of each row."""
        file_names = self.columns[SOURCE_FILE_COLUMN]
        label = infer_path_label(file_names, time_axis, list(self.unassigned))
        names = self.user_columns.get("entity")
        if names is None:
            names = infer_entity_columns(self.unassigned, time_axis, parameter_keys)
            if time_axis and is_label_of_overlap(self.columns, names, file_names, time_axis):
                names = []
            # Parquet writers split one series into files at arbitrary rows, so a time must confirm it.
            may_split_by_file = not names and (time_axis or self.draft.fields["csv"])
            has_fault = not names and any(has_meaning(name, "fault") for name in self.unassigned)
            if (
                (may_split_by_file and is_one_series_per_file(file_names, time_axis, parameter_keys))
                or (label and (label.is_fault or has_fault))
                or (has_fault and have_overlapping_files(file_names, time_axis, parameter_keys))
            ):
                names = [SOURCE_FILE_COLUMN, *names]
                self.draft.key_comments["entity"] = "each file is a separate series"
        if label and (label.is_fault or SOURCE_FILE_COLUMN in names):
            self.draft.fields["path_columns"] = {label.name: label.pattern}
            self.unassigned[label.name] = extract_path_values(file_names, label.pattern)
        self.draft.fields["entity"] = names
        return compute_group_ids([factorize_column(self.columns[name]) for name in names], self.row_count)

    def _add_frequency(self, time_axis: TimeAxis | None, series_ids: Array) -> tuple[int | None, float]:
        """Set `frequency`. Return the step in nanoseconds, if it is a duration, and the rows per step."""
        if not time_axis:
            return None, 1
        intervals = compute_positive_intervals(time_axis, series_ids)
        if not len(intervals):
            return None, 1
        is_temporal = time_axis.times.kind != "step"
        step, is_regular = estimate_step(intervals, is_temporal)
        if is_temporal and step >= _MIN_MONTH_NANOSECONDS:  # Ingest explains why months are unsupported.
            return None, 1

        fields = self.draft.fields
        if "frequency" not in fields:
            fields["frequency"] = format_duration_ns(step) if is_temporal else step
            if not is_regular:
                self.draft.key_comments["frequency"] = (
                    "the times are irregular; rows in one step are averaged"
                )
        elif is_temporal:
            with suppress(ValueError):  # Ingest reports an invalid frequency.
                step = parse_frequency_ns(fields["frequency"]) or step
        rows_per_step = max(step / float(np.median(intervals)), 1)
        return (step if is_temporal else None), rows_per_step

    def _profile_rows(
        self, name: str, column: pa.Array, rows: Array, entity_ids: Array, unit: str | None = None
    ) -> ColumnProfile:
        """Return the profile of `column` at the indices `rows`."""
        user_sentinels = self.overrides.get("missing")
        return ColumnProfile.from_cells(
            name, column.take(rows), rows, entity_ids[rows], self.dialect, user_sentinels, unit
        )

    def _profile_parameters(
        self, long_columns: ColumnsByName, row_order: Array, entity_ids: Array
    ) -> list[ColumnProfile]:
        """Return one profile for each parameter of a source in long format."""
        encoded = long_columns["name"].take(row_order).dictionary_encode()
        parameter_codes = encoded.indices.fill_null(-1).to_numpy()
        profiles = []
        for code, parameter in enumerate(encoded.dictionary.to_pylist()):
            name = normalize_text(str(parameter))
            if not name:
                continue
            rows = row_order[parameter_codes == code]
            unit = long_columns["unit"][rows[0]].as_py() if "unit" in long_columns else None
            unit = normalize_text(unit) if unit else None
            profile = self._profile_rows(name, long_columns["value"], rows, entity_ids, unit)
            profiles.append(replace(profile, is_parameter=True))
        return profiles

    def _find_per_reading_columns(
        self, time_axis: TimeAxis, entity_ids: Array, parameter_codes: Array
    ) -> set[str]:
        """Return the unassigned columns of a long table that describe a reading or parameter, not a step."""
        step_ids = compute_group_ids([entity_ids, time_axis.times.instants], self.row_count)
        names = set()
        for name, column in self.unassigned.items():
            codes = factorize_column(column)
            is_per_parameter = count_groups([codes]) > 1 and is_determined_by(codes, [parameter_codes])
            if is_per_parameter or not is_determined_by(codes, [step_ids]):
                names.add(name)
        return names

    def _add_columns(
        self,
        profiles: list[ColumnProfile],
        entity_count: int,
        per_reading_names: set[str] | None,
        has_dates: bool,
    ) -> None:
        """Set `signals`, `conditions`, `missing` and `quality_flags`. `per_reading_names` is None if wide."""
        filter_names = self._find_filter_columns()
        candidates = {name: column for name, column in self.unassigned.items() if name not in filter_names}
        flag_names = self.user_columns.get("quality_flags")
        selected_names = list_selected_columns(self.overrides, list(candidates))
        flags = infer_quality_flags(candidates, profiles, per_reading_names, flag_names, selected_names)
        file_codes = factorize_column(self.columns[SOURCE_FILE_COLUMN])
        profiles = [fill_absent_labels(_mask_flagged(profile, flags), file_codes) for profile in profiles]

        exclusions = {}
        for profile in profiles:
            name = profile.name
            if name in filter_names and profile.is_categorical:
                exclusions[name] = "used by 'where' to filter rows"
            elif name in flags:
                exclusions[name] = "a quality flag"
            elif name in (per_reading_names or ()) and not profile.is_fault:
                exclusions[name] = "describes one reading or parameter, not a step"
            elif is_unit_column(profile):
                if not filter_names and "signals" not in self.overrides:
                    check_single_unit(profile)
                exclusions[name] = "a unit of measurement"
        ramps = {}
        if not self.overrides.keys() & {"signals", "conditions"}:
            ramps = self._add_machine_labels(
                [profile for profile in profiles if profile.name not in exclusions], has_dates
            )
            computed_names = [*ramps, *(self.draft.fields["change_flags"] or {})]
            profiles = [profile for profile in profiles if profile.name not in computed_names]
        add_column_entries(self.draft, profiles, entity_count, exclusions, ramps, self.overrides)
        self._add_quality_flags(flags)

    def _add_machine_labels(
        self, profiles: list[ColumnProfile], has_dates: bool
    ) -> dict[str, dict[str, Any]]:
        """Set `change_flags`, and return the conditions for remaining life."""
        self.draft.fields["change_flags"] = infer_change_flags(profiles) or None
        # Dated series drift with the seasons too, and rows that are left out would cut runs short.
        return infer_remaining_life(profiles, may_derive=not (has_dates or "train_until" in self.overrides))

    def _mark_amounts(self, profiles: list[ColumnProfile]) -> None:
        """Set `amount` for the signals among `profiles` whose name or unit is that of an amount."""
        for profile in profiles:
            entry = self.draft.fields["signals"].get(profile.name, {})
            is_named_amount = has_meaning(f"{profile.name} {profile.unit or ''}", "amount")
            if is_named_amount and entry.get("min") == 0 and "/" not in (profile.unit or ""):
                entry["amount"] = True
                self.draft.column_comments["signals", profile.name] = "scaled from its interval to the step"

    def _add_quality_flags(self, flags: dict[str, InferredFlag]) -> None:
        """Set `quality_flags` to those of `flags` that invalidate a used column and have no other role."""
        fields = self.draft.fields
        used_names = [*fields["signals"], *fields["conditions"]]
        for name, flag in flags.items():
            if name not in used_names and (entry := flag.build_entry(used_names)):
                fields.setdefault("quality_flags", {})[name] = entry
                del self.draft.unused_columns[name]

    def _find_filter_columns(self) -> set[str]:
        """Return the unassigned columns that `where` tests."""
        names = list(self.unassigned)
        tested_names = [row_filter.column for row_filter in parse_where(self.draft.fields.get("where", []))]
        return {names[index] for index in find_column_indices(tested_names, names).values()}

    def _suggest_long_format(self) -> None:
        """Add a comment if there is an entity and only one signal, which may be unrecognized long format."""
        fields = self.draft.fields
        if len(fields["signals"]) == 1 and fields["entity"] and not fields["long"]:
            arguments = shlex.join([fields["entity"][-1], *fields["signals"]])
            comment = f"if this column names different quantities, run init with --long {arguments}"
            self.draft.key_comments.setdefault("entity", comment)


def _mask_flagged(profile: ColumnProfile, flags: dict[str, InferredFlag]) -> ColumnProfile:
    """Return `profile` without the readings that any of `flags` marks invalid."""
    for flag in flags.values():
        if flag.invalid_flags and profile.name in (flag.marked_names or [profile.name]):
            profile = profile.mask_rows(flag.is_invalid)
    return profile
