"""What only a GPU has: thousands of tiles, streams, graphs, and offsets that are checked late."""

import numpy as np
import pytest
import torch
from test_torch_scan import SHAPES, offsets_of
from torch.testing import assert_close

from kinscan.torch import linear_recurrence, reduce, scan

pytestmark = pytest.mark.cuda


def step(gates, inputs, offsets, initial=None):
    states = linear_recurrence(gates, inputs, offsets, initial=initial)
    sums = scan(inputs, offsets)
    leaves = [own for own in (gates, inputs, initial) if own is not None]
    gradients = torch.autograd.grad([states, sums], leaves, [inputs.detach()] * 2)
    return [own.detach() for own in (states, sums, reduce(inputs, offsets), *gradients)]


@pytest.mark.parametrize("channels", [1, 3, 16, 100, 1024])
def test_thousands_of_tiles_give_the_cpus_results(channels):
    """With gates of 1 and -1 and small whole inputs, float32 is exact."""
    rng, items = np.random.default_rng(channels), 12_000_001 // channels
    torch.manual_seed(0)
    gates = torch.randint(0, 2, (items, channels)).mul(2).sub(1).float().requires_grad_()
    inputs = torch.randint(-1, 2, (items, channels)).float().requires_grad_()
    for shape in SHAPES:
        offsets = offsets_of(shape, items, rng)
        initial = (
            inputs.detach()[: len(offsets) - 1].requires_grad_() if shape == "skewed" else None
        )
        arguments = gates, inputs, offsets, initial
        found = step(*(own if own is None else own.cuda() for own in arguments))
        assert all(torch.equal(a.cpu(), b) for a, b in zip(found, step(*arguments), strict=True))


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.bfloat16, torch.int64])
@pytest.mark.parametrize("operator", ["min", "max", "sum"])
def test_a_head_at_every_place_of_a_run(operator, dtype):
    """A compiler has mixed up the bits that mark heads, for the minimum of doubles."""
    torch.manual_seed(0)
    values, offsets = torch.randint(-99, 99, (37 * 500,)).to(dtype), torch.arange(501) * 37
    for options in ({}, {"reverse": True}, {"exclusive": True, "initial": 3}):
        found = scan(values.cuda(), offsets.cuda(), operator, **options)
        assert torch.equal(found.cpu(), scan(values, offsets, operator, **options))


@pytest.mark.parametrize("channels", [1, 48])
def test_the_bits_repeat_on_any_stream_with_no_wait(channels):
    items = 8_000_000 // channels
    leaves = torch.rand(2, items, channels, device="cuda").requires_grad_().unbind()
    offsets = offsets_of("skewed", items, np.random.default_rng(0)).cuda()
    first, others = step(*leaves, offsets), []
    torch.cuda.synchronize()
    torch.cuda.set_sync_debug_mode("error")
    try:
        for _ in range(6):
            with torch.cuda.stream(torch.cuda.Stream()):
                others.append(step(*leaves, offsets))
    finally:
        torch.cuda.set_sync_debug_mode("default")
    torch.cuda.synchronize()
    assert_close(others, [first] * 6, rtol=0, atol=0)


def test_a_graph_follows_its_offsets():
    numbers = torch.rand(2, 50_000, 5, device="cuda")
    offsets = torch.tensor([0, 10, 20, 50_000], dtype=torch.int32, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        captured = step(*(own.detach().requires_grad_() for own in numbers), offsets)
    for inner in ([0, 49_999], [20_000, 20_000]):
        offsets[1:3] = torch.tensor(inner)
        numbers.uniform_()
        graph.replay()
        expected = step(*(own.detach().requires_grad_() for own in numbers), offsets)
        assert_close(captured, expected, rtol=0, atol=0)


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64])
@pytest.mark.parametrize(
    "bounds",
    [
        [1, 5, 9000],
        [0, 5, 8999],
        [0, 5, 9001],
        [0, 7, 5, 9000],
        [0, -3, 9000],
        [0, 2**31 - 1, 9000],
        [0],
    ],
)
def test_bad_offsets_give_nan_and_then_an_error(dtype, bounds):
    values = torch.ones(9000, 3, device="cuda")
    offsets = torch.tensor(bounds, dtype=dtype, device="cuda")
    initial = torch.ones(len(bounds) - 1, 3, device="cuda")
    for call in (
        scan,
        reduce,
        lambda x, *rest, **options: linear_recurrence(x, x, *rest, **options),
    ):
        assert call(values, offsets, initial=initial).isnan().all()
        with pytest.raises(ValueError, match=r"earlier kinscan scan .* bad offsets"):
            scan(values)
        assert reduce(values).tolist() == [[9000] * 3]
