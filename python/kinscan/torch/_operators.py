"""The passes as autograd and the compiler see them.

Compilers, tracers and tensor subclasses need registered operators. Dispatching one from Python takes
longer than the kernels do on a batch of proteins, so plain tensors go through an `autograd.Function`
instead. Both ways end in `Engine.run`, which checks every tensor.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from .._arrays import check_shape
from .._native import Pass
from ._engine import Engine
from ._keys import OPERATOR_OPTIONS, Key, find, fixed
from ._tensors import check_reals, is_plain, widened

FORWARD, INVERSE = Pass.FORWARD, Pass.INVERSE

# `shape` is the result's, for the compiler. PyTorch 2.6 cannot infer this from the annotations.
SCHEMA = "(Tensor given, Tensor plan, SymInt[] shape) -> Tensor"


def run_keyed(which: Pass, given: Tensor, plan: Tensor, shape: Sequence[int]) -> Tensor:
    result = find(plan, Engine).run(which, given)
    check_shape("the result", result.shape, tuple(shape))
    return result


@torch.library.custom_op("kinscan::forward", schema=SCHEMA, **OPERATOR_OPTIONS)
def forward_operator(given: Tensor, plan: Tensor, shape: Sequence[int]) -> Tensor:
    return run_keyed(FORWARD, given, plan, shape)


@torch.library.custom_op("kinscan::inverse", schema=SCHEMA, **OPERATOR_OPTIONS)
def inverse_operator(given: Tensor, plan: Tensor, shape: Sequence[int]) -> Tensor:
    return run_keyed(INVERSE, given, plan, shape)


@torch.library.custom_op("kinscan::gradient", **OPERATOR_OPTIONS)
def gradient_operator(given: Tensor, position_gradient: Tensor, plan: Tensor) -> Tensor:
    return find(plan, Engine).run(Pass.GRADIENT, given, position_gradient)


def save_arguments(ctx: Any, inputs: tuple[Tensor, Tensor, Sequence[int]], output: Tensor) -> None:
    ctx.save_for_backward(*inputs[:2])
    # A hook on saved tensors may keep only a copy, which would not keep the plan alive.
    ctx.plan = inputs[1]


def pull_back(ctx: Any, position_gradient: Tensor) -> tuple[Tensor, None, None]:
    given, plan = ctx.saved_tensors
    return gradient_operator(given, position_gradient, plan), None, None


forward_operator.register_fake(lambda given, plan, shape: given.new_empty(shape))
inverse_operator.register_fake(lambda given, plan, shape: given.new_empty(shape))
gradient_operator.register_fake(lambda given, forces, plan: given.new_empty(given.shape))
forward_operator.register_autograd(pull_back, setup_context=save_arguments)


class Forward(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, given: Tensor, key: Key[Engine]) -> Tensor:
        ctx.key, ctx.kind = key, (given.shape, given.dtype, given.device)
        ctx.save_for_backward(given)
        return key.subject.run(FORWARD, given)

    @staticmethod
    def backward(ctx: Any, position_gradient: Tensor) -> tuple[Tensor, None]:
        (given,), key = ctx.saved_tensors, ctx.key
        # Converting a module swaps its parameters' memory without autograd noticing.
        if (given.shape, given.dtype, given.device) != ctx.kind:
            raise RuntimeError("a tensor changed its shape, type or device after the forward pass")
        # The operator has no derivative, so a second derivative is an error and never a silent zero.
        if torch.is_grad_enabled() or not is_plain(position_gradient):
            return gradient_operator(given, position_gradient, key.argument(given)), None
        return key.subject.run(Pass.GRADIENT, given, position_gradient), None


class Inverse(torch.autograd.Function):
    """It has no derivative. Being a function at all makes asking for one an error, in either mode."""

    @staticmethod
    def forward(ctx: Any, positions: Tensor, key: Key[Engine]) -> Tensor:
        return key.subject.run(INVERSE, positions)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> None:
        raise RuntimeError("kinscan.inverse has no derivative")


def run(
    which: Pass, key: Key[Engine], name: str, given: Tensor, shapes: Sequence[tuple[int, ...]]
) -> Tensor:
    """The forward or the inverse pass, from a stack of the first shape to one of the second."""
    given, is_forward = widened(given), which is FORWARD
    result: Tensor
    if isinstance(given, Tensor) and is_plain(given):
        result = (Forward if is_forward else Inverse).apply(given, key)  # type: ignore[no-untyped-call]
    else:
        check_reals(name, given)
        if torch._C._are_functorch_transforms_active():
            raise RuntimeError("kinscan's passes do not work under the torch.func transforms")
        if forward_ad._current_level >= 0 and forward_ad.unpack_dual(given).tangent is not None:
            raise RuntimeError("kinscan's passes have no forward-mode derivative")
        shape = fixed(check_shape(name, given.shape, shapes[0], stacked=True)) + shapes[1]
        operator = forward_operator if is_forward else inverse_operator
        result = operator(given, key.argument(given), shape)
    return result
