"""Building the channels of category columns, and the identifiers of entity columns."""

import unicodedata

import numpy as np
import pyarrow as pa

from tailsmith.contracts import Contract, Level
from tailsmith.contracts.columns import MAX_LEVELS
from tailsmith.contracts.scenario import MAX_WINDOWS
from tailsmith.contracts.violations import Violation, describe_unlisted_levels
from tailsmith.ingest.columns.categorical import find_level_indices
from tailsmith.ingest.columns.numeric import canonicalize_value
from tailsmith.ingest.columns.text import get_natural_sort_key
from tailsmith.ingest.rows import ObservedLevels, SortedRows
from tailsmith.windows import Channel, Identifier

_MIN_WINDOWS_PER_ENTITY = 5  # on average, for an entity column to be a condition and not an identifier


def find_recurring_entity_columns(rows: SortedRows, contract: Contract) -> list[str]:
    """Return the entity columns of `contract` whose values each span many windows of `rows`.

    They become conditions, although the contract does not declare them as such.
    """
    rows_per_step = max(len(rows.scan.parameters), 1)
    window_count = len(rows.instants) / rows_per_step / contract.window
    max_level_count = min(MAX_LEVELS, window_count / _MIN_WINDOWS_PER_ENTITY)
    return [
        name
        for name in contract.entity
        if name not in contract.category_columns
        and len(set(rows.observed_levels[name].levels)) <= max_level_count
    ]


def build_category_channel(
    name: str, observed: ObservedLevels, order: list[Level] | None, contract: Contract
) -> Channel:
    """Return the channel of a category column.

    Args:
        name: The column.
        observed: The levels that it contains.
        order: An ordinal's levels. Without it, the observed levels are sorted in natural order.
        contract: Named in errors.
    """
    field = contract.get_field_path(name)
    distinct_levels = set(observed.levels)
    if len(distinct_levels) > MAX_LEVELS:
        problem = (
            f"{name} has {len(distinct_levels):,} levels, and the limit is {MAX_LEVELS}; is it a category?"
        )
        raise contract.make_error(field, problem)
    if order:
        _check_order_covers_levels(name, observed, order, contract)
    try:
        sorted_levels = order or sorted(distinct_levels, key=get_natural_sort_key)
        levels = pa.array(sorted_levels).cast(observed.dtype).to_pylist()
    except pa.ArrowException:
        problem = f"'order' must list values of the type of {name}, {observed.dtype}"
        raise contract.make_error(field, problem) from None
    if not isinstance(levels[0], Level):
        problem = f"{name} has the type {observed.dtype}; a category must be text or numbers"
        raise contract.make_error(field, problem)

    if order:
        baseline = 0
    elif 0 in levels:  # also matches False
        baseline = levels.index(0)
    else:
        row_counts = np.bincount(find_level_indices(observed.levels, levels), observed.row_counts)
        baseline = int(row_counts.argmax())
    return Channel(name=name, dtype=str(observed.dtype), levels=levels, baseline=baseline)


def build_identifier(name: str, rows: SortedRows) -> Identifier:
    """Return the identifier for the entity column `name` of `rows`, from which generated IDs continue.

    It keeps the source's integer type if that can hold the IDs of the largest possible request.
    """
    observed = rows.observed_levels[name]
    dtype = observed.dtype
    if not (pa.types.is_integer(dtype) or pa.types.is_floating(dtype) or pa.types.is_boolean(dtype)):
        return Identifier(name=name, dtype="string" if dtype == "string" else "large_string", next=0)
    # The IDs of rows that `where` or `train_until` excluded are in use too.
    all_ids = map(canonicalize_value, rows.scan.entity_parsers[name].code_by_level)
    numeric_ids = [value for value in all_ids if isinstance(value, int | float)]
    next_id = int(max([*observed.levels, *numeric_ids])) + 1
    fits_dtype = pa.types.is_integer(dtype) and next_id + MAX_WINDOWS <= np.iinfo(str(dtype)).max
    return Identifier(name=name, dtype=str(dtype) if fits_dtype else "int64", next=next_id)


def describe_similar_levels(channels: list[Channel]) -> list[str]:
    """Return a remark for each level of `channels` that looks like another spelling of an earlier one.

    They are not merged, because only the user can tell whether they are the same.
    """
    remarks = []
    for channel in channels:
        first_level_by_key: dict[str, Level] = {}
        for level in channel.levels or []:
            key = unicodedata.normalize("NFKC", str(level)).casefold().rstrip(".")
            first_level = first_level_by_key.setdefault(key, level)
            if first_level != level:
                remarks.append(
                    f"{channel.name} has both {first_level!r} and {level!r}, which are kept as two levels"
                )
    return remarks


def _check_order_covers_levels(
    name: str, observed: ObservedLevels, order: list[Level], contract: Contract
) -> None:
    """Raise InputError if the column `name` has `observed` levels that `order` does not list."""
    is_unlisted = np.array(find_level_indices(observed.levels, order)) < 0
    if not is_unlisted.any():
        return
    field = contract.get_field_path(name)
    unlisted_levels = [observed.levels[index] for index in np.flatnonzero(is_unlisted)]
    row_count = int(observed.row_counts[is_unlisted].sum())
    row_fraction = row_count / int(observed.row_counts.sum())
    violation = Violation(
        field, name, describe_unlisted_levels(name, unlisted_levels), row_count, row_fraction
    )
    raise contract.make_error(field, f"{violation}; add them to 'order' or to 'missing'")
