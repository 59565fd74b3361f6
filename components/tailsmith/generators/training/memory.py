"""Recovery from running out of GPU memory, by processing fewer items at once."""

import math
from collections.abc import Callable

import numpy as np
import torch

from tailsmith.arrays import Array
from tailsmith.errors import TailsmithError


def run_with_size_backoff[Result](operation: Callable[[int], Result], size: int) -> tuple[Result, int]:
    """Return `operation(size)` and the size that succeeded, halving `size` after each out-of-memory error.

    Raises:
        TailsmithError: The device runs out of memory at size 1.
    """
    while True:
        try:
            return operation(size), size
        except torch.OutOfMemoryError:
            if size == 1:
                raise TailsmithError(
                    "the GPU is out of memory at a batch size of 1; free some, or set TAILSMITH_DEVICE=cpu"
                ) from None
        size = (size + 1) // 2


def map_in_chunks(function: Callable[[Array], Array], items: Array, max_chunk_size: int) -> Array:
    """Return the concatenated results of `function` on equal chunks of `items`.

    A chunk has at most `max_chunk_size` items, and fewer if the device runs out of memory.
    """

    def map_chunks(chunk_size: int) -> Array:
        chunks = np.array_split(items, math.ceil(len(items) / chunk_size))
        return np.concatenate([function(chunk) for chunk in chunks])

    results, _ = run_with_size_backoff(map_chunks, min(len(items), max_chunk_size))
    return results
