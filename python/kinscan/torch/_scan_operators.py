"""`kinscan::scan` as PyTorch's compilers and transforms see it, and a short cut for ordinary tensors.

Its derivatives are calls of itself, so it has every order in both modes. The operator
`kinscan::recurrence_gradient` is only a faster way to a first gradient.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd import forward_ad
from torch.autograd.function import _SingleLevelFunction

from . import _scan_derivatives as derivatives
from ._derivatives import untraced
from ._scan_call import Call
from ._tensors import PLAIN_TYPES, is_watched

TENSORS = "Tensor values, Tensor? gates, Tensor? offsets, Tensor? initial"

_library = torch.library.Library("kinscan", "FRAGMENT")
for _schema in (
    f"scan({TENSORS}, str operator, str kind, bool reverse) -> Tensor",
    f"recurrence_gradient({TENSORS}, Tensor states, bool reverse) -> (Tensor, Tensor, Tensor)",
    "refuse(str cause) -> ()",
):
    _library.define(_schema, tags=(torch.Tag.pt2_compliant_tag,))
registered_scan = torch.ops.kinscan.scan.default
registered_gradient = torch.ops.kinscan.recurrence_gradient.default


def are_ordinary(*tensors: Tensor | None) -> bool:
    """Whether kinscan may go straight to the tensors' memory, past PyTorch's dispatcher."""
    if is_watched():
        return False
    for own in tensors:
        if own is not None and not (
            type(own) in PLAIN_TYPES and torch._C._has_storage(own) and (own.is_cuda or own.is_cpu)
        ):
            return False
    return True


def scanned(call: Call) -> Tensor:
    """Runs any scan, differentiably."""
    values, gates, offsets, initial = call[:4]
    result: Tensor
    if not are_ordinary(values, gates, offsets, initial):
        if torch.compiler.is_dynamo_compiling():
            refuse_lost_tangents(values, gates, initial)
        result = registered_scan(*call)
    elif torch.is_grad_enabled():
        result = apply_recorded(values, gates, initial, (call, True))
    else:
        result = call.compute()
    return result


def refuse_lost_tangents(*tensors: Tensor | None) -> None:
    """The compiler does not see the tangents of a function's arguments, and its code drops them.

    An exception from here would only make it split the graph. One from an operator stops it.
    """
    if forward_ad._current_level < 0 or torch._C._are_functorch_transforms_active():
        return
    if all(own is None or forward_ad.unpack_dual(own).tangent is None for own in tensors):
        torch.ops.kinscan.refuse(
            "kinscan's scan was compiled in forward mode but sees no tangent, and those of a compiled"
            " function's arguments are lost: make the dual tensors inside it, or use torch.func.jvp",
        )


class Recorded(_SingleLevelFunction):
    """One level of autograd. As for PyTorch's own operators, the dispatcher sees to any others."""

    @staticmethod
    def forward(ctx: Any, *arguments: Any) -> Tensor:
        call, ordinary = arguments[3]
        if ordinary:
            result: Tensor = call.compute()
        else:
            # A function runs with both modes off, which would hide it from the outer transforms.
            with (
                torch.enable_grad(),
                forward_ad._set_fwd_grad_enabled(True),
                torch._C._AutoDispatchBelowAutograd(),
            ):
                result = registered_scan(*call)
        values, gates, offsets, initial, operator, kind, _ = call
        ctx.options, ctx.shape = call[4:], values.shape
        ctx.shares_initial = initial is not None and initial.dim() < values.dim()
        ctx.fuses = (operator, kind) == ("recurrence", "inclusive")
        # A sum's derivatives need no numbers, and a recurrence's can do with the states for the values.
        tensors = (None, None, offsets, None) if operator == "sum" else call[:4]
        ctx.save_for_backward(*((result, gates, offsets, initial) if ctx.fuses else tensors))
        if not ordinary:
            ctx.save_for_forward(*tensors)
        return result

    @staticmethod
    def backward(ctx: Any, pull: Tensor) -> tuple[Tensor | None, ...]:
        kept, gates, offsets, initial = ctx.saved_tensors
        operator, kind, reverse = ctx.options
        of_initial = ctx.needs_input_grad[2]
        if kept is None:
            kept = pull if kind != "reduce" else pull.new_empty(()).expand(ctx.shape)
        call = Call(kept, gates, offsets, initial, operator, kind, reverse)
        if not ctx.fuses:
            found = derivatives.gradients(scanned, call, pull, of_initial)
        elif (
            torch.is_grad_enabled()
            or forward_ad._current_level >= 0
            or torch._C._are_functorch_transforms_active()
        ):
            found = derivatives.Linearized(scanned, call, of_states=True).gradients(
                pull, of_initial
            )
        elif are_ordinary(pull, kept, gates, offsets, initial):
            found = Call(pull, gates, offsets, initial, *ctx.options).compute_gradients(kept)
        else:
            found = registered_gradient(pull, gates, offsets, initial, kept, reverse)
        starts = found[2] if of_initial else None
        if starts is not None and ctx.shares_initial:
            starts = starts.sum(0)
        return found[0], found[1], starts, None

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> Tensor:
        values, gates, initial, _ = tangents
        # Forward mode is off in here, and an outer level would take that for a derivative of zero.
        with forward_ad._set_fwd_grad_enabled(True):
            kept, *rest = (primal(own) for own in ctx.saved_tensors)
            call = Call(values if kept is None else kept, *rest, *ctx.options)
            return derivatives.tangent(scanned, call, values, gates, initial)


apply_recorded: Callable[..., Tensor] = Recorded.apply  # type: ignore[attr-defined]


def primal(tensor: Tensor | None) -> Any:
    if tensor is None or not tensor.is_floating_point():
        return tensor
    return forward_ad.unpack_dual(tensor, level=0).primal


def record(*arguments: Any) -> Tensor:
    call = Call(*arguments)
    with enable_single_level_autograd_function():
        result: Tensor = apply_recorded(call.values, call.gates, call.initial, (call, False))
    return result


def fake_scan(*arguments: Any) -> Tensor:
    call = Call(*arguments)
    call.check()
    return call.empty_result()


def batched_scan(info: Any, axes: tuple[int | None, ...], *arguments: Any) -> tuple[Tensor, int]:
    """The mapped axis becomes one more of channels, unless the offsets differ along it."""
    call = Call(*arguments)
    stacks = [
        own
        if own is None or (axis is None and own is call.offsets)
        else own.expand(info.batch_size, *own.shape)
        if axis is None
        else own.movedim(axis, 0)
        for own, axis in zip(call[:4], axes[:4], strict=True)
    ]
    if axes[2] is not None:
        members = [
            [own if own is None else own[at] for own in stacks] for at in range(info.batch_size)
        ]
        return torch.stack([registered_scan(*own, *call[4:]) for own in members]), 0
    values, gates, offsets, initial = stacks
    assert values is not None
    if initial is not None and initial.dim() == values.dim():
        initial = initial.movedim(0, 1)
    gates = None if gates is None else gates.movedim(0, 1)
    return registered_scan(values.movedim(0, 1), gates, offsets, initial, *call[4:]), 1


def gradient_call(*arguments: Any) -> Call:
    values, gates, offsets, initial, _, reverse = arguments
    return Call(values, gates, offsets, initial, "recurrence", "inclusive", reverse)


def pass_gradient(*arguments: Any) -> Any:
    """`Recorded` takes another way where it can tell that a gradient is being differentiated."""
    for own in arguments[:5]:
        if own is not None and (
            (own.requires_grad and torch.is_grad_enabled())
            or forward_ad.unpack_dual(own).tangent is not None
        ):
            raise NotImplementedError(
                "kinscan cannot differentiate the gradient of a linear_recurrence that was compiled"
                " or traced as a first-order one"
            )
    with torch._C._AutoDispatchBelowAutograd():
        return registered_gradient(*arguments)


def refuse(cause: str) -> None:
    raise RuntimeError(cause)


for _device in ("CPU", "CUDA"):
    _library.impl("scan", untraced(lambda *own: Call(*own).compute()), _device)
    _library.impl(
        "recurrence_gradient", lambda *own: gradient_call(*own).compute_gradients(own[4]), _device
    )
_library.impl("refuse", refuse, "CompositeImplicitAutograd")
_library.impl("scan", record, "Autograd")
_library.impl("recurrence_gradient", pass_gradient, "Autograd")
torch.library.register_fake("kinscan::scan", fake_scan, lib=_library)
torch.library.register_fake(
    "kinscan::recurrence_gradient",
    lambda *own: gradient_call(*own).empty_gradients(own[4]),
    lib=_library,
)
torch.library.register_vmap("kinscan::scan", batched_scan, lib=_library)
