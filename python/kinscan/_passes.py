"""The passes and their derivatives on NumPy arrays."""

import math
from collections.abc import Sequence
from typing import Any, Literal, get_args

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
    packed,
    reals,
)
from ._forest import Batch, Forest, check_forests
from ._mask import MoveMask
from ._pickling import Versioned
from ._protein import Protein
from ._scan import reduce

Function = Literal["forward", "frames", "inverse", "log_det"]

# What each derivative's buffers hold, from its first input to its output: 0 for numbers that are laid
# out as the function's input is, and 1 as its output is.
LAYOUTS = {
    "value": (0, 1),
    "tangent": (0, 0, 1),
    "gradient": (0, 1, 0),
    "second_tangent": (0, 0, 0, 1),
    "hessian_product": (0, 1, 0, 0),
}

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


class Pass:
    """A function or one of its derivatives, with the name and the shape of one conformer of each buffer."""

    def __init__(
        self, function: str, derivative: str, internal: tuple[int, ...], nodes: int
    ) -> None:
        self.native, in_ensemble = _native.Pass(function, derivative), len(internal) == 1
        self.packs = function == "forward" and derivative in ("value", "gradient")
        rows = ("values", "value", internal) if in_ensemble else ("internal", "internal", internal)
        points = "positions", "position", (nodes, 3)
        sides = {
            "forward": (rows, points),
            "frames": (rows, ("frames", "frame", (nodes, 4, 4))),
            "inverse": (points, rows),
            "log_det": (rows, ("log_det", "log_det", (nodes,))),
        }[function]
        second = f"{sides[1][1]}_gradient" if LAYOUTS[derivative][1] else "rates"
        *self.shapes, self.result = (sides[side][2] for side in LAYOUTS[derivative])
        self.names = (sides[0][0], second, "direction")[: len(self.shapes)]

    def stack(self, shapes: Sequence[Sequence[int]]) -> tuple[int, ...]:
        """Checks the inputs' shapes, and returns their leading axes."""
        stack = check_shape(self.names[0], shapes[0], self.shapes[0], stacked=True)
        for at in range(1, len(shapes)):
            check_shape(self.names[at], shapes[at], stack + self.shapes[at])
        return stack


class Passes:
    """A plan's or an ensemble's passes, and the shapes that they take."""

    def __init__(self, forests: Forest | Batch, variation: Variation | None, device: str) -> None:
        self.forests, self.variation, self.device = forests, variation, device
        self.batch, self.node_count = forests._as_batch(), forests.node_count
        self.own = _native.Passes(self.batch, variation, device)
        self.internal = (forests.row_count, 4) if variation is None else variation[1].shape
        self.known: dict[tuple[str, str], Pass] = {}

    @property
    def forest(self) -> Forest:
        return self.forests.forest if isinstance(self.forests, Batch) else self.forests

    def find(self, function: str, derivative: str) -> Pass:
        if (found := self.known.get(key := (function, derivative))) is None:
            found = self.known[key] = Pass(function, derivative, self.internal, self.node_count)
        return found

    def native(self, which: Pass, count: int, *, on_gpu: bool) -> _native.Passes:
        """What runs a pass over `count` conformers."""
        packs = on_gpu and count > 1 and self.node_count <= MOST_PACKED_NODES
        is_plan_of_one = self.variation is None and isinstance(self.forests, Forest)
        if packs and is_plan_of_one and which.packs:
            return self.as_ensemble
        return self.own

    @cached
    def as_ensemble(self) -> _native.Passes:
        everything = np.arange(math.prod(self.internal), dtype=np.uintp)
        return _native.Passes(self.batch, (np.zeros(self.internal), everything), self.device)

    def run(self, which: Pass, inputs: Sequence[Reals]) -> Reals:
        """Runs a pass on contiguous arrays of one precision, which are laid out as in Rust."""
        stack = which.stack([own.shape for own in inputs])
        output, count = np.empty(stack + which.result, inputs[0].dtype), math.prod(stack)
        native = self.native(which, count, on_gpu=self.device != "cpu")
        native.run(which.native, output.itemsize == 8, count, inputs, output)
        return output

    def compute(self, function: str, derivative: str, *inputs: ArrayLike) -> Reals:
        """Likewise on what a user has, with frames row by row and a log-determinant for each member."""
        if function not in get_args(Function):
            raise ValueError(f"of must be one of {get_args(Function)}, not {function!r}")
        which, layouts = self.find(function, derivative), LAYOUTS[derivative]
        arrays = [reals(name, own) for name, own in zip(which.names, inputs, strict=True)]
        offsets = self.forests.offsets if isinstance(self.forests, Batch) else None
        if layouts[-1] == 0 and function in ("frames", "log_det"):
            stack = which.stack([arrays[0].shape])
            if function == "frames":
                which.stack([own.shape for own in arrays])
                arrays[1] = arrays[1].swapaxes(-1, -2)
            elif offsets is None:
                check_shape(which.names[1], arrays[1].shape, stack)
                arrays[1] = np.repeat(arrays[1][..., None], self.node_count, -1)
            else:
                check_shape(which.names[1], arrays[1].shape, (*stack, len(offsets) - 1))
                arrays[1] = np.repeat(arrays[1], np.diff(offsets), -1)
        output = self.run(which, [packed(own, arrays[0].dtype) for own in arrays])
        if layouts[-1] == 1 and function == "frames":
            return output.swapaxes(-1, -2)
        if layouts[-1] == 1 and function == "log_det":
            shares = np.moveaxis(output, -1, 0).astype(np.float64)
            sums = shares.sum(0) if offsets is None else np.moveaxis(reduce(shares, offsets), 0, -1)
            return np.asarray(sums, output.dtype)
        return output


class Kinematics(Versioned):
    """What a plan and an ensemble share. Where a plan takes or gives rows, an ensemble has values."""

    _passes: Passes

    @property
    def forest(self) -> Forest:
        """The topology. For a batch, its joined forest."""
        return self._passes.forest

    def inverse(self, positions: ArrayLike) -> Reals:
        """The internal coordinates of `positions`. An ensemble gives only its free ones."""
        return self._passes.compute("inverse", "value", positions)

    def tangent(self, given: ArrayLike, rates: ArrayLike, *, of: Function = "forward") -> Reals:
        """The rates of a function's result, from those of its argument `given`.

        By default these are the positions' velocities, from the rates of the internal coordinates.
        `of` names another method, such as "inverse", whose argument is positions.
        """
        return self._passes.compute(of, "tangent", given, rates)

    def hessian_product(
        self,
        given: ArrayLike,
        gradient: ArrayLike,
        direction: ArrayLike,
        *,
        of: Function = "forward",
    ) -> Reals:
        """The rate of `self.gradient(given, gradient, of=of)` as `given` moves along `direction`.

        `gradient` is held fixed. An energy's own Hessian adds a second term: `self.gradient` of that
        Hessian times `self.tangent(given, direction)`.
        """
        return self._passes.compute(of, "hessian_product", given, gradient, direction)


class Plan(Kinematics):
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

    def forward(self, internal: ArrayLike) -> Reals:
        """Positions `(..., node_count, 3)` from internal coordinates `(..., row_count, 4)`."""
        return self._passes.compute("forward", "value", internal)

    def frames(self, internal: ArrayLike) -> Reals:
        """Each node's frame `(..., node_count, 4, 4)`: a rigid transform on column vectors."""
        return self._passes.compute("frames", "value", internal)

    def log_det(self, internal: ArrayLike) -> Reals:
        """log |det| of the Jacobian of the positions with respect to `Forest.independent_indices`.

        It is `(...)` for a forest, and `(..., members)` for a batch.
        """
        return self._passes.compute("log_det", "value", internal)

    def gradient(
        self, internal: ArrayLike, position_gradient: ArrayLike, *, of: Function = "forward"
    ) -> Reals:
        """A function's gradient with respect to `internal`, from that to the positions there.

        With `of` another method's name, the two arguments are that method's argument and a gradient
        with respect to its result.
        """
        return self._passes.compute(of, "gradient", internal, position_gradient)

    def __repr__(self) -> str:
        return f"<Plan of {self._passes.node_count} nodes on {self._passes.device}>"

    def _state(self) -> dict[str, Any]:
        return {"forest": self._passes.forests, "device": self._passes.device}

    def _restore(self, state: dict[str, Any]) -> None:
        # The device is opened on first use, so the pickle opens on a machine without it.
        self._passes = Passes(state["forest"], None, state["device"])


class Ensemble(Kinematics):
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

    def forward(self, values: ArrayLike) -> Reals:
        """Positions `(..., node_count, 3)` from values `(..., len(free))`."""
        return self._passes.compute("forward", "value", values)

    def frames(self, values: ArrayLike) -> Reals:
        """Each node's frame `(..., node_count, 4, 4)`, as `Plan.frames` gives it."""
        return self._passes.compute("frames", "value", values)

    def gradient(
        self, values: ArrayLike, position_gradient: ArrayLike, *, of: Function = "forward"
    ) -> Reals:
        """As `Plan.gradient`, with values in place of internal coordinates."""
        return self._passes.compute(of, "gradient", values, position_gradient)

    def __repr__(self) -> str:
        nodes, device = self._passes.node_count, self._passes.device
        return f"<Ensemble of {nodes} nodes with {len(self._free)} values on {device}>"

    def _state(self) -> dict[str, Any]:
        device = self._passes.device
        return {"forest": self.forest, "base": self._base, "free": self._free, "device": device}

    def _restore(self, state: dict[str, Any]) -> None:
        self._prepare(**state)
