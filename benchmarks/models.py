"""Sampling, saving and loading of a `Model`, for the benchmarks that use the library directly."""

from pathlib import Path

import numpy as np

from benchmarks.harness import create_directory_atomically
from tailsmith.arrays import Array
from tailsmith.generators.model import Model
from tailsmith.windows import Request


def generate_values(model: Model, request: Request) -> Array:
    """Return all that `model` generates for `request`, shape (windows, steps, channels)."""
    return np.concatenate([batch.values for batch in model.generate(request)])


def generate_for_conditions(model: Model, conditions: Array) -> Array:
    """Return one window from `model` for each row of `conditions`, shape (windows, conditions)."""
    request = Request(model.schema, len(conditions), row_targets=dict(enumerate(conditions.T)))
    return generate_values(model, request)


def write_model(model: Model, directory: Path) -> None:
    """Write the files of `model` to `directory`, which must not exist."""
    with create_directory_atomically(directory) as temporary_directory:
        for file_name, content in model.to_files().items():
            (temporary_directory / file_name).write_bytes(content)


def read_model(directory: Path) -> Model:
    """Return the model that `write_model` wrote to `directory`."""
    return Model.from_files({path.name: path.read_bytes() for path in directory.iterdir()})
