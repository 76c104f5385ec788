"""Checks of every way to differentiate a function of one float64 tensor."""

import torch
from torch import func
from torch.testing import assert_close


def check_gradients(function, *given, fast_mode=True):
    """Against finite differences: both modes, batched, and to second order."""
    given = tuple(own.detach().requires_grad_() for own in given)
    assert torch.autograd.gradcheck(
        function,
        given,
        check_forward_ad=True,
        check_batched_grad=True,
        check_batched_forward_grad=True,
        fast_mode=fast_mode,
    )
    assert torch.autograd.gradgradcheck(
        function, given, check_fwd_over_rev=True, check_batched_grad=True, fast_mode=fast_mode
    )


def transforms(function, given):
    """By name, each transform of `function` and what it must give, from plain reverse mode."""
    direction = torch.linspace(-1, 2, given.numel()).to(given).view(given.shape).sin()

    def loss(own):
        return (function(own) + 0.3).sin().sum()

    def along(own):
        return func.jvp(loss, (own,), (direction,))[1]

    jacobian = torch.autograd.functional.jacobian(function, given)
    gradient = torch.autograd.functional.jacobian(loss, given)
    hessian = torch.autograd.functional.hessian(loss, given)
    product = torch.tensordot(hessian, direction, given.dim())
    assert hessian.abs().max() > 0.1

    def stack(own):
        return torch.stack([own, own + 0.1 * direction], -1)

    members = stack(given).unbind(-1)
    return {
        "grad": (func.grad(loss), gradient),
        "vmap": (
            lambda own: func.vmap(function, -1)(stack(own)),
            torch.stack([function(own) for own in members]),
        ),
        "vmap of grad": (
            lambda own: func.vmap(func.grad(loss), -1)(stack(own)),
            torch.stack([torch.autograd.functional.jacobian(loss, own) for own in members]),
        ),
        "jvp": (along, (gradient * direction).sum()),
        "jacrev": (func.jacrev(function), jacobian),
        "jacfwd": (func.jacfwd(function), jacobian),
        "hessian": (func.hessian(loss), hessian),
        "jacrev of jacrev": (func.jacrev(func.jacrev(loss)), hessian),
        "grad of jvp": (func.grad(along), product),
        "jacfwd of jvp": (func.jacfwd(along), product),
    }


def check_transforms(function, given, compiled=(), backend="aot_eager"):
    """All of them eagerly, and those that are named under the compiler too."""
    for name, (transformed, expected) in transforms(function, given).items():
        assert_close(transformed(given), expected, msg=lambda text, name=name: f"{name}: {text}")
        if name in compiled:
            torch.compiler.reset()
            found = torch.compile(transformed, backend=backend, fullgraph=True)(given)
            assert_close(found, expected, msg=lambda text, name=name: f"compiled {name}: {text}")
