"""NumPy equivalents of torch operations, which work on the tensors' own memory."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from numpy._core.umath import clip  # type: ignore[attr-defined]  # np.clip without its slow wrapper
from torch import Tensor

from tailsmith.arrays import Array

type Kernel = Callable[[], object]

# By the name of the torch function or method.
UFUNCS: dict[str, np.ufunc] = {
    name: getattr(np, name)
    for name in (
        *("abs", "add", "asinh", "copysign", "cos", "divide", "exp", "expm1", "isnan", "log", "log1p"),
        *("maximum", "minimum", "sin", "sinh", "sqrt", "tanh"),
    )
} | {
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "neg": np.negative,
    "round": np.rint,
    "gt": np.greater,
    "ge": np.greater_equal,
    "lt": np.less,
    "le": np.less_equal,
    "__eq__": np.equal,
    "pow": np.power,
    "add_": np.add,
}
_REFLECTED_UFUNCS: dict[str, np.ufunc] = {"__rsub__": np.subtract, "__rdiv__": np.divide}


def build_numpy_kernels(name: str, output: Tensor, /, *args: Any, **kwargs: Any) -> list[Kernel] | None:
    """Return the kernels that write the torch call `name`(`args`, `kwargs`) into `output`, if it has any."""
    match name, args, list(kwargs):
        case _, _, [] if name in UFUNCS:
            return [partial(UFUNCS[name], *_convert_operands(output, *args))]
        case _, _, [] if name in _REFLECTED_UFUNCS:
            return [partial(_REFLECTED_UFUNCS[name], *_convert_operands(output, *reversed(args)))]
        case ("copy_", (_, source), []) | ("to" | "float" | "double" | "contiguous", (source, *_), _):
            return [_build_copy_kernel(output, source)]
        case "full", (_, value), _:
            return [_build_copy_kernel(output, value)]
        case "clamp" | "clip", _, _:
            return [_build_clamp_kernel(output, *args, **kwargs)]
        case "addcmul", _, []:
            addend, first, second, out = _convert_operands(output, *args)
            return [partial(np.multiply, first, second, out), partial(np.add, addend, out, out)]
        case "rsqrt", _, []:
            x, out = _convert_operands(output, *args)
            return [partial(np.sqrt, x, out), partial(np.reciprocal, out, out)]
        case "round", _, ["decimals"]:
            x, out = _convert_operands(output, *args)
            return [partial(x.round, kwargs["decimals"], out)]
        case "silu", (x,), _:
            x, one, out = _convert_operands(output, x, 1)
            return [
                partial(np.negative, x, out),
                partial(np.exp, out, out),
                partial(np.add, out, one, out),
                partial(np.divide, x, out, out),
            ]
        case "where", (condition, if_true, if_false), [] if condition.dtype == torch.bool:
            mask, source, out = _convert_operands(output, condition, if_true)
            return [_build_copy_kernel(output, if_false), partial(np.copyto, out, source, "unsafe", mask)]
        case "bmm" | "matmul", (left, right), []:
            return [partial(np.matmul, left.numpy(), right.numpy(), output.numpy())]
        case "addmm" | "baddbmm", (addend, left, right), []:
            addend, out = _convert_operands(output, addend)
            multiply = partial(np.matmul, left.numpy(), right.numpy(), output.numpy())
            return [multiply, partial(np.add, addend, out, out)]
        case "cat", (tensors, axis), []:
            return [partial(np.concatenate, [tensor.numpy() for tensor in tensors], axis, output.numpy())]
        case "stack", (tensors, axis), []:
            return list(map(_build_copy_kernel, output.unbind(axis), tensors))
        case "sum" | "amax", (x, axis), []:
            ufunc = np.add if name == "sum" else np.maximum
            return [partial(ufunc.reduce, x.numpy(), axis, output.numpy().dtype, output.numpy())]
        case "cumsum", (x, 0), [] if x.ndim > 1:  # np.cumsum would loop over the columns
            sums = zip(x.numpy()[1:], pairwise(output.numpy()), strict=True)
            return [_build_copy_kernel(output[0], x[0])] + [partial(np.add, row, *pair) for row, pair in sums]
        case "index_select", (x, axis, indices), []:
            return [partial(x.numpy().take, indices.numpy(), axis, output.numpy(), "clip")]
        case "gather", (x, 0, indices), [] if x.is_contiguous() and x.shape[1:] == indices.shape[1:]:
            return _build_gather_kernels(output.numpy(), x.numpy(), indices.numpy())
    return None


def _build_copy_kernel(output: Tensor, source: Tensor | float) -> Kernel:
    array, out = _convert_operands(output, source)
    return partial(out.__setitem__, ..., array)


def _build_clamp_kernel(
    output: Tensor, x: Tensor, min: Tensor | float | None = None, max: Tensor | float | None = None
) -> Kernel:
    """Return the kernel of torch.clamp(`x`, `min`, `max`, out=`output`)."""
    limit = np.inf if output.is_floating_point() else torch.iinfo(output.dtype).max
    bounds = (-limit if min is None else min, limit if max is None else max)
    return partial(clip, *_convert_operands(output, x, *bounds))


def _build_gather_kernels(out: Array, x: Array, indices: Array) -> list[Kernel]:
    """Return the kernels of torch.gather(`x`, 0, `indices`, out=`out`), for a contiguous `x`."""
    offsets = np.arange(x[0].size).reshape(1, *x.shape[1:])
    flat_indices = np.empty(indices.shape, dtype=np.intp)
    return [
        partial(np.multiply, indices, np.array(offsets.size), flat_indices),
        partial(np.add, flat_indices, offsets, flat_indices),
        partial(x.take, flat_indices, None, out, "clip"),
    ]


def _convert_operands(output: Tensor, *operands: Tensor | float) -> list[Array]:
    """Return NumPy views of the `operands` of an element-wise operation, and last of its `output`.

    NumPy is fastest if each has the output's shape or no axes, so axes of size 1 are removed if possible.
    """
    values = [value.numpy() if isinstance(value, Tensor) else value for value in (*operands, output)]
    scalar_type = np.result_type(*values)
    arrays = [value if isinstance(value, np.ndarray) else np.array(value, scalar_type) for value in values]
    if all(array.size in (1, arrays[-1].size) for array in arrays):
        return [array.squeeze() for array in arrays]
    return arrays
