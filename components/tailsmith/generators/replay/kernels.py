"""Conversion of a recorded operation into *kernels*: calls that write its result into its output's buffer.

Any operation can be replayed by calling it again and copying the result. The other kernels only save time.
"""

from collections.abc import Callable
from functools import partial

import torch

from tailsmith.generators.replay.numpy_kernels import UFUNCS, Kernel, build_numpy_kernels
from tailsmith.generators.replay.recording import Operation, list_tensors

# A NumPy call has a fifth of the overhead of a torch call. On larger tensors, torch's loops are faster.
_MAX_NUMPY_SIZE = 8192
_SLOW_IN_TORCH = {"asinh", "sinh"}  # only NumPy vectorizes these

_TORCH_FUNCTIONS_WITH_OUT: dict[str, Callable[..., object]] = {
    name: getattr(torch, name)
    for name in (
        *(UFUNCS.keys() - {"isnan", "__eq__", "add_"}),
        *("addcmul", "addmm", "amax", "baddbmm", "bmm", "cat", "clamp", "clip", "cumsum", "gather"),
        *("index_select", "matmul", "rsqrt", "stack", "sum"),
    )
} | {
    "linear": torch.nn.functional.linear,
    "silu": lambda x, inplace, out: torch.ops.aten.silu.out(x, out=out),
}


def build_kernels(operation: Operation) -> list[Kernel]:
    """Return the fastest kernels that, called in order, repeat `operation`."""
    function, args, kwargs, outputs = operation[:4]
    name = function.__name__
    is_numpy_preferred = all(
        (tensor.numel() <= _MAX_NUMPY_SIZE or name in _SLOW_IN_TORCH) and tensor.dtype != torch.bfloat16
        for tensor in list_tensors([outputs, args, *kwargs.values()])
    )
    if is_numpy_preferred and (kernels := build_numpy_kernels(name, outputs[0], *args, **kwargs)):
        return kernels
    if operation.is_autocast:  # which does not apply to a call with `out`
        function = torch.autocast("cpu", torch.bfloat16, cache_enabled=False)(function)
    elif name in _TORCH_FUNCTIONS_WITH_OUT:
        return [partial(_TORCH_FUNCTIONS_WITH_OUT[name], *args, **kwargs, out=outputs[0])]
    if operation.is_in_place:
        return [partial(function, *args, **kwargs)]

    def call_and_copy() -> None:
        for output, result in zip(outputs, list_tensors([function(*args, **kwargs)]), strict=True):
            output.copy_(result)

    return [call_and_copy]
