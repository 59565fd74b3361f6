"""Optimizations of recorded operations: hoisting of loop invariants, and reuse of buffers."""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor

from tailsmith.generators.replay.recording import Block, Operation, get_buffer


def hoist_invariants(block: Block) -> list[Block]:
    """Return `block` as two: the operations whose results are equal in every iteration, then the others."""
    if block.iteration_count == 1:
        return [block]
    varying_buffers = {
        buffer
        for operation in block.operations
        if operation.is_in_place
        for buffer in operation.written_buffers
    }
    invariant_operations = []
    varying_operations = []
    for operation in block.operations:
        if varying_buffers.isdisjoint(operation.read_buffers | operation.written_buffers):
            invariant_operations.append(operation)
        else:
            varying_operations.append(operation)
            varying_buffers |= operation.written_buffers
    return [Block(1, invariant_operations), Block(block.iteration_count, varying_operations)]


def reuse_buffers(blocks: list[Block], result: Tensor) -> list[Block]:
    """Return `blocks` with each intermediate tensor moved to the most recently released buffer of its size.

    That keeps the working set in the processor's cache. `result` and the tensors that no operation creates,
    such as inputs and weights, keep their buffers.
    """
    operations = [operation for block in blocks for operation in block.operations]
    released_buffers = _find_last_uses(blocks)
    free_tensors: defaultdict[tuple[torch.dtype, int], list[Tensor]] = defaultdict(list)
    destinations: dict[int, Tensor] = {}  # for each recorded buffer, a tensor in the one that replaces it
    for index, operation in enumerate(operations):
        for output in () if operation.is_in_place else operation.outputs:
            if (buffer := get_buffer(output)) != get_buffer(result):
                candidates = free_tensors[_get_buffer_type(output)]
                destinations[buffer] = candidates.pop() if candidates else output
        for buffer in released_buffers[index]:
            if buffer in destinations:
                free_tensors[_get_buffer_type(destinations[buffer])].append(destinations[buffer])

    def relocate_tensors(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return type(value)([relocate_tensors(item) for item in value])
        if isinstance(value, Tensor) and (destination := destinations.get(get_buffer(value))) is not None:
            return destination.as_strided(value.shape, value.stride(), value.storage_offset())
        return value

    def relocate_operation(operation: Operation) -> Operation:
        return operation._replace(
            args=relocate_tensors(operation.args),
            kwargs={name: relocate_tensors(value) for name, value in operation.kwargs.items()},
            outputs=relocate_tensors(operation.outputs),
        )

    return [Block(count, [relocate_operation(operation) for operation in body]) for count, body in blocks]


def _find_last_uses(blocks: list[Block]) -> defaultdict[int, list[int]]:
    """Return the buffers that are last used by each operation, keyed by its index across all `blocks`."""
    last_uses: dict[int, int] = {}
    first_index = 0
    for block in blocks:
        last_index = first_index + len(block.operations) - 1
        # The next iteration reads these again.
        loop_inputs = set(last_uses) if block.iteration_count > 1 else set()
        for index, operation in enumerate(block.operations, first_index):
            for buffer in operation.read_buffers | operation.written_buffers:
                last_uses[buffer] = last_index if buffer in loop_inputs else index
        first_index = last_index + 1
    buffers = defaultdict(list)
    for buffer, index in last_uses.items():
        buffers[index].append(buffer)
    return buffers


def _get_buffer_type(tensor: Tensor) -> tuple[torch.dtype, int]:
    return tensor.dtype, tensor.untyped_storage().nbytes()
