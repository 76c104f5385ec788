"""The derivatives of every scan, written as scans, so that they have derivatives of their own.

A scan carries a state from item to item. To first order, a change of the state after an item is
`change before * gate + drive`, where the drive comes from the item's own change. So a tangent is a
linear recurrence in the scan's direction, and a gradient is one against it. Nothing is divided.
"""

import math
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import pad

from .._scan import MATRIX_SHAPES
from ._scan_call import Call, accumulated

Scanned = Callable[[Call], Tensor]


class Linearized:
    """A scan other than a sum, to first order, in the type that it accumulates.

    If `of_states`, the call is a recurrence whose values have been replaced by its results.
    """

    def __init__(self, scanned: Scanned, call: Call, of_states: bool = False) -> None:
        self.scanned, self.call = scanned, call
        self.matrices = call.operator in MATRIX_SHAPES
        dtype = accumulated(call.values.dtype)
        values, gates = call.values.to(dtype), None if call.gates is None else call.gates.to(dtype)
        # With gates of zero, an exclusive recurrence moves each state on by one item.
        passed = torch.zeros_like(values) if of_states else gates
        before = scanned(call._replace(values=values, gates=passed, kind="exclusive"))
        # `weights` turns the change of an item into its drive, from the left. In a recurrence it does
        # so for the change of a gate, and the change of a value is a drive as it stands.
        self.weights, self.gates = self.square(before), values if gates is None else gates
        if call.operator == "rigid_product":
            corner = torch.eye(4, dtype=dtype, device=values.device)[3:]
            self.gates = torch.cat([values, corner.expand(*values.shape[:-2], 1, 4)], -2)
        elif call.operator == "logsumexp":
            # An item of minus infinity is masked out, also where all before it are.
            gap = torch.where(values == -math.inf, -math.inf, values - before)
            self.weights, self.gates = gap.sigmoid(), (-gap).sigmoid()
        elif call.operator in ("min", "max"):
            # Of equal items the latest counts, as in `torch.cummax`.
            wins = values <= before if call.operator == "min" else values >= before
            wins = wins | before.isnan()
            self.weights, self.gates = wins.to(dtype), (~wins).to(dtype)

    def square(self, tensor: Tensor) -> Tensor:
        """Gives the change of a rigid transform its last row, which is zero."""
        return pad(tensor, (0, 0, 0, 1)) if self.call.operator == "rigid_product" else tensor

    def cropped(self, tensor: Tensor) -> Tensor:
        return tensor[..., :3, :] if self.call.operator == "rigid_product" else tensor

    def transposed(self, tensor: Tensor) -> Tensor:
        return tensor.mT if self.matrices else tensor

    def times(self, left: Tensor, right: Tensor) -> Tensor:
        if not self.matrices:
            return left * right
        # `matmul` is slow on matrices this small, and autocast or TF32 would round its operands.
        product = left[..., :1] * right[..., :1, :]
        for k in range(1, 4):
            product = product.addcmul(left[..., k : k + 1], right[..., k : k + 1, :])
        return product

    def recurrence(
        self, gates: Tensor, drive: Tensor, initial: Tensor | None, kind: str, reverse: bool
    ) -> Tensor:
        operator = "matrix_recurrence" if self.matrices else "recurrence"
        return self.scanned(Call(drive, gates, self.call.offsets, initial, operator, kind, reverse))

    def tangent(self, values: Tensor, gates: Tensor | None, initial: Tensor | None) -> Tensor:
        change = self.square(values.to(self.gates.dtype))
        if self.call.gates is None:
            drive = self.times(self.weights, change)
        elif gates is None:
            drive = change
        else:
            drive = self.times(self.weights, gates.to(change.dtype)) + change
        initial = None if initial is None else self.square(initial)
        states = self.recurrence(self.gates, drive, initial, self.call.kind, self.call.reverse)
        return self.cropped(states).to(values.dtype)

    def gradients(
        self, pull: Tensor, of_initial: bool
    ) -> tuple[Tensor, Tensor | None, Tensor | None]:
        kind, against = self.call.kind, not self.call.reverse
        gates, pull = self.transposed(self.gates), self.square(pull.to(self.gates.dtype))
        if kind == "reduce":
            drive, last = torch.zeros_like(gates), pull
        else:
            drive, last = self.times(pull, gates) if kind == "inclusive" else pull, None
        # The gradient of the state after each item.
        after = self.recurrence(gates, drive, last, "exclusive", against)
        if kind == "inclusive":
            after = after + pull
        weighted = self.cropped(self.times(self.transposed(self.weights), after))
        initial = None
        if of_initial:
            initial = self.cropped(self.recurrence(gates, drive, last, "reduce", against))
        return (weighted, None, initial) if self.call.gates is None else (after, weighted, initial)


def tangent(
    scanned: Scanned, call: Call, values: Tensor, gates: Tensor | None, initial: Tensor | None
) -> Tensor:
    """The result's change, for these changes of the call's tensors."""
    if call.operator == "sum":
        return scanned(call._replace(values=values, initial=initial))
    return Linearized(scanned, call).tangent(values, gates, initial)


def gradients(
    scanned: Scanned, call: Call, pull: Tensor, of_initial: bool
) -> tuple[Tensor, Tensor | None, Tensor | None]:
    """Those of the values, the gates and, if asked for, each segment's initial values.

    Of a sum's values only the shape is used.
    """
    if call.operator != "sum":
        return Linearized(scanned, call).gradients(pull, of_initial)
    _, _, offsets, _, _, kind, reverse = call
    if kind == "reduce":
        wide, zeros = pull.to(accumulated(pull.dtype)), pull.new_zeros(call.values.shape)
        spread = scanned(Call(zeros, None, offsets, wide, "sum", "inclusive", reverse))
        return spread, None, wide if of_initial else None
    values = scanned(Call(pull, None, offsets, None, "sum", kind, not reverse))
    if not of_initial:
        return values, None, None
    wide = pull.to(accumulated(pull.dtype))
    return values, None, scanned(Call(wide, None, offsets, None, "sum", "reduce", reverse))
