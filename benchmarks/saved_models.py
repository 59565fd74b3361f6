"""Trained synthesizers that are saved between runs of a benchmark."""

from collections.abc import Callable
from pathlib import Path

import tailsmith
from benchmarks.harness import create_directory_atomically
from tailsmith.synthesizer import Synthesizer


def load_or_train(directory: Path, train: Callable[[], Synthesizer]) -> Synthesizer:
    """Return the synthesizer in `directory`, saving the result of `train` there first if there is none."""
    if not directory.exists():
        with create_directory_atomically(directory) as temporary_directory:
            train().save(temporary_directory)
    return tailsmith.load_model(directory)
