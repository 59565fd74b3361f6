"""The array type used in signatures, and batching. Windows have the shape (windows, steps, channels)."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def split_into_batches(items: Array, values_per_item: int, max_values: int) -> list[Array]:
    """Return `items` in nonempty batches along axis 0, of about `max_values` / `values_per_item` items."""
    return np.array_split(items, min(1 + len(items) * values_per_item // max_values, len(items)))
