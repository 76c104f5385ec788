"""The forward, inverse and gradient passes on NumPy arrays."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._arrays import (
    Doubles,
    Reals,
    cached,
    check_shape,
    check_type,
    doubles,
    frozen,
    indices,
    reals,
)
from ._forest import Batch, Forest, check_forests
from ._mask import MoveMask
from ._native import Pass
from ._pickling import Versioned
from ._protein import Protein

# An ensemble's fixed internal coordinates and free indices.
Variation = tuple[Doubles, NDArray[np.uintp]]

# On a GPU each conformer of a stack has its own tiles, which a forest this small would leave nearly
# empty. Its stacks run as an ensemble with every number free, whose conformers share tiles.
MOST_PACKED_NODES = 256


def checked_variation(forest: Forest | Batch, base: ArrayLike, free: ArrayLike) -> Variation:
    check_forests(forest)
    rows, chosen = doubles("base", base, (forest.row_count, 4)), indices("free", free)
    if chosen.min(initial=0) < 0:
        raise ValueError(f"free index {chosen.min()} is negative")
    return frozen(rows.copy()), frozen(chosen.astype(np.uintp))


class Passes:
    """A plan's or an ensemble's passes, and the shapes that they take."""

    def __init__(self, forests: Forest | Batch, variation: Variation | None, device: str) -> None:
        self.forests, self.variation, self.device = forests, variation, device
        self.batch, self.node_count = forests._as_batch(), forests.node_count
        self.own = _native.Passes(self.batch, variation, device)
        self.internal = (forests.row_count, 4) if variation is None else variation[1].shape

    @property
    def forest(self) -> Forest:
        return self.forests.forest if isinstance(self.forests, Batch) else self.forests

    def shapes(self, which: Pass) -> tuple[str, tuple[int, ...], tuple[int, ...]]:
        """The name of a pass's input, and the shapes of one conformer of it and of the output."""
        name, positions = "internal" if self.variation is None else "values", (self.node_count, 3)
        if which == Pass.FORWARD:
            return name, self.internal, positions
        if which == Pass.GRADIENT:
            return name, self.internal, self.internal
        if which == Pass.INVERSE:
            return "positions", positions, self.internal
        return name, self.internal, (self.node_count, 4, 4)

    def native(self, which: Pass, count: int, *, on_gpu: bool) -> _native.Passes:
        """What runs a pass over `count` conformers."""
        packs = on_gpu and count > 1 and self.node_count <= MOST_PACKED_NODES
        is_plan_of_one = self.variation is None and isinstance(self.forests, Forest)
        if packs and is_plan_of_one and which in (Pass.FORWARD, Pass.GRADIENT):
            return self.packed
        return self.own

    @cached
    def packed(self) -> _native.Passes:
        everything = np.arange(math.prod(self.internal), dtype=np.uintp)
        return _native.Passes(self.batch, (np.zeros(self.internal), everything), self.device)

    def run(self, which: Pass, given: ArrayLike, forces: Any = None) -> Reals:
        """Checks the arrays, and runs a pass on them."""
        name, wanted, result = self.shapes(which)
        given = reals(name, given)
        stack = check_shape(name, given.shape, wanted, stacked=True)
        if which == Pass.GRADIENT:
            forces = reals("position_gradient", forces).astype(given.dtype, copy=False)
            check_shape("position_gradient", forces.shape, (*stack, self.node_count, 3))
        output, count = np.empty(stack + result, given.dtype), math.prod(stack)
        native = self.native(which, count, on_gpu=self.device != "cpu")
        native.run(which, given.itemsize == 8, count, (given, forces), output)
        return output


class Plan(Versioned):
    """The passes over a forest or a batch.

    Every pass computes in its argument's precision, float32 or float64, and takes any leading
    axes. The same input on the same device gives the same bits on every run.

    Args:
        forest: A `Forest` or a `Batch`. Each forest is planned once, so a plan for a new batch of
            known forests takes microseconds. A member gets the same bits in any batch.
        device: "cpu", "cuda", "cuda:N" or "auto". On a GPU each call copies its arrays there and
            back; `kinscan.torch` works on data that stays there.
    """

    def __init__(self, forest: Forest | Batch, device: str = "cpu") -> None:
        check_forests(forest)
        _native.check_device(device)
        self._passes = Passes(forest, None, device)

    @property
    def forest(self) -> Forest:
        """The topology. For a batch, its joined forest."""
        return self._passes.forest

    def forward(self, internal: ArrayLike) -> Reals:
        """Positions `(..., node_count, 3)` from internal coordinates `(..., row_count, 4)`."""
        return self._passes.run(Pass.FORWARD, internal)

    def frames(self, internal: ArrayLike) -> Reals:
        """Each node's frame `(..., node_count, 4, 4)`: a rigid transform on column vectors."""
        return self._passes.run(Pass.FRAMES, internal).swapaxes(-1, -2)

    def inverse(self, positions: ArrayLike) -> Reals:
        """The internal coordinates that `forward` turns back into `positions`."""
        return self._passes.run(Pass.INVERSE, positions)

    def gradient(self, internal: ArrayLike, position_gradient: ArrayLike) -> Reals:
        """A function's gradient with respect to `internal`, from that to the positions there."""
        return self._passes.run(Pass.GRADIENT, internal, position_gradient)

    def __repr__(self) -> str:
        return f"<Plan of {self._passes.node_count} nodes on {self._passes.device}>"

    def _state(self) -> dict[str, Any]:
        return {"forest": self._passes.forests, "device": self._passes.device}

    def _restore(self, state: dict[str, Any]) -> None:
        # The device is opened on first use, so the pickle opens on a machine without it.
        self._passes = Passes(state["forest"], None, state["device"])


class Ensemble(Versioned):
    """Many conformers of one forest that differ only in chosen internal coordinates.

    Args:
        forest: The topology. A `Batch` stands for its joined forest, which is planned from scratch.
        base: The internal coordinates `(row_count, 4)` that all conformers share.
        free: The indices into the flattened rows that vary, as `Protein.free_indices` or
            `Forest.index` gives them. A conformer is one value for each, in this order.
        device: As for `Plan`.
    """

    def __init__(
        self, forest: Forest | Batch, base: ArrayLike, free: ArrayLike, device: str = "cpu"
    ) -> None:
        self._prepare(forest, base, free, device)
        _native.check_device(device)

    @classmethod
    def from_protein(cls, protein: Protein, mask: MoveMask, device: str = "cpu") -> "Ensemble":
        """Conformers of `protein` that differ in what `mask` frees, in any tree.

        A named torsion's value is the torsion itself, as `Protein.torsion` measures it.
        `protein.free_names(mask)` names the values, and `free_values(mask)` gives its own.
        """
        check_type("protein", protein, Protein)
        return cls(*protein._free_coordinates(mask), device)

    def _prepare(
        self, forest: Forest | Batch, base: ArrayLike, free: ArrayLike, device: str
    ) -> None:
        self._base, self._free = checked_variation(forest, base, free)
        self._passes = Passes(forest, (self._base, self._free), device)

    @property
    def forest(self) -> Forest:
        """The topology. For a batch, its joined forest."""
        return self._passes.forest

    def forward(self, values: ArrayLike) -> Reals:
        """Positions `(..., node_count, 3)` from values `(..., len(free))`."""
        return self._passes.run(Pass.FORWARD, values)

    def gradient(self, values: ArrayLike, position_gradient: ArrayLike) -> Reals:
        """A function's gradient with respect to `values`, from that to the positions there."""
        return self._passes.run(Pass.GRADIENT, values, position_gradient)

    def __repr__(self) -> str:
        nodes, device = self._passes.node_count, self._passes.device
        return f"<Ensemble of {nodes} nodes with {len(self._free)} values on {device}>"

    def _state(self) -> dict[str, Any]:
        device = self._passes.device
        return {"forest": self.forest, "base": self._base, "free": self._free, "device": device}

    def _restore(self, state: dict[str, Any]) -> None:
        self._prepare(**state)
