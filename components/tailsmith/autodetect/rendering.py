"""Renders an inferred contract and scenario as commented YAML."""

from typing import Any

from tailsmith.autodetect.draft import ContractDraft
from tailsmith.autodetect.starter_scenario import StarterScenario
from tailsmith.contracts import CsvDialect
from tailsmith.ingest.summary.inline_yaml import escape_unprintable, format_inline_yaml

# The contract's keys, in the order in which they are written.
_DEFAULT_COMMENTS = {
    "name": "the name of this source in the store",
    "source": "a file, directory or glob; a relative path is relative to this file",
    "exclude": "these files are left out, such as a test set",
    "path_columns": "labels from each file's path, which hold for all of its rows",
    "long": "long format: one row per parameter and time",
    "time": "the column or columns that order the rows",
    "time_format": "the format of the time",
    "timezone": "windows are aligned to this time zone",
    "entity": "identifies each series; no window spans two series",
    "where": "only rows that pass these filters are used",
    "train_until": "later rows are hidden from the generator and from validation",
    "frequency": "the interval between steps",
    "window": "steps per window",
    "missing": "values that mean a missing reading",
    "counter_jumps": "whether an increase that may be a real extreme or a swapped meter is kept",
    "csv": "the format of the files",
    "signals": "the columns to generate; min and max bound each reading",
    "conditions": "what a scenario can request; each is summarised to one value per window",
    "change_flags": "each marks the changes of a label, and is computed from it",
    "quality_flags": "a reading with one of these flags is a gap",
}
_BLOCK_KEYS = ("csv", "signals", "conditions", "quality_flags")  # Written with one entry per line.
_CONTROLS_COMMENT = "generated windows that do not meet 'when', so that 'synthetic' does not mean 'rare'"
_COMMENTS_FOR_ABSENT_KEYS = {
    "time": "# No time column is set, so the rows are used in source order.",
    "train_until": "# train_until: 2030-12-31  # hides your test period from training and validation",
    "where": "# where: {quality: good}  # uses only the matching rows",
}


def render_contract(draft: ContractDraft) -> str:
    """Return `draft` as YAML, with a comment on each key and a list of the unused columns."""
    lines = ["# Inferred by 'tailsmith init' from column names and values. Review each line."]
    for key, default_comment in _DEFAULT_COMMENTS.items():
        value = draft.fields.get(key)
        if value is None or value in ([], {}):
            continue
        if key not in _BLOCK_KEYS:
            lines.append(_format_entry(key, value, draft.key_comments.get(key, default_comment)))
            continue
        lines.append(f"{key}:  # {default_comment}")
        entries = _drop_dialect_defaults(value) if key == "csv" else value
        for name, settings in entries.items():
            lines.append("  " + _format_entry(name, settings, draft.column_comments.get((key, name), "")))

    lines.append("")
    lines += [comment for key, comment in _COMMENTS_FOR_ABSENT_KEYS.items() if draft.fields.get(key) is None]
    if draft.unused_columns:
        lines += ["", "# Unused columns. To use one, add it under signals or conditions."]
        for name, reason in draft.unused_columns.items():
            lines.append(f"#   {format_inline_yaml(name)}: {escape_unprintable(reason)}")
    return "\n".join(lines).rstrip() + "\n"


def render_scenario(scenario: StarterScenario) -> str:
    """Return `scenario` as YAML, with a comment on the real windows that meet its condition."""
    lines = [
        "# A starter scenario. 'tailsmith inspect' lists the other rare conditions in the source.",
        _format_entry("name", scenario.name),
        _format_entry("windows", scenario.window_count, "the number of windows to generate"),
        _format_entry("seed", 0),
    ]
    support = scenario.support
    if support is None:
        lines.append("# Without 'when', the windows follow the distribution of the whole source.")
    else:
        comment = (
            f"met by {support.windows:,} real windows ({support.share:.0%}) "
            f"in {support.events:,} separate events"
        )
        lines += ["when:", "  " + _format_entry(support.condition, scenario.requested_value, comment)]
        lines.append(_format_entry("controls", scenario.window_count, _CONTROLS_COMMENT))
    return "\n".join(lines) + "\n"


def _format_entry(key: str, value: Any, comment: str = "") -> str:
    entry = f"{format_inline_yaml(key)}: {format_inline_yaml(value)}"
    return f"{entry}  # {escape_unprintable(comment)}" if comment else entry


def _drop_dialect_defaults(csv_fields: dict[str, Any]) -> dict[str, Any]:
    """Return `csv_fields` without default values. The delimiter stays, so that the section is not empty."""
    defaults = CsvDialect().model_dump()
    return {key: value for key, value in csv_fields.items() if key == "delimiter" or value != defaults[key]}
