"""Runs the passes on tensors' own memory, on whichever device they are."""

import math
from collections.abc import Sequence
from hashlib import blake2b
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from .. import _native
from .._arrays import check_shape
from .._forest import Batch, Forest
from .._native import Pass
from .._passes import Passes, Variation
from ._keys import Bytes, Subject
from ._tensors import ROW_ALIGNMENT, check_reals, current_queue, memory, packed


class Engine(Subject):
    """A plan's or an ensemble's passes."""

    KIND = 1

    def __init__(self, forests: Forest | Batch, variation: Variation | None) -> None:
        self.passes = Passes(forests, variation, "cpu")

    def run(self, which: Pass, given: Tensor, forces: Tensor | None = None) -> Tensor:
        """Checks the tensors, and runs a pass on them. It is not differentiable."""
        name, wanted, result = self.passes.shapes(which)
        check_reals(name, given)
        stack = check_shape(name, given.shape, wanted, stacked=True)
        if forces is not None:
            check_reals("position_gradient", forces)
            check_shape("position_gradient", forces.shape, (*stack, self.passes.node_count, 3))
            if (forces.dtype, forces.device) != (given.dtype, given.device):
                raise TypeError(
                    f"position_gradient is {forces.dtype} on {forces.device},"
                    f" but {name} is {given.dtype} on {given.device}"
                )
            forces = packed(forces)
        if not given.is_cuda:
            second = None if forces is None else forces.numpy(force=True)
            return torch.from_numpy(self.passes.run(which, packed(given).numpy(force=True), second))
        given = packed(given, ROW_ALIGNMENT if name == "internal" else 1)
        output, count = given.new_empty(stack + result), math.prod(stack)
        buffers = memory(given), None if forces is None else memory(forces), memory(output)
        native = self.passes.native(which, count, on_gpu=True)
        native.queue(which, given.itemsize == 8, count, current_queue(given), buffers)
        return output

    def digest(self) -> bytes:
        digest = blake2b(self.passes.batch.digest(), digest_size=16)
        for piece in self.pieces_after_forests():
            digest.update(piece.data)
        return digest.digest()

    def pieces(self) -> list[NDArray[Any]]:
        return [np.frombuffer(self.passes.batch.encode(), np.uint8), *self.pieces_after_forests()]

    def pieces_after_forests(self) -> list[NDArray[Any]]:
        """Whether it is a batch, and then an ensemble's base and free indices."""
        is_batch = np.array([isinstance(self.passes.forests, Batch)], np.uint8)
        if (variation := self.passes.variation) is None:
            return [is_batch]
        # The mark tells an ensemble with nothing free, of a forest with no nodes, from a plan.
        return [is_batch | 2, variation[0].astype("<f8").ravel(), variation[1].astype("<u8")]

    @classmethod
    def from_pieces(cls, pieces: Sequence[Bytes]) -> "Engine":
        batch = Batch._wrap(_native.Batch.decode(pieces[0].tobytes()))
        forests = batch if pieces[1][0] & 1 else batch.forest
        if len(pieces) == 2:
            return cls(forests, None)
        base, free = pieces[2].view("<f8").reshape(-1, 4), pieces[3].view("<u8")
        return cls(forests, (base.astype(np.float64), free.astype(np.uintp)))
