"""Rearranges tensors in one step, and joins and splits a batch's rows with that."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .._arrays import check_shape
from .._forest import Batch
from .._native import Gather
from ._tensors import are_ordinary, current_queue, memory, packed


def gather(values: Tensor, plan: Gather, back: bool) -> Tensor:
    """`(..., places, width)` from `(..., items, width)`, of any type. It is not differentiable."""
    *stack, _, width = values.shape
    values, output = packed(values), values.new_empty((*stack, plan.lengths(back)[1], width))
    items = back, math.prod(stack), width * values.itemsize
    if values.is_cuda:
        plan.queue(items, current_queue(values), memory(values), memory(output))
    elif values.numel() == 0 or output.numel() == 0:
        output.zero_()
    else:
        given, result = (
            own.detach().view(-1).view(torch.uint8).numpy() for own in (values, output)
        )
        plan.run(items, given, result)
    return output


class Rearrange(torch.autograd.Function):
    """One way of a gather. Each way is the other's derivative, to any order."""

    @staticmethod
    def forward(ctx: Any, values: Tensor, plan: Gather, back: bool) -> Tensor:
        ctx.plan, ctx.back = plan, back
        return gather(values, plan, back)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return rearrange(gradient, ctx.plan, not ctx.back), None, None


def rearrange(values: Tensor, plan: Gather, back: bool = False) -> Tensor:
    if not are_ordinary(values):
        # A plain call can get a batched or wrapped gradient.
        return scatter(values, sources(plan, not back, values.device), plan.lengths(back)[1])
    if values.requires_grad and torch.is_grad_enabled():
        result: Tensor = Rearrange.apply(values, plan, back)  # type: ignore[no-untyped-call]
        return result
    return gather(values, plan, back)


def sources(plan: Gather, back: bool, device: torch.device) -> Tensor:
    """The item that each place is taken from. Where it has none, the number of items."""
    count = plan.lengths(back)[0]
    with torch.utils._python_dispatch._disable_current_modes(), torch._C._DisableFuncTorch():
        # A gather gives zero for none, so the items are numbered to end just below that.
        numbers = torch.arange(-count, 0, device=device if device.type == "cuda" else "cpu")
        return gather(numbers[:, None], plan, back).view(-1).add_(count).to(device)


def scatter(values: Tensor, targets: Tensor, count: int, others: Tensor | None = None) -> Tensor:
    """`(..., count, width)` with each item at its target, by PyTorch's own operations.

    Items whose target is `count` are dropped. Places with no item are zero, or as in `others`.
    """
    *stack, _, width = values.shape
    if others is None:
        result = values.new_zeros((*stack, count + 1, width))
    else:
        result = torch.nn.functional.pad(others.expand(*stack, count, width), (0, 0, 0, 1))
    return result.index_copy(-2, targets, values)[..., :count, :].contiguous()


def check_members(members: list[Tensor], stack: Sequence[int], counts: list[int]) -> None:
    for number, (own, count) in enumerate(zip(members, counts, strict=True)):
        check_shape(f"member {number}", own.shape, (*stack, count, 4))


def join(batch: Batch, members: list[Any]) -> Tensor:
    """`Batch.join`, where some member is a tensor."""
    if not all(issubclass(kind, Tensor) for kind in set(map(type, members))):
        device = next(own.device for own in members if isinstance(own, Tensor))
        members = [torch.as_tensor(own, device=device) for own in members]
    counts, stack = batch._native.row_counts(), members[0].shape[:-2]
    try:
        rows, per_row = torch.cat(members, -2), 4 * stack.numel()
        # All other axes now agree, and this is the quickest way to the one that is left.
        fits = list(map(Tensor.numel, members)) == [per_row * count for count in counts]
    except (IndexError, RuntimeError):
        check_members(members, stack, counts)
        raise
    if not fits or rows.shape[-1] != 4 or per_row == 0:
        check_members(members, stack, counts)
    if not rows.is_floating_point():
        raise TypeError(f"the members must be of a floating-point type, not {rows.dtype}")
    if are_ordinary(rows):
        return rearrange(rows, batch._gather)
    pieces = rows.split([count for both in batch._counts() for count in both], -2)
    return torch.cat(pieces[0::2] + pieces[1::2], -2)


def split(batch: Batch, rows: Tensor) -> list[Tensor]:
    """`Batch.split` of a tensor."""
    check_shape("internal", rows.shape, (batch.row_count, 4), stacked=True)
    if are_ordinary(rows):
        in_order = rearrange(rows, batch._gather, back=True)
        return list(in_order.split(batch._native.row_counts(), -2)) if len(batch) else []
    counts = batch._counts()
    pieces = rows.split([both[kind] for kind in (0, 1) for both in counts], -2)
    return [torch.cat(pieces[member :: len(batch)], -2) for member in range(len(batch))]
