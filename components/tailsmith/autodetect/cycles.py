"""Finds the step column of machine runs by its values, for sources whose names do not reveal it."""

import numpy as np

from tailsmith.autodetect.entities import factorize_column
from tailsmith.autodetect.row_sample import ColumnsByName
from tailsmith.autodetect.sentinels import parse_numeric_column
from tailsmith.contracts import CsvDialect

_MIN_INCREMENT_FRACTION = 0.85  # The other rows start a run, or follow a missing step.
_MIN_MATCHING_RESTART_FRACTION = 0.9  # A sample of a large source also jumps between runs.
_PROBE_ROW_COUNT = 1000  # Parsed first, so that a column of readings is rejected cheaply.


def find_cycle_column(columns: ColumnsByName, dialect: CsvDialect) -> str | None:
    """Return the one of `columns` that counts up by one, and restarts where another column changes."""
    for name, column in columns.items():
        for rows in (slice(_PROBE_ROW_COUNT), slice(None)):
            numeric_column = parse_numeric_column(column[rows], dialect)
            differences = np.diff(numeric_column.values) if numeric_column else np.zeros(1)
            if (differences == 1).sum() <= _MIN_INCREMENT_FRACTION * len(differences):
                break
        else:
            is_restart = differences < 0
            for other_name in columns.keys() - {name}:
                is_change = np.diff(factorize_column(columns[other_name])) != 0
                match_count = (is_change & is_restart).sum()
                if match_count > _MIN_MATCHING_RESTART_FRACTION * (is_change | is_restart).sum():
                    return name
    return None
