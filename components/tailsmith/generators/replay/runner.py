"""Applying a tensor function to any number of rows, by replaying recordings of a few batch sizes."""

import threading
from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache
from itertools import chain

import numpy as np
import torch
from torch import Tensor

from tailsmith.generators.replay.kernels import build_kernels
from tailsmith.generators.replay.numpy_kernels import Kernel
from tailsmith.generators.replay.optimization import hoist_invariants, reuse_buffers
from tailsmith.generators.replay.recording import record_operations

# Each batch size is recorded separately, so they are few: powers of this factor below the largest.
_BATCH_SIZE_FACTOR = 4
_MIN_BATCH_SIZE = 4
_MAX_CACHED_RECORDINGS = 24  # bounds memory; one model uses up to about 20

type _TensorType = tuple[tuple[int, ...], torch.dtype]  # the shape and the dtype


class _Recording:
    """The kernels of `function` for inputs of `input_types`, and the buffers that they use."""

    def __init__(self, function: Callable[..., Tensor], input_types: Sequence[_TensorType]) -> None:
        self.inputs = [torch.zeros(shape, dtype=dtype) for shape, dtype in input_types]
        blocks, self.output = record_operations(lambda: function(*self.inputs))
        blocks = reuse_buffers([part for block in blocks for part in hoist_invariants(block)], self.output)
        self.kernel_lists: list[list[Kernel]] = []  # one for each iteration of each block
        for iteration_count, operations in blocks:
            kernels = [kernel for operation in operations for kernel in build_kernels(operation)]
            self.kernel_lists += [kernels] * iteration_count

    def replay(self, inputs: Sequence[Tensor]) -> Tensor:
        """Return the function's result for `inputs`, which may have fewer rows than the recording."""
        row_count = len(inputs[0])
        for buffer, tensor in zip(self.inputs, inputs, strict=True):
            buffer[:row_count] = tensor
            buffer[row_count:] = tensor[0]
        with np.errstate(all="ignore"):  # as in torch
            for kernel in chain.from_iterable(self.kernel_lists):
                kernel()
        return self.output[:row_count].clone()


@torch.inference_mode()
def map_rows(
    function: Callable[..., Tensor],
    constants: tuple[Hashable, ...],
    inputs: Sequence[Tensor],
    max_batch_size: int,
) -> Tensor:
    """Return `function`(*`constants`, *`inputs`), from replayed recordings if `inputs` are on the CPU.

    Args:
        function: Treats the rows of its inputs, along axis 0, independently. It must not read tensor values
            in Python, draw random numbers, or keep a tensor that it creates.
        constants: Its other arguments, which identify the recording. Their tensors, such as a module's
            weights, may later be modified in place, but not replaced.
        inputs: Tensors with equal numbers of rows.
        max_batch_size: The most rows in one replay.
    """
    if inputs[0].device.type != "cpu":
        return function(*constants, *inputs)
    results = []
    start = 0
    for batch_size in _plan_batch_sizes(len(inputs[0]), max_batch_size):
        input_types = tuple(((batch_size, *tensor.shape[1:]), tensor.dtype) for tensor in inputs)
        recording = _get_recording(function, constants, input_types, threading.get_ident())
        results.append(recording.replay([tensor[start : start + batch_size] for tensor in inputs]))
        start += batch_size
    return torch.cat(results)


def _plan_batch_sizes(row_count: int, max_batch_size: int) -> list[int]:
    """Return the sizes of the batches that hold `row_count` rows. Only the last one may be padded.

    The largest size is at least half full. In a smaller one, padding costs less than another replay.
    """
    sizes: list[int] = []
    size = max_batch_size
    while (remaining_count := row_count - sum(sizes)) > 0:
        smaller_size = size // _BATCH_SIZE_FACTOR
        max_underfull_count = size // 2 if size == max_batch_size else smaller_size
        if remaining_count <= max_underfull_count and smaller_size >= _MIN_BATCH_SIZE:
            size = smaller_size
        else:
            sizes.append(size)
    return sizes


@lru_cache(maxsize=_MAX_CACHED_RECORDINGS)
def _get_recording(
    function: Callable[..., Tensor],
    constants: tuple[Hashable, ...],
    input_types: tuple[_TensorType, ...],
    thread_id: int,
) -> _Recording:
    """Return the recording of `function`. Each `thread_id` has its own, because a replay writes buffers."""
    return _Recording(lambda *inputs: function(*constants, *inputs), input_types)
