"""Describes the data that ingest left out, in the sentences that `init` prints and `fit` warns with."""

from tailsmith.ingest.summary.counters import ROW_COUNTER_LABELS
from tailsmith.ingest.summary.overview import Overview, list_data_loss_warnings

# The counters of rows that were lost without the contract asking for it, as `where` does.
_DROPPED_ROW_COUNTERS = (
    "rows_malformed",
    "rows_without_time_or_entity",
    "rows_with_unreadable_time",
    "rows_with_stray_time",
    "series_without_a_window",
)


def list_omissions(overview: Overview) -> list[str]:
    """Return a sentence for each kind of row or reading that `overview` counts as dropped."""
    sentences = [
        f"{ROW_COUNTER_LABELS[key]}: {overview[key]:,}." for key in _DROPPED_ROW_COUNTERS if overview.get(key)
    ]
    if flagged_count := sum(counts.get("flagged", 0) for counts in overview["columns"].values()):
        sentences.append(f"Readings that a quality flag marks invalid: {flagged_count:,}.")
    return sentences + list_data_loss_warnings(overview)
