"""Replayed functions against the same functions called directly."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch.nn import functional

from tailsmith.generators.replay.recording import run_loop
from tailsmith.generators.replay.runner import map_rows

WEIGHTS = torch.randn(6, 6, generator=torch.Generator().manual_seed(0))

# Each maps a tensor of shape (6, rows) to one whose last axis is the row.
EXPRESSIONS = {
    "arithmetic": lambda x: 2 / (1 - x.abs().neg()) + x * x[0] - x[1:2] / 3,
    "transcendental": lambda x: x.abs().log().asinh().sinh().tanh().expm1().log1p().exp().sqrt().copysign(x),
    "not_finite": lambda x: torch.where(x.log().isnan(), x / 0, x.rsqrt()).clamp(max=3),
    "clamp": lambda x: x.clamp(min=-1) + x.clip(None, 0.5) + x.clamp(x[0] - 1, x[0]),
    "comparison": lambda x: (x > 0).float() + (x >= x[0]) * x + (x <= 1).double() + (x < 0).sum(0).clamp(2),
    "rounding": lambda x: (100 * x.double()).round() + x.double().round(decimals=2),
    "fused": lambda x: torch.addcmul(x[0], x, functional.silu(x)),
    "products": lambda x: torch.addmm(x[:1], WEIGHTS, WEIGHTS @ x) + functional.linear(x.T, WEIGHTS).T,
    "batched": lambda x: torch.baddbmm(x, WEIGHTS[None], torch.bmm(WEIGHTS.T[None], x[None]))[0],
    "joining": lambda x: torch.cat([x, x[:2] * 2], 0) + torch.stack([x[0], x[1]], 1).T.repeat(4, 1),
    "reductions": lambda x: x.cumsum(0) + x.amax(0) + x.sum(0, keepdim=True),
    "indexing": lambda x: x.contiguous().gather(0, (x > 0).long()) + x.index_select(0, torch.tensor([4])),
    "several_outputs": lambda x: torch.add(*x.sort(0), alpha=2),
    "mixed_precision": lambda x: torch.autocast("cpu", torch.bfloat16)(torch.matmul)(WEIGHTS, x) + x,
}


def create_rows(row_count, seed=0):
    return torch.randn(row_count, 6, generator=torch.Generator().manual_seed(seed))


def apply_expression(name, rows):
    return EXPRESSIONS[name](rows.T).T


def run_recurrence(rows):
    state = torch.zeros_like(rows)
    index = torch.zeros(1, dtype=torch.long)
    offset = rows.tanh()  # its buffer must not be reused in the loop

    def update_state():
        update = offset + state
        scratch = torch.ones(rows.shape)  # reset in every iteration, although it depends on nothing
        scratch[:, 0] += update[:, 1]
        state.copy_((update * scratch).tanh() * rows.index_select(1, index) + (2 * rows).cos())
        index.add_(1)

    run_loop(0, update_state)
    run_loop(5, update_state)
    return state + 1


@pytest.mark.parametrize("row_count", [4, 3000], ids=["numpy", "torch"])
@pytest.mark.parametrize("name", EXPRESSIONS)
def test_replayed_operations_equal_direct_ones(name, row_count):
    rows = create_rows(row_count)
    actual = map_rows(apply_expression, (name,), [rows], row_count)
    torch.testing.assert_close(actual, apply_expression(name, rows), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("row_count", [1, 16, 37, 45])
def test_replayed_loop_equals_direct_loop_in_padded_and_repeated_batches(row_count):
    rows = create_rows(row_count)
    torch.testing.assert_close(map_rows(run_recurrence, (), [rows], 16), run_recurrence(rows))


def test_function_is_recorded_once_and_sees_weights_that_are_modified_in_place():
    layer = torch.nn.Linear(6, 2)
    calls = []

    def apply_layer(rows):
        calls.append(len(rows))
        return layer(rows) + 2 * layer.bias

    map_rows(apply_layer, (), [create_rows(3)], 16)
    with torch.no_grad():
        layer.bias += 1
        rows = create_rows(4, seed=1)
        torch.testing.assert_close(map_rows(apply_layer, (), [rows], 16), layer(rows) + 2 * layer.bias)
    assert calls == [4]


def test_threads_do_not_share_buffers():
    batches = [create_rows(4000, seed) for seed in range(4)]
    with ThreadPoolExecutor(4) as executor:
        results = list(executor.map(lambda rows: map_rows(run_recurrence, (), [rows], 16), batches))
    for rows, result in zip(batches, results, strict=True):
        torch.testing.assert_close(result, run_recurrence(rows))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda rows: rows if rows.sum() > 0 else -rows, "must not read tensor values"),
        (lambda rows: rows * rows.max().item(), "must not read tensor values"),
        (lambda rows: rows[rows > 0], "must not read tensor values"),
        (lambda rows: rows[:, rows[0].argmax()], "must not read tensor values"),
        (lambda rows: functional.relu(rows, inplace=True), "`inplace` or `out`"),
        (lambda rows: rows + torch.randn_like(rows), "must not draw random numbers"),
        (lambda rows: functional.dropout(rows, 0.5), "must not draw random numbers"),
    ],
)
def test_function_that_cannot_be_replayed_is_refused(function, message):
    with pytest.raises(RuntimeError, match=message):
        map_rows(function, (), [create_rows(4)], 4)
