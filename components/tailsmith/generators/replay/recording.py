"""Recording the torch operations of a function, and its loops."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

_IN_PLACE_NAME = re.compile(r"\w*[^_]_|__i(?!nvert|ter)\w+__|__setitem__")
# Their results, or the shapes of those, would be frozen at the values of the recording.
_HOST_READ_NAMES = {
    *("item", "tolist", "numpy", "__array__", "__bool__", "__float__", "__index__", "__int__"),
    *("nonzero", "masked_select", "unique"),
}
# A replay would skip the draw, or repeat it with a generator that the caller has not seeded.
_RANDOM_NAME = re.compile(r"rand\w*|(bernoulli|multinomial|normal|uniform|exponential)_?")


class Operation(NamedTuple):
    """One call of a torch function. A *buffer* is identified by the address of its storage.

    Attributes:
        outputs: The tensors that the call creates, or the one that it modifies if `is_in_place`.
        is_autocast: Whether the call ran in mixed precision.
        read_buffers: Those of the arguments.
        written_buffers: Those of `outputs`.
    """

    function: Callable[..., Any]
    args: Sequence[Any]
    kwargs: dict[str, Any]
    outputs: list[Tensor]
    is_in_place: bool
    is_autocast: bool
    read_buffers: set[int]
    written_buffers: set[int]


class Block(NamedTuple):
    """Consecutive `operations`, which run `iteration_count` times."""

    iteration_count: int
    operations: list[Operation]


class _Recorder(TorchFunctionMode):
    """Runs each torch call, and appends it to the last of `blocks` unless it only returns a view."""

    def __init__(self) -> None:
        super().__init__()
        self.blocks = [Block(1, [])]

    def __torch_function__(
        self,
        function: Callable[..., Any],
        types: object,
        args: Sequence[Any] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        kwargs = kwargs or {}
        name = function.__name__
        _check_replayable(name, args, kwargs)
        result = function(*args, **kwargs)
        is_in_place = bool(_IN_PLACE_NAME.fullmatch(name))
        outputs = list_tensors([args[0] if is_in_place else result])
        if not outputs or not outputs[0].numel():
            return result
        read_buffers = {get_buffer(tensor) for tensor in list_tensors([*args, *kwargs.values()])}
        if is_in_place or get_buffer(outputs[0]) not in read_buffers:
            operation = Operation(
                function=function,
                args=args,
                kwargs=kwargs,
                outputs=outputs,
                is_in_place=is_in_place,
                is_autocast=torch.is_autocast_enabled("cpu"),
                read_buffers=read_buffers,
                written_buffers={get_buffer(output) for output in outputs},
            )
            self.blocks[-1].operations.append(operation)
        return result


_active_recorder: ContextVar[_Recorder | None] = ContextVar("active_recorder", default=None)


def record_operations(function: Callable[[], Tensor]) -> tuple[list[Block], Tensor]:
    """Call `function`, and return its operations and its result."""
    recorder = _Recorder()
    token = _active_recorder.set(recorder)
    try:
        with recorder:
            return recorder.blocks, function()
    finally:
        _active_recorder.reset(token)


def run_loop(iteration_count: int, body: Callable[[], None]) -> None:
    """Call `body` `iteration_count` times, or record it once as a loop. Loops cannot be nested.

    `body` must keep all its state, including any index, in tensors that it updates in place.
    """
    recorder = _active_recorder.get()
    if recorder is None:
        for _ in range(iteration_count):
            body()
    elif iteration_count:
        recorder.blocks.append(Block(iteration_count, []))
        body()
        recorder.blocks.append(Block(1, []))


def _check_replayable(name: str, args: Sequence[Any], kwargs: dict[str, Any]) -> None:
    """Raise RuntimeError if the torch call `name`(`args`, `kwargs`) would be replayed incorrectly."""
    indices = list_tensors([args[1]]) if name in ("__getitem__", "__setitem__") else []
    if name in _HOST_READ_NAMES or any(index.dtype == torch.bool or not index.ndim for index in indices):
        raise RuntimeError(f"a recorded function must not read tensor values, but its call of {name} does")
    if _RANDOM_NAME.fullmatch(name) or (name == "dropout" and kwargs["training"] and kwargs["p"]):
        raise RuntimeError(f"a recorded function must not draw random numbers, but it calls {name}")
    if kwargs.get("inplace") or kwargs.get("out") is not None:
        raise RuntimeError(f"a recorded function must not call {name} with `inplace` or `out`")


def list_tensors(values: Iterable[object]) -> list[Tensor]:
    """Return the tensors in `values`, and in the lists and tuples among them."""
    tensors = []
    for value in values:
        if isinstance(value, Tensor):
            tensors.append(value)
        elif isinstance(value, list | tuple):
            tensors += list_tensors(value)
    return tensors


def get_buffer(tensor: Tensor) -> int:
    """Return the address of the storage that `tensor` shares with its views."""
    return tensor.untyped_storage().data_ptr()
