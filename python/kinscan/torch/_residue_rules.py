"""The derivatives of the operators on residue tensors.

Every operator's arguments start with the kinds, the offsets and the mask, and end with three options.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from . import _residue_formulas as formulas
from ._derivatives import Formula, Tensors, leading

OFFSETS, FIRST_REAL, OPTIONS = 1, 3, 3


class ResidueRules(Formula):
    def __init__(self, name: str) -> None:
        self.name = name

    def call(self, *arguments: Any, suffix: str = "") -> list[Tensor]:
        results: list[Tensor] = getattr(torch.ops.kinscan, self.name + suffix).default(*arguments)
        return results

    def batched(
        self, size: int, axes: Sequence[int | None], arguments: Sequence[Any]
    ) -> Sequence[Tensor]:
        stacked = [
            leading(own, axis, size) if isinstance(own, Tensor) else own
            for own, axis in zip(arguments, axes, strict=True)
        ]
        if (offsets := stacked[OFFSETS]) is None:
            return self.call(*stacked)
        # Packed batches are laid end to end, with an empty chain between one and the next.
        count = stacked[0].shape[1]
        stacked[OFFSETS] = offsets + count * torch.arange(size, device=offsets.device).unsqueeze(1)
        flat = [own.flatten(0, 1) if isinstance(own, Tensor) else own for own in stacked]
        return [own.reshape(size, count, *own.shape[1:]) for own in self.call(*flat)]


class Values(ResidueRules):
    """A call itself. Its gradient is a kernel."""

    # The cotangents that the gradient's operator takes.
    cotangent_count: int

    def pull(
        self, arguments: Sequence[Any], cotangents: Tensors, needed: Sequence[bool]
    ) -> Tensors:
        first, *others = (*cotangents, None)[: self.cotangent_count]
        first = torch.zeros_like(self.call(*arguments)[0]) if first is None else first
        tensors, options = arguments[:-OPTIONS], arguments[-OPTIONS:]
        found = iter(self.call(*tensors, first, *others, *options, suffix="_gradient"))
        return [None] * FIRST_REAL + [
            None if own is None else next(found) for own in tensors[FIRST_REAL:]
        ]


class Atoms(Values):
    cotangent_count = 2

    def results(self, *arguments: Any) -> Sequence[Tensor]:
        return formulas.atoms(*arguments)


class Torsions(Values):
    cotangent_count = 1

    def results(self, *arguments: Any) -> Sequence[Tensor]:
        kinds, offsets, mask, positions, convention, pairs, _ = arguments
        defined = self.call(kinds, offsets, mask, positions.detach(), *arguments[-OPTIONS:])[1]
        return [formulas.torsions(kinds, positions, defined, convention, pairs)]

    def push(self, arguments: Sequence[Any], tangents: Tensors) -> Tensors:
        return *super().push(arguments, tangents), None


class Gradient(ResidueRules):
    """The gradient of a call, which has a result for each of the call's floating-point tensors."""

    def __init__(self, values: Values) -> None:
        super().__init__(values.name + "_gradient")
        self.values = values

    def results(self, *arguments: Any) -> Sequence[Tensor]:
        end = len(arguments) - OPTIONS - self.values.cotangent_count
        given = *arguments[:end], *arguments[-OPTIONS:]
        needed = [at >= FIRST_REAL and isinstance(own, Tensor) for at, own in enumerate(given)]
        found = Formula.pull(self.values, given, arguments[end:-OPTIONS], needed)
        return [own for own in found if own is not None]


ATOMS, TORSIONS = Atoms("atoms_from_torsions"), Torsions("torsions_from_atoms")
