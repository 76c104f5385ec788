"""The scan in PyTorch against plain loops and PyTorch's own cumulative operators."""

import math
from itertools import pairwise

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from kinscan.torch import linear_recurrence, reduce, scan

ACCUMULATE = {
    "sum": lambda x: x.cumsum(0),
    "product": lambda x: x.cumprod(0),
    "min": lambda x: x.cummin(0).values,
    "max": lambda x: x.cummax(0).values,
    "logsumexp": lambda x: x.logcumsumexp(0),
}
IDENTITY = {"sum": 0, "product": 1, "min": math.inf, "max": -math.inf, "logsumexp": -math.inf}
KINDS = ["inclusive", "exclusive", "reduce"]
SHAPES = ["mixed", "tiny", "skewed", "single"]


def offsets_of(shape, items, rng):
    """All but `single` have empty segments, at both ends too."""
    if shape == "single":
        return torch.tensor([0, items])
    lengths = {
        "mixed": np.exp(rng.uniform(-2, math.log(items), 40)).astype(int),
        "tiny": rng.integers(0, 9, items // 2),
        "skewed": np.r_[3, items * 3 // 4, rng.integers(0, 33, items // 8)],
    }[shape].cumsum()
    return torch.tensor(np.r_[0, 0, lengths[lengths < items], items, items])


def run(values, offsets, operator, kind, **options):
    if kind == "reduce":
        return reduce(values, offsets, operator, **options)
    return scan(values, offsets, operator, exclusive=kind == "exclusive", **options)


def by_segments(values, offsets, operator, kind, reverse=False, initial=None):
    results = []
    for segment, (start, end) in enumerate(pairwise(offsets.tolist())):
        own = values[start:end].flip(0) if reverse else values[start:end]
        if initial is None:
            first = values.new_full(values.shape[1:], IDENTITY[operator])
            states = torch.cat([first[None], ACCUMULATE[operator](own)])
        else:
            first = initial[segment] if initial.dim() == values.dim() else initial
            states = ACCUMULATE[operator](torch.cat([first[None], own]))
        states = {"inclusive": states[1:], "exclusive": states[:-1], "reduce": states[-1:]}[kind]
        results.append(states.flip(0) if reverse else states)
    return torch.cat(results)


def plain_recurrence(gates, inputs, offsets, reverse=False, initial=None):
    states = [None] * len(inputs)
    gates, inputs = gates.unbind(), inputs.unbind()
    for segment, (start, end) in enumerate(pairwise(offsets.tolist())):
        state = 0 if initial is None else initial[segment]
        for i in reversed(range(start, end)) if reverse else range(start, end):
            state = states[i] = gates[i] * state + inputs[i]
    return torch.stack(states)


def to(device, *tensors):
    return [None if own is None else own.detach().to(device).requires_grad_() for own in tensors]


def assert_same_gradients(found, expected, leaves, expected_leaves, **tolerances):
    assert_close(found.cpu(), expected, **tolerances)
    pull = torch.randn_like(expected).masked_fill(expected.isinf(), 0)
    ours = torch.autograd.grad(found, [x for x in leaves if x is not None], pull.to(found.device))
    theirs = torch.autograd.grad(expected, [x for x in expected_leaves if x is not None], pull)
    assert_close([own.cpu() for own in ours], list(theirs), **tolerances)


@pytest.mark.parametrize("seed", range(45))
def test_values_and_gradients_are_those_of_pytorch(device, seed):
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    operator, kind = list(ACCUMULATE)[seed % 5], KINDS[seed % 3]
    row = [(), (3,), (7,), (2, 8), (33,), (130,), (1031,)][seed % 7]
    shape = SHAPES[seed % 4]
    items = min(60_000 // math.prod(row), 1500 if shape in ("tiny", "skewed") else 60_000)
    offsets, reverse = offsets_of(shape, items, rng), bool(rng.integers(2))
    values = torch.randn(items, *row, dtype=torch.float64)
    if operator == "product":
        values = (1 + values / 50) * (torch.rand_like(values) > 0.002)
    starts = [None, row, (len(offsets) - 1, *row)][rng.integers(3)]
    initial = None if starts is None else torch.randn(starts, dtype=torch.float64)

    ours, theirs = to(device, values, initial), to("cpu", values, initial)
    bounds = offsets.to(device, [torch.int32, torch.int64][seed % 2])
    found = run(ours[0], bounds, operator, kind, reverse=reverse, initial=ours[1])
    expected = by_segments(theirs[0], offsets, operator, kind, reverse, theirs[1])
    assert_same_gradients(found, expected, ours, theirs, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("seed", range(12))
def test_the_recurrence_is_a_plain_loop_also_with_gates_of_zero(device, seed):
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    items, row = [(3000, ()), (1200, (5,)), (700, (16,)), (300, (70,)), (9, (600,))][seed % 5]
    offsets, reverse = offsets_of(SHAPES[seed % 4], items, rng), seed % 3 == 0
    inputs = torch.randn(items, *row, dtype=torch.float64)
    gates = (1 - torch.rand_like(inputs) / 100) * (torch.rand_like(inputs) > 0.002)
    initial = torch.randn(len(offsets) - 1, *row, dtype=torch.float64) if seed < 7 else None
    ours, theirs = to(device, gates, inputs, initial), to("cpu", gates, inputs, initial)
    found = linear_recurrence(*ours[:2], offsets.to(device), initial=ours[2], reverse=reverse)
    expected = plain_recurrence(*theirs[:2], offsets, reverse, theirs[2])
    assert_same_gradients(found, expected, ours, theirs, rtol=1e-10, atol=1e-10)


@pytest.mark.parametrize(("operator", "rows"), [("matrix_product", 4), ("rigid_product", 3)])
@pytest.mark.parametrize("row", [(), (5,)])
def test_a_chain_of_transforms_is_a_plain_loop(device, operator, rows, row):
    torch.manual_seed(0)
    offsets, unit = torch.tensor([0, 2, 2, 700, 703]), torch.eye(4, dtype=torch.float64)
    values = unit[:rows] + torch.randn(703, *row, rows, 4, dtype=torch.float64) / 50
    values[690] = 0
    initial = torch.randn(4, *row, rows, 4, dtype=torch.float64)
    ours, theirs = to(device, values, initial), to("cpu", values, initial)
    found = scan(ours[0], offsets.to(device), operator, initial=ours[1])
    squares = torch.cat([theirs[0], unit[rows:].expand(703, *row, 4 - rows, 4)], -2).unbind()
    products = []
    for product, (start, end) in zip(theirs[1], pairwise(offsets.tolist()), strict=True):
        for square in squares[start:end]:
            products.append(product := product @ square)
    assert_same_gradients(found, torch.stack(products), ours, theirs, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64])
def test_integers_are_exact(device, dtype):
    rng = np.random.default_rng(0)
    values = torch.tensor(rng.integers(-99, 99, (40_000, 3)), dtype=dtype)
    offsets = offsets_of("mixed", 40_000, rng)
    expected = by_segments(values, offsets, "sum", "inclusive").to(dtype)
    assert torch.equal(scan(values.to(device), offsets.to(device)).cpu(), expected)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("row", [(), (3,), (136,)])
def test_half_precision_is_accumulated_in_float32(device, dtype, row):
    ones = torch.ones(20_000, *row, dtype=dtype, device=device, requires_grad=True)
    counts = torch.ones(20_000, *row, device=device).cumsum(0)
    assert torch.equal(sums := scan(ones), counts.to(dtype))
    assert torch.equal(torch.autograd.grad(sums, ones, ones)[0], counts.flip(0).to(dtype))
    assert torch.equal(reduce(ones), counts[-1:].to(dtype))

    torch.manual_seed(0)
    halves = to(
        device, (1 - torch.rand(3000, *row) / 50).to(dtype), torch.randn(3000, *row).to(dtype)
    )
    wides = to(device, *(own.float() for own in halves))
    found, expected = (
        linear_recurrence(*halves, initial=0.1),
        linear_recurrence(*wides, initial=0.1),
    )
    pull, ulp = torch.randn_like(found), torch.finfo(dtype).eps
    assert_close(found.float(), expected, rtol=ulp, atol=1e-4)
    ours = [own.float() for own in torch.autograd.grad(found, halves, pull)]
    assert_close(ours, torch.autograd.grad(expected, wides, pull.float()), rtol=2 * ulp, atol=1e-3)


def test_a_number_as_gate_is_not_rounded_to_half_precision(device):
    rewards = torch.ones(1000, dtype=torch.bfloat16, device=device)
    returns = linear_recurrence(0.999, rewards, reverse=True)
    assert returns.dtype == torch.bfloat16
    assert returns[0].item() == pytest.approx((1 - 0.999**1000) / 0.001, rel=0.005)


def test_integer_rewards_pass_a_mask_as_floats(device):
    rewards = torch.tensor([1, 2, 3, 4], device=device)
    returns = linear_recurrence(rewards != 2, rewards, reverse=True)
    assert_close(returns.cpu(), torch.tensor([3.0, 2, 7, 4]))


def test_strided_and_unaligned_tensors(device):
    torch.manual_seed(0)
    whole = torch.randint(-9, 9, (4001, 10), device=device).float()
    bounds = torch.tensor([0, 9, 100, 9, 100, 9, 2000], device=device)[::2]
    flat = whole.flatten()
    views = whole[1::2], whole[:2000, 3], flat[1:2001], flat[3:6003].view(2000, 3)
    for view in (*views, flat[:8000].view(4, 2000).T, whole[:1].expand(2000, 10)):
        expected = by_segments(view, bounds, "sum", "inclusive")
        assert torch.equal(scan(view, bounds), expected)
        assert torch.equal(linear_recurrence(whole.new_ones(()), view, bounds), expected)


def test_nothing_to_scan(device):
    nothing = torch.empty(0, 3, device=device, requires_grad=True)
    none, two = (torch.zeros(count, dtype=torch.int64, device=device) for count in (1, 3))
    assert scan(nothing).shape == reduce(nothing, none).shape == (0, 3)
    assert reduce(nothing, operator="product").tolist() == [[1, 1, 1]]
    assert scan(torch.empty(4, 0, device=device)).shape == (4, 0)
    initial = torch.ones(2, 3, device=device, requires_grad=True)
    total = reduce(nothing, two, initial=initial).sum()
    (total + linear_recurrence(nothing, nothing, two, initial=initial).sum()).backward()
    assert torch.equal(initial.grad, initial)


def test_masked_logarithms_and_nans(device):
    logs = torch.tensor([-math.inf, -math.inf, 1000, -math.inf, 1000], device=device)
    sums = scan(logs.requires_grad_(), operator="logsumexp")
    assert_close(sums, logs.logcumsumexp(0))
    assert torch.autograd.grad(sums[-1], logs)[0].tolist() == [0, 0, 0.5, 0, 0.5]
    values = torch.tensor([math.nan, 1, math.nan, 1, 0], device=device, requires_grad=True)
    peaks = scan(values, operator="max")[1:]
    assert peaks.tolist() == [1, 1, 1, 1]
    assert torch.autograd.grad(peaks.sum(), values)[0].tolist() == [0, 2, 0, 2, 0]


def test_a_nan_stays_in_its_segment(device):
    values = torch.tensor([1, math.nan, 2, 3, math.inf, 4], device=device, requires_grad=True)
    offsets = torch.tensor([0, 1, 2, 4, 5, 6], device=device)
    for result in (scan(values, offsets, "product"), linear_recurrence(values, values, offsets)):
        (gradient,) = torch.autograd.grad(result.sum(), values)
        assert result[[0, 2, 3, 5]].isfinite().all() and gradient[[0, 2, 3, 5]].isfinite().all()


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"values": [1.0]}, TypeError, "must be a Tensor"),
        ({"values": torch.tensor(1.0)}, ValueError, "one dimension"),
        ({"values": torch.ones(3, dtype=torch.bool)}, TypeError, "not torch.bool"),
        ({"values": torch.ones(3).long(), "operator": "logsumexp"}, TypeError, "takes floats,"),
        ({"values": torch.ones(3).long(), "initial": 0.5}, TypeError, "does not fit"),
        ({"offsets": [0, 3]}, TypeError, "offsets must be a Tensor"),
        ({"offsets": torch.tensor([0.0, 3.0])}, TypeError, "int32 or torch.int64"),
        ({"offsets": torch.tensor([[0, 3]])}, ValueError, r"\(n \+ 1,\)"),
        ({"offsets": torch.tensor([0, 2])}, ValueError, "which is 3"),
        ({"offsets": torch.tensor([1, 3])}, ValueError, "must be 0"),
        ({"offsets": torch.tensor([0, -5, 3], dtype=torch.int32)}, ValueError, "not sorted"),
        ({"offsets": torch.tensor([0, 3], device="meta")}, ValueError, "is on meta"),
        ({"operator": "recurrence"}, ValueError, "sum, product"),
        ({"operator": "rigid_product"}, ValueError, r"\(3, 3, 4\)"),
        ({"initial": torch.ones(2)}, ValueError, "initial has shape"),
    ],
)
def test_wrong_arguments_raise(arguments, error, message):
    with pytest.raises(error, match=message):
        scan(**{"values": torch.ones(3), **arguments})


def test_gates_must_broadcast_to_the_inputs():
    with pytest.raises(ValueError, match="does not broadcast"):
        linear_recurrence(torch.ones(4), torch.ones(4, 3))
    decays = torch.tensor([0.0, 1.0, 2.0], requires_grad=True)
    states = linear_recurrence(decays, torch.ones(3, 3))
    assert states[-1].tolist() == [1, 3, 7]
    assert torch.autograd.grad(states[-1].sum(), decays)[0].tolist() == [1, 3, 5]
