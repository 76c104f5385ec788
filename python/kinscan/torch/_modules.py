"""Forward kinematics as modules."""

from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.autograd.forward_ad import unpack_dual

from .._arrays import check_type
from .._forest import Batch, Forest, check_forests
from .._mask import MoveMask
from .._passes import checked_variation
from .._pickling import in_loader_worker
from .._protein import Protein
from . import _operators
from ._base import Module
from ._engine import Engine
from ._keys import Key, as_sizes, sizes_of
from ._scan import reduce


def on_host(array: ArrayLike | Tensor) -> ArrayLike:
    return array.numpy(force=True) if isinstance(array, Tensor) else array


def is_constant(tensor: Tensor) -> bool:
    is_wrapped = torch._C._functorch.is_functorch_wrapped_tensor(tensor)
    return not (tensor.requires_grad or is_wrapped or unpack_dual(tensor).tangent is not None)


class Kinematics(Module):
    """A plan or an ensemble."""

    _own: Key[Engine]

    def _internal(self) -> tuple[str, tuple[int, ...]]:
        """The name and the shape of one conformer's internal coordinates."""
        raise NotImplementedError

    def _run(self, function: str, given: Tensor, each_node: tuple[int, ...]) -> Tensor:
        name, shape = self._internal()
        shapes = shape, (self._own.shape()[0], *each_node)
        return _operators.run(function, self._own, name, given, shapes)

    def frames(self, internal: Tensor, nodes: Tensor | ArrayLike | slice | None = None) -> Tensor:
        """Frames `(..., node_count, 4, 4)`, from what `forward` takes. Each acts on column vectors.

        `nodes` chooses some of them, as an index, a mask or a slice.
        """
        chosen: Any = slice(None) if nodes is None else nodes
        # PyTorch warns of a read-only array, such as those of a forest.
        chosen = chosen.copy() if isinstance(chosen, np.ndarray) else chosen
        # The kernels store a frame column by column.
        return self._run("frames", internal, (4, 4))[..., chosen, :, :].mT

    def inverse(self, positions: Tensor) -> Tensor:
        """The internal coordinates of `positions`. An ensemble gives only its free ones."""
        shapes = (self._own.shape()[0], 3), self._internal()[1]
        return _operators.run("inverse", self._own, "positions", positions, shapes)

    def _state(self) -> dict[str, Any]:
        passes = self._own.subject.passes
        if passes.variation is not None:
            return {
                "forest": passes.forests,
                "base": passes.variation[0],
                "free": passes.variation[1],
            }
        # A worker's time is cheap, and the process that receives the plan will want to run it.
        if in_loader_worker() and not passes.batch.is_prepared():
            passes.forests.prepare()
        return {"forest": passes.forests}


class Plan(Kinematics):
    """Positions from all the internal coordinates of a forest or a batch, differentiably.

    It has no parameters or buffers. Each call computes where its tensor is, in that tensor's
    precision, and on a GPU on the current stream.

    Args:
        forest: A `Forest` or a `Batch`. Each forest is planned once, so a plan for a new batch of
            known forests takes microseconds. A member gets the same bits in any batch.
    """

    def __init__(self, forest: Forest | Batch) -> None:
        super().__init__()
        check_forests(forest)
        self._own = Key(Engine(forest, None), forest.node_count, forest.row_count)
        self._own.members = as_sizes(len(forest) + 1) if isinstance(forest, Batch) else None

    def _internal(self) -> tuple[str, tuple[int, ...]]:
        return "internal", (self._own.shape()[1], 4)

    def forward(self, internal: Tensor) -> Tensor:
        """Positions `(..., node_count, 3)` from internal coordinates `(..., row_count, 4)`."""
        return self._run("forward", internal, (3,))

    def log_det(self, internal: Tensor) -> Tensor:
        """log |det| of the Jacobian of the positions with respect to `Forest.independent_indices`.

        It is `(...)` for a forest, and `(..., members)` for a batch.
        """
        shares = self._run("log_det", internal, ())
        if self._own.members is None:
            return shares.sum(-1)
        (count,) = sizes_of(self._own.members)
        mark = torch.empty(0, device=shares.device)
        offsets = _operators.member_offsets(mark, self._own.argument(shares), count)
        return reduce(shares.movedim(-1, 0), offsets).movedim(0, -1)

    def extra_repr(self) -> str:
        nodes, rows = self._own.shape()
        return f"nodes={nodes}, rows={rows}"


class Ensemble(Kinematics):
    """Positions from chosen internal coordinates alone, such as the torsions, differentiably.

    Like `Plan`, it computes where its tensor is.

    Args:
        forest: The topology. A `Batch` stands for its joined forest, which is planned from scratch.
        base: The internal coordinates `(row_count, 4)` that all conformers share. They are copied,
            so a tensor that requires a gradient is refused.
        free: The indices into the flattened rows that vary, as `Protein.free_indices` gives them.
    """

    def __init__(
        self, forest: Forest | Batch, base: ArrayLike | Tensor, free: ArrayLike | Tensor
    ) -> None:
        super().__init__()
        if isinstance(base, Tensor) and not is_constant(base):
            raise ValueError(
                "kinscan copies an ensemble's base, so no derivative could reach it: pass"
                " base.detach(), or make the numbers that need one free"
            )
        variation = checked_variation(forest, on_host(base), on_host(free))
        self._own = Key(Engine(forest, variation), forest.node_count, len(variation[1]))

    @classmethod
    def from_protein(cls, protein: Protein, mask: MoveMask) -> "Ensemble":
        """As `kinscan.Ensemble.from_protein`: it takes named torsions as their own values."""
        check_type("protein", protein, Protein)
        return cls(*protein._free_coordinates(mask))

    def forward(self, values: Tensor) -> Tensor:
        """Positions `(..., node_count, 3)` from values `(..., len(free))`."""
        return self._run("forward", values, (3,))

    def _internal(self) -> tuple[str, tuple[int, ...]]:
        return "values", (self._own.shape()[1],)

    def extra_repr(self) -> str:
        nodes, count = self._own.shape()
        return f"nodes={nodes}, values={count}"
