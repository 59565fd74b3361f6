"""The overview of a source that `tailsmith inspect` prints: its counters, coverage and rare conditions."""

from dataclasses import asdict
from typing import Any

import numpy as np

from tailsmith.ingest.summary.counters import (
    COLUMN_COUNTER_LABELS,
    FILE_REMARKS,
    ROW_COUNTER_LABELS,
    WINDOW_COUNTER_LABELS,
)
from tailsmith.ingest.summary.inline_yaml import escape_unprintable, format_inline_yaml
from tailsmith.ingest.summary.rarity import measure_condition_support
from tailsmith.windows import Windows

type Overview = dict[str, Any]  # the object that `inspect --json` prints

_MAX_LISTED_LEVELS = 12
_MAX_LISTED_NAMES = 20
_UNUSED_STEPS_WARNING_FRACTION = 0.2


def build_overview(windows: Windows) -> Overview:
    """Return the ingest statistics of `windows`, with the range of each column and the rare conditions."""
    schema = windows.schema
    clock = schema.clock
    minima = windows.values.min(axis=(0, 1))
    maxima = windows.values.max(axis=(0, 1))
    ranges = {
        schema.channels[index].name: [float(minima[index]), float(maxima[index])]
        for index in schema.numeric_channels
        if not schema.channels[index].is_circular  # a direction has no range
    }
    return {
        "name": schema.contract.name,
        "frequency": clock.format_interval(),
        "window": schema.window_length,
        "ranges": ranges,
        "signals": list(schema.contract.signals),
        **windows.ingest_statistics,
        "conditions": [_summarize_condition(windows, index) for index in range(len(schema.conditions))],
    }


def format_headline(overview: Overview) -> str:
    """Return four lines on the rows, windows, signals and conditions in `overview`."""
    coverage = overview["coverage"]
    window_count = sum(overview["windows"][key] for key in ("training", "held_out", "left_out_of_sample"))
    series_lengths = f"{coverage['shortest_entity']:,}"
    if coverage["longest_entity"] != coverage["shortest_entity"]:
        series_lengths += f" to {coverage['longest_entity']:,}"
    condition_names = [condition["name"] for condition in overview["conditions"]]
    return (
        f"{overview['name']}: {overview['rows']:,} rows from {coverage['first']} to {coverage['last']}\n"
        f"{coverage['entities']:,} series of {series_lengths} steps of {overview['frequency']}; "
        f"{window_count:,} complete windows of {overview['window']} steps\n"
        f"Signals: {_format_names(overview['signals'])}\n"
        f"Conditions: {_format_names(condition_names) or 'none'}"
    )


def list_data_loss_warnings(overview: Overview) -> list[str]:
    """Return a warning for skipped or transposed files in `overview`, and for many steps in no window."""
    warnings = [f"{remark}." for remark in overview["remarks"] if remark.endswith(FILE_REMARKS)]
    unused_step_count = overview["steps_in_no_window"]
    step_count = max(overview["coverage"]["steps_with"].values())
    if unused_step_count > _UNUSED_STEPS_WARNING_FRACTION * step_count:
        warnings.append(
            f"{unused_step_count:,} steps with readings lie in no complete window; 'inspect' shows the gaps."
        )
    return warnings


def format_overview(overview: Overview) -> str:
    """Return `overview` as text for the terminal."""
    sections = [
        [format_headline(overview)],
        _format_counters(overview),
        _format_coverage(overview),
        _format_gaps(overview["coverage"]),
    ]
    if overview["conditions"]:
        sections.append(_format_rare_conditions(overview["conditions"]))
    if "anomalies" in overview:
        sections.append(_format_anomalies(overview["anomalies"]))
    return "\n\n".join("\n".join(lines) for lines in sections)


def _summarize_condition(windows: Windows, condition_index: int) -> dict[str, Any]:
    """Return one entry of the overview's "conditions"."""
    condition = windows.schema.conditions[condition_index]
    entry: dict[str, Any] = {"name": condition.name, "kind": condition.kind, "summary": condition.summary}
    if not windows.schema.get_levels(condition_index):
        values = windows.conditions[windows.population_indices, condition_index]
        entry |= zip(("min", "median", "max"), np.quantile(values, [0, 0.5, 1]).tolist(), strict=True)
    entry["cases"] = [
        asdict(support) | {"evidence": "observed" if support.is_observed else "sparse"}
        for support in measure_condition_support(windows, condition_index)
    ]
    return entry


def _format_names(names: list[str]) -> str:
    text = ", ".join(map(format_inline_yaml, names[:_MAX_LISTED_NAMES]))
    omitted_count = len(names) - _MAX_LISTED_NAMES
    return f"{text} and {omitted_count:,} more" if omitted_count > 0 else text


def _format_counters(overview: Overview) -> list[str]:
    """Return a line for each nonzero counter, tolerated rule violation and remark."""
    counters = [(label, overview.get(key)) for key, label in ROW_COUNTER_LABELS.items()]
    counters += [(label, overview["windows"].get(key)) for key, label in WINDOW_COUNTER_LABELS.items()]
    return [
        *(f"{label}: {count:,}" for label, count in counters if count),
        *(f"Within the tolerance: {violation}" for violation in overview["rules"]),
        *overview["remarks"],
    ]


def _format_coverage(overview: Overview) -> list[str]:
    """Return the overall coverage, and a table with a row for each column."""
    coverage = overview["coverage"]
    complete_fraction = coverage["complete_steps"] / coverage["steps"]
    rows = [
        [
            format_inline_yaml(name),
            f"{coverage['steps_with'][name] / coverage['steps']:.1%}",
            " to ".join(f"{bound:.5g}" for bound in overview["ranges"].get(name, [])),
            *(f"{counts.get(key, 0):,}" for key in COLUMN_COUNTER_LABELS),
        ]
        for name, counts in overview["columns"].items()
    ]
    return [
        f"Coverage: {complete_fraction:.1%} of the steps have every column, after short gaps are filled",
        *_format_table(["column", "coverage", "range", *COLUMN_COUNTER_LABELS.values()], rows),
    ]


def _format_gaps(coverage: dict[str, Any]) -> list[str]:
    title = f"Gaps too long to fill: {coverage['gaps']:,}"
    if coverage["gaps"]:
        title += ". The longest:"
    return [title, *(f"  {gap['steps']:,} steps from {gap['from']}" for gap in coverage["longest_gaps"])]


def _format_anomalies(stretches: list[dict[str, Any]]) -> list[str]:
    if not stretches:
        return ["Anomalous stretches: none."]
    lines = [
        "Most anomalous stretches. The score is a multiple of a typical window's distance from the others."
    ]
    for stretch in stretches:
        entity = "".join(f"{name} {value}, " for name, value in stretch["entity"].items())
        channels = ", ".join(f"{name} {word}" for name, word in stretch["channels"].items())
        line = f"  {stretch['score']:5.1f}  {entity}{stretch['first']} to {stretch['last']}: {channels}"
        lines.append(escape_unprintable(line))
    return lines


def _format_rare_conditions(conditions: list[dict[str, Any]]) -> list[str]:
    rows = [row for condition in conditions for row in _format_condition_rows(condition)]
    return [
        "Rare conditions. An event is one uninterrupted episode. The first column fits a scenario's 'when'.",
        *_format_table(["when", "fraction", "windows", "events", "held-out events", "evidence"], rows),
    ]


def _format_condition_rows(condition: dict[str, Any]) -> list[list[str]]:
    """Return the table rows of one condition. Comments are rows of one cell."""
    name = format_inline_yaml(condition["name"])
    rows = []
    if "median" in condition:
        distribution = f"{condition['min']:.4g} to {condition['max']:.4g}, median {condition['median']:.4g}"
        rows.append([f"# the {condition['summary']} of {name}: {distribution}"])
    for support in condition["cases"][:_MAX_LISTED_LEVELS]:
        rows.append(
            [
                f"{name}: {format_inline_yaml(support['when'])}",
                f"{support['share']:.1%}",
                *(f"{support[key]:,}" for key in ("windows", "events", "held_out_events")),
                support["evidence"] if support["windows"] else "never seen",
            ]
        )
    omitted_count = len(condition["cases"]) - _MAX_LISTED_LEVELS
    if omitted_count > 0:
        rows.append([f"# and {omitted_count:,} more frequent levels of {name}"])
    return rows


def _format_table(header: list[str], rows: list[list[str]]) -> list[str]:
    """Return the indented lines of a table: the first column left-aligned, and the others right-aligned.

    A row of one cell spans all columns.
    """
    all_rows = [header, *rows]
    widths = [max(len(row[column]) for row in all_rows if len(row) > 1) for column in range(len(header))]
    lines = []
    for row in all_rows:
        cells = [row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]
        lines.append("  " + "  ".join(cells).rstrip())
    return lines
