"""The passes as autograd and the compiler see them.

`torch.compile` needs registered operators. Dispatching one from Python takes longer than the kernels
do on a batch of proteins, so eager calls go through a plain `autograd.Function` instead. Even that is
mostly host time, so it checks and binds the passes once for each shape, type and device.
"""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import torch
from torch import Tensor

from ._engine import Engine

# PyTorch 2.6 cannot infer it from `collections.abc.Sequence`.
SCHEMA = "(Tensor given, SymInt handle, SymInt[] shape) -> Tensor"


@torch.library.custom_op("kinscan::forward", mutates_args=(), schema=SCHEMA)
def forward_operator(values: Tensor, handle: int, shape: Sequence[int]) -> Tensor:
    return Engine.find(handle).bind("forward", values, tuple(shape))(values, None)


@torch.library.custom_op("kinscan::inverse", mutates_args=(), schema=SCHEMA)
def inverse_operator(positions: Tensor, handle: int, shape: Sequence[int]) -> Tensor:
    return Engine.find(handle).bind("inverse", positions, tuple(shape))(positions, None)


@torch.library.custom_op("kinscan::gradient", mutates_args=())
def gradient_operator(values: Tensor, position_gradient: Tensor, handle: int) -> Tensor:
    return Engine.find(handle).bind("gradient", values, values.shape)(values, position_gradient)


def save_values(ctx: Any, inputs: tuple[Tensor, int, Sequence[int]], output: Tensor) -> None:
    values, ctx.handle, _ = inputs
    ctx.save_for_backward(values)


def pull_back(ctx: Any, position_gradient: Tensor) -> tuple[Tensor, None, None]:
    return gradient_operator(ctx.saved_tensors[0], position_gradient, ctx.handle), None, None


forward_operator.register_fake(lambda values, handle, shape: values.new_empty(shape))
inverse_operator.register_fake(lambda positions, handle, shape: positions.new_empty(shape))
gradient_operator.register_fake(lambda values, forces, handle: values.new_empty(values.shape))
forward_operator.register_autograd(pull_back, setup_context=save_values)


def kind_of(values: Tensor) -> Hashable:
    return values.shape, values.dtype, values.device


class Call:
    """The eager passes for tensors like `values`. `shape` is the positions'."""

    def __init__(self, engine: Engine, values: Tensor, shape: tuple[int, ...]) -> None:
        self.engine, self.kind = engine, kind_of(values)
        self.forward = engine.bind("forward", values, shape)
        self.gradient = engine.bind("gradient", values, values.shape)


class Forward(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, call: Call) -> Tensor:
        ctx.call = call
        ctx.save_for_backward(values)
        return call.forward(values, None)

    @staticmethod
    def backward(ctx: Any, position_gradient: Tensor) -> tuple[Tensor, None]:
        (values,) = ctx.saved_tensors
        # Converting a module swaps its parameters' memory without autograd noticing.
        if kind_of(values) != ctx.call.kind:
            raise RuntimeError("a tensor changed its shape, type or device after the forward pass")
        # The operator has no derivative, so a second derivative is an error and never a silent zero.
        if torch.is_grad_enabled() or torch.compiler.is_compiling():
            return gradient_operator(values, position_gradient, ctx.call.engine.handle), None
        return ctx.call.gradient(values, position_gradient), None


class Differentiable:
    """An engine's forward pass. `check` refuses a wrong tensor, and gives the positions' shape."""

    def __init__(self, engine: Engine, check: Callable[[Tensor], tuple[int, ...]]) -> None:
        self.engine, self.check = engine, check
        self.calls: dict[Hashable, Call] = {}

    def run(self, values: Tensor) -> Tensor:
        positions: Tensor
        if torch.compiler.is_compiling():
            positions = forward_operator(values, self.engine.handle, self.check(values))
            return positions
        key = kind_of(values) if isinstance(values, Tensor) else None
        if (call := self.calls.get(key)) is None:
            call = self.calls[key] = Call(self.engine, values, self.check(values))
        positions = Forward.apply(values, call)  # type: ignore[no-untyped-call]
        return positions


def inverse(engine: Engine, positions: Tensor, shape: tuple[int, ...]) -> Tensor:
    if torch.compiler.is_compiling() or positions.requires_grad:
        internal: Tensor = inverse_operator(positions, engine.handle, shape)
        return internal
    return engine.bind("inverse", positions, shape)(positions, None)
