"""Validating a finished scan against the contract's tolerance, and summarizing it as statistics."""

from dataclasses import asdict
from typing import Any

from tailsmith.contracts import Contract
from tailsmith.contracts.violations import Violation, describe_out_of_bounds
from tailsmith.errors import InputError
from tailsmith.ingest.columns.numeric import CellCounts
from tailsmith.ingest.scan import SourceScan
from tailsmith.names import format_suggestion


def validate_scan(scan: SourceScan) -> None:
    """Raise InputError if `scan` kept no rows, left a column empty, or dropped more than the tolerance."""
    if not scan.row_counters["rows"]:
        raise scan.contract.make_error("source", "has no rows; check the path")
    _check_invalid_rows(scan)
    _check_kept_rows(scan)
    _check_empty_columns(scan)
    _check_numeric_columns(scan)


def summarize_scan(scan: SourceScan) -> dict[str, Any]:
    """Return the first ingest statistics of `scan`: its row counters, "columns" and "remarks".

    The later steps add their entries. The keys and the text of the remarks are stored in manifests.
    """
    contract = scan.contract
    column_counts = {name: asdict(parser.cell_counts) for name, parser in scan.value_parsers.items()}
    for name in contract.category_columns:
        column_counts.setdefault(name, asdict(CellCounts()))  # a condition on an entity column

    remarks = [f"{count:,} {remark}" for remark, count in scan.remark_counts.items() if count]
    for name, parser in scan.value_parsers.items():
        if len(parser.dtypes) > 1 and not scan.is_untyped:
            remarks.append(f"{name} is stored as {' and as '.join(sorted(map(str, parser.dtypes)))}")
    if len(contract.source_time_columns) > 1 or contract.time_format:
        published_column = f"the {scan.timeline.kind} column {contract.time_column!r}"
        remarks.append(f"{' and '.join(contract.source_time_columns)} became {published_column}")
    return {**scan.row_counters, "columns": column_counts, "remarks": remarks}


def make_tolerance_error(violation: Violation, contract: Contract, fix: str) -> InputError:
    """Return the error for a `violation` above the tolerance of `contract`, with the advice `fix`."""
    problem = f"{violation}, which exceeds the tolerance of {contract.tolerance:.2%}; {fix}"
    return contract.make_error(violation.field, problem)


def _check_invalid_rows(scan: SourceScan) -> None:
    """Raise InputError if malformed lines, or times that cannot be parsed, exceed the tolerance."""
    contract = scan.contract
    # One invalid line is always tolerated, because a logger that loses power leaves a truncated one.
    min_allowance = 1 if contract.tolerance and scan.kept_row_count else 0
    max_invalid_rows = max(contract.tolerance * scan.row_counters["rows"], min_allowance)

    def check_counter(key: str, field: str, requirement: str, fix: str) -> None:
        row_count = scan.row_counters[key]
        if row_count > max_invalid_rows:
            example = scan.first_invalid_values[key]
            problem = f"{requirement}, but {row_count:,} rows do not, such as {example}; {fix}"
            raise contract.make_error(field, problem)

    check_counter(
        "rows_malformed",
        field="csv",
        requirement="each line must have the same number of fields as the header",
        fix="check the dialect",
    )
    time_columns = " and ".join(contract.source_time_columns)
    expected_format = repr(contract.time_format) if contract.time_format else "2024-01-31 13:00"
    check_counter(
        "rows_with_unreadable_time",
        field="time",
        requirement=f"{time_columns} must contain timestamps, or text in the format {expected_format}",
        fix="specify the format with 'time_format'",
    )


def _check_kept_rows(scan: SourceScan) -> None:
    """Raise InputError, naming the responsible contract key, if every row was dropped."""
    contract = scan.contract
    # If all rows belong to other parameters, `_check_empty_columns` gives the more specific error.
    if scan.kept_row_count or (scan.parameters and scan.row_counters["rows_of_other_parameters"]):
        return
    if scan.row_counters["rows_hidden"]:
        raise contract.make_error("train_until", "it excludes every row; give a later time")
    if scan.row_counters["rows_filtered"]:
        conditions = " and ".join(map(str, scan.filters))
        raise contract.make_error("where", f"no row has {conditions}; check the values")
    problem = "no row has both a time and an entity; check 'time' and 'entity'"
    raise contract.make_error("time" if contract.time else "entity", problem)


def _check_empty_columns(scan: SourceScan) -> None:
    """Raise InputError for a signal or condition that has no readings."""
    contract = scan.contract
    for name, parser in scan.value_parsers.items():
        if contract.long and scan.parameter_row_counts.get(name) == 0:
            suggestion = format_suggestion(name, scan.parameter_name_parser.code_by_level)
            problem = f"no column is named {name!r}, and no selected row has that {contract.long.name}"
            raise contract.make_error(contract.get_field_path(name), f"{problem}; {suggestion}")
        if not parser.has_readings:
            problem = f"{name} has no readings; remove it from the contract"
            if parser.cell_counts.flagged:
                problem = f"{name} has no readings with a valid flag; check 'quality_flags'"
            raise contract.make_error(contract.get_field_path(name), problem)


def _check_numeric_columns(scan: SourceScan) -> None:
    """Raise InputError for a misread thousands separator, or for too many readings out of bounds."""
    contract = scan.contract
    has_decimal_column = any(
        parser.separator_detector.is_decimal_confirmed for parser in scan.numeric_parsers.values()
    )
    for name, parser in scan.numeric_parsers.items():
        separator_problem = parser.separator_detector.describe_problem(has_decimal_column=has_decimal_column)
        if separator_problem:
            raise contract.make_error(contract.get_field_path(name), f"{name} {separator_problem}")
        row_count = parser.cell_counts.out_of_bounds
        if row_count > contract.tolerance * parser.reading_count:
            problem = describe_out_of_bounds(name, parser.spec)
            row_fraction = row_count / parser.reading_count
            violation = Violation(contract.get_field_path(name), name, problem, row_count, row_fraction)
            fix = "widen the bounds, or list sentinel values under 'missing'"
            raise make_tolerance_error(violation, contract, fix)
