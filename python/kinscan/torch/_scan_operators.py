"""The scan as PyTorch's compilers and transforms see it, and a short cut for ordinary tensors.

Its derivatives are scans, so it has every order in both modes. An inclusive recurrence is an operator
apart, as it keeps its states for `kinscan::recurrence_gradient`, a faster way to a first gradient.
"""

from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import torch
from torch import Tensor
from torch.autograd import forward_ad

from . import _scan_derivatives as derivatives
from ._derivatives import Registered, Rules, Tensors, leading, refuse_lost_tangents, untraced
from ._scan_call import Call
from ._tensors import are_ordinary

CALL = (
    "Tensor values, Tensor? gates, Tensor? offsets, Tensor? initial, str operator, str kind,"
    " bool reverse"
)


def scanned(call: Call) -> Tensor:
    """Runs any scan, differentiably."""
    values, gates, offsets, initial = call[:4]
    if are_ordinary(values, gates, offsets, initial):
        if torch.is_grad_enabled():
            return apply_recorded(values, gates, initial, call)
        return compute(call)
    refuse_lost_tangents(values, gates, initial)
    return (registered_recurrence if keeps_states(call) else registered_scan)(*call)[0]


def keeps_states(call: Call) -> bool:
    return call.operator == "recurrence" and call.kind == "inclusive"


def pulled(
    call: Call, pull: Tensor, of_initial: bool, shares_initial: bool
) -> tuple[Tensor, Tensor | None, Tensor | None]:
    """The gradients of the values, gates and initial values. Kept states stand for the call's values."""
    kept, gates, offsets, initial = call[:4]
    found: Tensors
    if not keeps_states(call):
        found = derivatives.gradients(scanned, call, pull, of_initial)
    elif (
        torch.is_grad_enabled()
        or forward_ad._current_level >= 0
        or torch._C._are_functorch_transforms_active()
    ):
        found = derivatives.Linearized(scanned, call, of_states=True).gradients(pull, of_initial)
    elif are_ordinary(pull, kept, gates, offsets, initial):
        found = Call(pull, *call[1:]).compute_gradients(kept)
    else:
        found = registered_gradient(pull, *call[1:], kept)
    values, gates, initial = found
    assert values is not None
    if initial is None or not of_initial:
        return values, gates, None
    return values, gates, initial.sum(0) if shares_initial else initial


class ScanRules(Rules):
    def __init__(self, keeps_results: bool) -> None:
        self.keeps_results = keeps_results

    def pull(
        self, arguments: Sequence[Any], cotangents: Tensors, needed: Sequence[bool]
    ) -> Tensors:
        call, (pull,) = Call(*arguments[:7]), cotangents
        assert pull is not None
        if keeps_states(call):
            call = call._replace(values=arguments[7] if self.keeps_results else scanned(call))
        values, gates, initial = pulled(call, pull, needed[3], call.shares_initial())
        return values, gates, None, initial

    def push(self, arguments: Sequence[Any], tangents: Tensors) -> Tensors:
        call, (values, gates, _, initial) = Call(*arguments[:7]), tangents[:4]
        values = torch.zeros_like(call.values) if values is None else values
        return [derivatives.tangent(scanned, call, values, gates, initial)]

    def batched(
        self, size: int, axes: Sequence[int | None], arguments: Sequence[Any]
    ) -> Sequence[Tensor]:
        """The calls become one more axis of channels, unless their offsets differ."""
        if axes[2] is not None:
            return one_by_one(lambda *own: [scanned(Call(*own))], size, axes, arguments)
        call = Call(*arguments)
        values = leading(call.values, axes[0], size).movedim(0, 1)
        gates = None if call.gates is None else leading(call.gates, axes[1], size).movedim(0, 1)
        initial = None if call.initial is None else leading(call.initial, axes[3], size)
        if initial is not None and initial.dim() == values.dim():
            initial = initial.movedim(0, 1)
        return [scanned(call._replace(values=values, gates=gates, initial=initial)).movedim(1, 0)]


class GradientRules(Rules):
    """`pulled` takes another way where it can tell that a gradient will be differentiated."""

    def refuse(self, *_: Any) -> NoReturn:
        raise NotImplementedError(
            "kinscan cannot differentiate the gradient of a linear_recurrence that was compiled or"
            " traced as a first-order one"
        )

    pull = push = refuse  # type: ignore[assignment]

    def batched(
        self, size: int, axes: Sequence[int | None], arguments: Sequence[Any]
    ) -> Sequence[Tensor]:
        return one_by_one(registered_gradient, size, axes, arguments)


def one_by_one(
    function: Callable[..., list[Tensor]],
    size: int,
    axes: Sequence[int | None],
    arguments: Sequence[Any],
) -> list[Tensor]:
    pairs = list(zip(arguments, axes, strict=True))
    results = [
        function(*(own if axis is None else own.select(axis, at) for own, axis in pairs))
        for at in range(size)
    ]
    return [torch.stack(own) for own in zip(*results, strict=True)]


class Recorded(torch.autograd.Function):
    """The short cut, which keeps no more than its gradient needs."""

    @staticmethod
    def forward(ctx: Any, *arguments: Any) -> Tensor:
        call: Call = arguments[3]
        result = call.compute()
        ctx.options, ctx.shape, ctx.shares_initial = (
            call[4:],
            call.values.shape,
            call.shares_initial(),
        )
        if call.operator == "sum":
            ctx.save_for_backward(None, None, call.offsets, None)
        else:
            ctx.save_for_backward(result if keeps_states(call) else call.values, *call[1:4])
        return result

    @staticmethod
    @untraced
    def backward(ctx: Any, pull: Tensor) -> tuple[Tensor | None, ...]:
        kept, *rest = ctx.saved_tensors
        if kept is None:
            kept = pull if pull.shape == ctx.shape else pull.new_empty(()).expand(ctx.shape)
        call = Call(kept, *rest, *ctx.options)
        return *pulled(call, pull, ctx.needs_input_grad[2], ctx.shares_initial), None


# `Function.apply` itself only adds the handling of torch.func, which the caller has ruled out.
apply_recorded: Callable[..., Tensor] = untraced(super(torch.autograd.Function, Recorded).apply)
compute: Callable[[Call], Tensor] = untraced(Call.compute)


def fake_scan(*arguments: Any) -> list[Tensor]:
    call = Call(*arguments)
    call.check()
    return [call.empty_result()]


registered_scan, registered_recurrence = (
    Registered(name, CALL, lambda *own: [Call(*own).compute()], fake_scan, ScanRules(keeps)).call
    for name, keeps in (("scan", False), ("recurrence", True))
)
registered_gradient = Registered(
    "recurrence_gradient",
    f"{CALL}, Tensor states",
    lambda *own: list(Call(*own[:7]).compute_gradients(own[7])),
    lambda *own: list(Call(*own[:7]).empty_gradients(own[7])),
    GradientRules(),
).call
