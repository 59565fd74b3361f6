"""Garbage collector settings for Tailsmith's own processes."""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager

_ALLOCATIONS_PER_COLLECTION = 50_000


def reduce_garbage_collection() -> None:
    """Collect less often in this process, and not at all while it exits.

    Importing torch and Prefect creates a million long-lived objects. With Python's defaults, scanning them
    takes a third of a short process's time.
    """
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    atexit.register(gc.freeze)


@contextmanager
def suspend_garbage_collection() -> Iterator[None]:
    """Collect nothing during the imports in this context, and never scan the objects that they create."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
