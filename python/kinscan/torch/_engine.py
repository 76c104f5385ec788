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
from .._forest import Batch, Forest
from .._passes import Passes, Variation
from ._keys import Bytes, Subject
from ._tensors import ROW_ALIGNMENT, check_reals, current_queue, memory, packed

# A CUDA graph copies from these at each replay, and may outlive its module.
_read_by_graphs: dict[bytes, Tensor] = {}


class Engine(Subject):
    """A plan's or an ensemble's passes."""

    KIND = 1
    pinned_offsets: Tensor | None = None

    def __init__(self, forests: Forest | Batch, variation: Variation | None) -> None:
        self.passes = Passes(forests, variation, "cpu")

    def run(self, function: str, derivative: str, *inputs: Tensor) -> Tensor:
        """Checks the tensors, and runs a pass on them. It is not differentiable."""
        which, given, tensors = self.passes.find(function, derivative), inputs[0], []
        for name, shape, own in zip(which.names, which.shapes, inputs, strict=True):
            check_reals(name, own)
            if own is not given and (own.dtype, own.device) != (given.dtype, given.device):
                raise TypeError(
                    f"{name} is {own.dtype} on {own.device},"
                    f" but {which.names[0]} is {given.dtype} on {given.device}"
                )
            tensors.append(
                packed(own, ROW_ALIGNMENT if own.is_cuda and shape[1:][-1:] == (4,) else 1)
            )
        if not given.is_cuda:
            return torch.from_numpy(
                self.passes.run(which, [own.numpy(force=True) for own in tensors])
            )
        stack = which.stack([own.shape for own in tensors])
        output, count = given.new_empty(stack + which.result), math.prod(stack)
        buffers = [memory(own) for own in tensors], memory(output)
        native = self.passes.native(which, count, on_gpu=True)
        native.queue(which.native, given.itemsize == 8, count, current_queue(given), buffers)
        return output

    def offsets(self, device: torch.device) -> Tensor:
        """Where each member's nodes start, and where the last ends. This does not wait for a card."""
        if device.type != "cuda" or self.pinned_offsets is None:
            offsets = torch.tensor(np.cumsum([0, *self.passes.batch.node_counts()]), device="cpu")
            if device.type != "cuda":
                return offsets
            self.pinned_offsets = offsets.pin_memory()
        offsets = self.pinned_offsets
        if torch.cuda.is_current_stream_capturing():
            offsets = _read_by_graphs.setdefault(self.header(), offsets)
        return offsets.to(device, non_blocking=True)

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
