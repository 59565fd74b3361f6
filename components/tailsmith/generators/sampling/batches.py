"""Division of a request into batches and shards. Importing this module loads no torch."""

from typing import NamedTuple

from tailsmith.windows import Request

_VALUES_PER_BATCH = 4_000_000
# A rollout step costs about the same for few series as for many, so their batches are larger.
_SERIES_BATCH_FACTOR = 4
_MIN_VALUES_PER_SAMPLE = 80  # bounds the number of tiny windows in a batch


class Shard(NamedTuple):
    """Every `shard_count`-th batch of a request, starting with batch `number`."""

    number: int = 0
    shard_count: int = 1


ALL_BATCHES = Shard()


def compute_batch_starts(request: Request) -> range:
    """Return the id of each batch's first window or series; the range's step is the batch size.

    The result depends on `request` alone, so any division into shards gives the same data.
    """
    values_per_sample = request.schema.values_per_window
    values_per_batch = _VALUES_PER_BATCH
    if request.series:
        values_per_sample *= request.series.windows_per_series
        values_per_batch *= _SERIES_BATCH_FACTOR
    batch_size = max(1, values_per_batch // max(values_per_sample, _MIN_VALUES_PER_SAMPLE))
    return range(0, request.sample_count, batch_size)
