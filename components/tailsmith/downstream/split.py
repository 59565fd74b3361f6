"""Finding the rare real windows, and splitting windows by their events: unbroken runs of rare windows."""

from dataclasses import replace

import numpy as np

from tailsmith.arrays import Array
from tailsmith.gate import Reference
from tailsmith.gate.evidence import Support, find_support
from tailsmith.ingest.split import purge_overlapping_windows
from tailsmith.windows import Request, Windows


def find_real_support(windows: Windows, request: Request, generated: Array) -> Support:
    """Return which of `windows`, overlapping ones too, meet `request` and each of its stages.

    A single number or a table of rows is met near the conditions of `generated`, shape (windows, steps,
    channels). If that is empty, every window meets them.
    """
    if request.edit:
        # An edit also preserves the other conditions of its originals, but those do not make a window rare.
        row_targets = {index: request.row_targets[index] for index in request.requested_conditions}
        request = Request(request.schema, request.sample_count, row_targets=row_targets)
    reference = Reference(replace(windows, is_overlapping=np.zeros(len(windows), dtype=bool)))
    return find_support(reference, request, windows.schema.compute_conditions(generated))


def find_rare_windows(windows: Windows, request: Request, generated: Array | None = None) -> Array:
    """Return a mask of the `windows` that meet `request`. `generated` is as in `find_real_support`."""
    if generated is None:
        generated = windows.values[:0]
    return find_real_support(windows, request, generated).meets_request


def find_training_windows(windows: Windows, is_held_out: Array) -> Array:
    """Return a mask of the `windows` that share no step with any in the mask `is_held_out`."""
    is_kept = np.ones(len(windows), dtype=bool)
    window_length = windows.schema.window_length
    return ~is_held_out & purge_overlapping_windows(windows.position, is_held_out, is_kept, window_length)


def sample_events(event_ids: Array, event_count: int, rng: np.random.Generator) -> Array:
    """Return `event_count` distinct ids of `event_ids`, in which -1 is no event.

    For equal states of `rng`, a smaller sample is a prefix of a larger one.
    """
    return rng.permutation(np.unique(event_ids[event_ids >= 0]))[:event_count]


def resplit_windows(windows: Windows, is_training: Array, is_held_out: Array) -> Windows:
    """Return `windows` with the split of the masks `is_training` and `is_held_out`, without all others.

    The masks apply to the anchored windows. An overlapping window stays if training windows cover it.
    """
    is_anchored = ~windows.is_overlapping
    is_training = is_training & is_anchored
    is_held_out = is_held_out & is_anchored
    indices = np.arange(len(windows))
    previous = np.maximum.accumulate(np.where(is_anchored, indices, 0))
    following = np.minimum.accumulate(np.where(is_anchored, indices, indices[-1])[::-1])[::-1]
    position = windows.position
    is_between = (position[previous] < position) & (position < position[following])
    has_no_gap = position[following] - position[previous] <= windows.schema.window_length
    is_covered = is_training[previous] & is_training[following] & is_between & has_no_gap
    return replace(windows, held_out=is_held_out)[is_training | is_covered | is_held_out]


def assign_folds(blocks: Array, event_ids: Array, fold_count: int) -> Array:
    """Return each window's fold, from 0 to `fold_count` - 1, given its time block and event; (windows,).

    Events and `blocks` are assigned in turn. The other windows of an event's block go with that event,
    because its near misses are among them.
    """
    distinct_blocks, block_indices = np.unique(blocks, return_inverse=True)
    block_folds = np.arange(len(distinct_blocks)) % fold_count
    is_rare = event_ids >= 0
    block_folds[block_indices[is_rare]] = event_ids[is_rare] % fold_count
    return np.where(is_rare, event_ids % fold_count, block_folds[block_indices])
