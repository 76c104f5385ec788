"""The scan under PyTorch's differentiation of every order, its transforms and its compiler."""

import pytest
import torch
from torch import func
from torch._dynamo.testing import CompileCounterWithBackend
from torch.autograd import forward_ad, gradcheck, gradgradcheck
from torch.testing import assert_close

from kinscan.torch import linear_recurrence, reduce, scan

UNITS = {"matrix_product": (4, 4), "rigid_product": (3, 4)}
OPERATORS = ["sum", "product", "min", "max", "logsumexp", *UNITS]
BACKENDS = {"cpu": "aot_eager", "cuda": "inductor"}
EVERY_MODE = {"check_forward_ad": True, "check_batched_grad": True}


def leaf(device, *shape):
    return torch.randn(shape, dtype=torch.float64, device=device, requires_grad=True)


@pytest.mark.parametrize("kind", range(3), ids=["inclusive", "exclusive", "reduce"])
@pytest.mark.parametrize("operator", OPERATORS)
def test_gradcheck(device, operator, kind):
    torch.manual_seed(0)
    turn, row = OPERATORS.index(operator) + kind, UNITS.get(operator, (2,))
    offsets = torch.tensor([0, 3, 3, 4], device=device)
    values, initial = leaf(device, 4, *row), leaf(device, *[(3,), ()][turn % 3 == 0], *row)
    if operator == "product":
        values.data[1], values.data[2, 0] = 0, 0

    def function(values, initial):
        options = {"reverse": turn % 2 == 0, "initial": initial}
        if kind == 2:
            return reduce(values, offsets, operator, **options)
        return scan(values, offsets, operator, exclusive=kind == 1, **options)

    inputs, fast = (values, initial), operator in UNITS
    assert gradcheck(function, inputs, fast_mode=fast, **EVERY_MODE)
    assert gradgradcheck(function, inputs, fast_mode=True, check_fwd_over_rev=True)


@pytest.mark.parametrize("function", [scan, reduce])
@pytest.mark.parametrize("shape", [(7,), (2, 7)])
def test_gradcheck_along_a_last_axis(device, function, shape):
    offsets = torch.tensor([0, 2, 5, 7], device=device)
    assert gradcheck(
        lambda own: function(own.movedim(-1, 0), offsets), leaf(device, *shape), **EVERY_MODE
    )


@pytest.mark.parametrize("starts", [None, (2,), (3, 2)])
@pytest.mark.parametrize("reverse", [False, True])
def test_gradcheck_of_the_recurrence(device, starts, reverse):
    torch.manual_seed(0)
    offsets = torch.tensor([0, 3, 3, 5], device=device)
    inputs = [leaf(device, 5, 2), leaf(device, 5, 2), *([leaf(device, *starts)] if starts else [])]
    inputs[0].data[1] = 0

    def function(gates, values, initial=None):
        return linear_recurrence(gates, values, offsets, initial=initial, reverse=reverse)

    assert gradcheck(function, inputs, **EVERY_MODE)
    assert gradgradcheck(function, inputs, check_fwd_over_rev=True)


def ours(x):
    states = linear_recurrence(x.cos(), scan(x, operator="product"), initial=x[0])
    return scan(states, operator="logsumexp") * scan(x)


def theirs(x):
    states = [x[0]]
    for gate, value in zip(x.cos(), x.cumprod(0), strict=True):
        states.append(gate * states[-1] + value)
    return torch.stack(states[1:]).exp().cumsum(0).log() * x.cumsum(0)


def dual(function):
    def tangent(x):
        with forward_ad.dual_level():
            return forward_ad.unpack_dual(function(forward_ad.make_dual(x, x.sin()))).tangent

    return tangent


TRANSFORMS = {
    "grad": lambda f: func.grad(lambda x: f(x).sum()),
    "jvp": lambda f: lambda x: func.jvp(f, (x,), (x.sin(),)),
    "dual": dual,
    "vmap": lambda f: lambda x: func.vmap(f, 1)(x.outer(x)),
    "vmap of grad": lambda f: lambda x: func.vmap(func.grad(lambda x: f(x).sum()))(x.outer(x)),
    "reverse over reverse": lambda f: func.jacrev(func.jacrev(f)),
    "forward over reverse": lambda f: func.jacfwd(func.jacrev(f)),
    "reverse over forward": lambda f: func.jacrev(func.jacfwd(f)),
    "forward over forward": lambda f: func.jacfwd(func.jacfwd(f)),
}


@pytest.mark.parametrize("name", TRANSFORMS)
def test_transforms(device, name):
    x = torch.tensor([0.3, -1.2, 0.7, 0.9], dtype=torch.float64, device=device)
    assert_close(TRANSFORMS[name](ours)(x), TRANSFORMS[name](theirs)(x))


@pytest.mark.parametrize("name", ["grad", "jvp", "dual", "vmap"])
def test_compiled_transforms(name):
    torch.compiler.reset()
    x = torch.tensor([0.3, -1.2, 0.7, 0.9], dtype=torch.float64)
    compiled = torch.compile(TRANSFORMS[name](ours), backend="aot_eager", fullgraph=True)
    assert_close(compiled(x), TRANSFORMS[name](theirs)(x))


def test_tangents_that_the_compiler_would_drop_are_an_error(device):
    torch.compiler.reset()
    x = torch.ones(3, device=device)
    compiled = torch.compile(lambda x: scan(x * x), backend=BACKENDS[device])
    assert compiled(x).tolist() == [1, 2, 3]
    with pytest.raises(RuntimeError, match="kinscan was compiled in forward mode"):
        dual(compiled)(x)


def test_functionalize_is_refused_by_name():
    with pytest.raises(NotImplementedError, match="kinscan"):
        func.functionalize(scan)(torch.ones(3))


def test_vmap_over_offsets_and_initial_values(device):
    values = torch.arange(4.0, device=device)
    offsets = torch.tensor([[0, 1, 4], [0, 3, 4]], device=device)
    assert func.vmap(lambda own: reduce(values, own))(offsets).tolist() == [[0, 6], [3, 3]]
    found = func.vmap(lambda own: reduce(values, offsets[0], initial=own))(values.view(2, 2))
    assert found.tolist() == [[0, 7], [2, 9]]


def loss(values, offsets, initial):
    states = linear_recurrence(values.sigmoid(), scan(values, offsets), offsets, initial=initial)
    shares = scan(states.sigmoid(), offsets, "product", exclusive=True)
    return reduce(shares, offsets, initial=0.5).square().sum()


def test_one_compilation_serves_every_size(device):
    torch.compiler.reset()
    counter = CompileCounterWithBackend(BACKENDS[device])
    compiled = torch.compile(loss, backend=counter, dynamic=True, fullgraph=True)
    for bounds, channels in [([0, 4, 4, 9], 5), ([0, 50, 70], 3), ([0, 1, 2, 3, 400], 40)]:
        offsets = torch.tensor(bounds, device=device)
        leaves = leaf(device, bounds[-1], channels), leaf(device, len(bounds) - 1, channels)
        found, expected = (own(leaves[0], offsets, leaves[1]) for own in (compiled, loss))
        assert_close(found, expected)
        assert_close(torch.autograd.grad(found, leaves), torch.autograd.grad(expected, leaves))
    assert counter.frame_count == 1


def test_one_compilation_serves_every_number_as_gate_and_initial_value(device):
    def returns(discount, rewards, last):
        return linear_recurrence(discount, rewards, initial=last, reverse=True)

    torch.compiler.reset()
    counter = CompileCounterWithBackend(BACKENDS[device])
    compiled = torch.compile(returns, backend=counter, dynamic=True, fullgraph=True)
    rewards = leaf(device, 7)
    for discount, last in [(0.9, 0.3), (0.99, -2.1), (0.999, 4.7)]:
        found, expected = (own(discount, rewards, last) for own in (compiled, returns))
        assert_close(found, expected, rtol=1e-14, atol=1e-14)
    assert counter.frame_count == 1


def test_the_operators_keep_pytorchs_rules(device):
    offsets, gates = torch.tensor([0, 2, 5], device=device), leaf(device, 5, 3)
    arguments = leaf(device, 5, 3), gates, offsets, leaf(device, 2, 3)
    options, operators = ("recurrence", "inclusive", True), torch.ops.kinscan
    for operator in (operators.scan, operators.recurrence):
        torch.library.opcheck(operator, (*arguments, *options))
    detached = [own.detach() for own in arguments]
    torch.library.opcheck(operators.recurrence_gradient, (*detached, *options, gates.detach()))
    with pytest.raises(NotImplementedError, match="kinscan"):
        operators.recurrence_gradient(*arguments, *options, gates)[0].sum().backward()
