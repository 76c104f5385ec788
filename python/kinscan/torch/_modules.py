"""Forward kinematics as modules."""

from typing import Any

from numpy.typing import ArrayLike
from torch import Tensor

from .._arrays import check_type
from .._forest import Batch, Forest, check_forests
from .._mask import MoveMask
from .._passes import checked_variation
from .._pickling import in_loader_worker
from .._protein import Protein
from . import _operators
from ._base import Module
from ._engine import Engine
from ._keys import Key


def on_host(array: ArrayLike | Tensor) -> ArrayLike:
    return array.numpy(force=True) if isinstance(array, Tensor) else array


class Kinematics(Module):
    """A plan or an ensemble."""

    _own: Key[Engine]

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

    def forward(self, internal: Tensor) -> Tensor:
        """Positions `(..., node_count, 3)` from internal coordinates `(..., row_count, 4)`."""
        nodes, rows = self._own.shape()
        shapes = (rows, 4), (nodes, 3)
        return _operators.run(_operators.FORWARD, self._own, "internal", internal, shapes)

    def inverse(self, positions: Tensor) -> Tensor:
        """The internal coordinates that give `positions`. This has no derivative."""
        nodes, rows = self._own.shape()
        shapes = (nodes, 3), (rows, 4)
        return _operators.run(_operators.INVERSE, self._own, "positions", positions, shapes)

    def extra_repr(self) -> str:
        nodes, rows = self._own.shape()
        return f"nodes={nodes}, rows={rows}"


class Ensemble(Kinematics):
    """Positions from chosen internal coordinates alone, such as the torsions, differentiably.

    Like `Plan`, it computes where its tensor is.

    Args:
        forest: The topology. A `Batch` stands for its joined forest, which is planned from scratch.
        base: The internal coordinates `(row_count, 4)` that all conformers share. They are copied.
        free: The indices into the flattened rows that vary, as `Protein.free_indices` gives them.
    """

    def __init__(
        self, forest: Forest | Batch, base: ArrayLike | Tensor, free: ArrayLike | Tensor
    ) -> None:
        super().__init__()
        variation = checked_variation(forest, on_host(base), on_host(free))
        self._own = Key(Engine(forest, variation), forest.node_count, len(variation[1]))

    @classmethod
    def from_protein(cls, protein: Protein, mask: MoveMask) -> "Ensemble":
        """As `kinscan.Ensemble.from_protein`: it takes named torsions as their own values."""
        check_type("protein", protein, Protein)
        return cls(*protein._free_coordinates(mask))

    def forward(self, values: Tensor) -> Tensor:
        """Positions `(..., node_count, 3)` from values `(..., len(free))`."""
        nodes, count = self._own.shape()
        shapes = (count,), (nodes, 3)
        return _operators.run(_operators.FORWARD, self._own, "values", values, shapes)

    def extra_repr(self) -> str:
        nodes, count = self._own.shape()
        return f"nodes={nodes}, values={count}"
