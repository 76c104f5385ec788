"""The topology of a kinematic forest, and several forests as one."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike

from . import _native
from ._arrays import Indices, Reals, check_shape, check_type, frozen, indices, reals
from ._pickling import Versioned


class Forest(Versioned):
    """Trees of nodes joined by bonds and jumps. Nodes may come in any order.

    Its internal coordinates are `row_count` rows of four numbers. A bonded node's row is
    `[length, angle, torsion, offset]`, and a root's or jump's is its translation `[x, y, z, 0]`.
    After the nodes' rows, each of `roots_and_jumps` has one more: its rotation vector
    `[x, y, z, 0]`.

    Args:
        parents: Each node's parent, or -1 at a root.
        jumps: The nodes that hang from their parent by a rigid transform, not a bond.
        reference_children: Nodes that their parent's torsion is measured to. By default that is
            the bonded child with the largest subtree.
    """

    def __init__(
        self, parents: ArrayLike, jumps: ArrayLike = (), reference_children: ArrayLike = ()
    ) -> None:
        self._native = _native.Forest(
            indices("parents", parents),
            indices("jumps", jumps),
            indices("reference_children", reference_children),
        )

    @classmethod
    def _wrap(cls, native: _native.Forest) -> "Forest":
        forest = cls.__new__(cls)
        forest._native = native
        return forest

    @property
    def node_count(self) -> int:
        """The number of nodes, and so of positions."""
        return self._native.node_count()

    @property
    def row_count(self) -> int:
        """The number of rows of internal coordinates."""
        return self._native.row_count()

    @cached_property
    def parents(self) -> Indices:
        """Each node's parent, or -1 at a root."""
        return frozen(self._native.parents())

    @cached_property
    def roots_and_jumps(self) -> Indices:
        """The roots and jumps, in rising order, which is that of the rotation rows."""
        return frozen(self._native.roots_and_jumps())

    @cached_property
    def reference_children(self) -> Indices:
        """The reference child of each node that has one."""
        return frozen(self._native.reference_children())

    @overload
    def index(self, nodes: int | np.integer[Any], dof: str) -> int: ...
    @overload
    def index(self, nodes: ArrayLike, dof: str) -> Indices: ...
    def index(self, nodes: ArrayLike, dof: str) -> int | Indices:
        """Where a degree of freedom of one or more nodes stands in the flattened rows.

        `dof` is "length", "angle", "torsion" or "offset" for a bonded node, and "translation_x"
        to "translation_z" or "rotation_x" to "rotation_z" for a root or jump.
        """
        found = self._native.indices(indices("nodes", np.ravel(nodes)), dof)
        return found.reshape(np.shape(nodes)) if np.ndim(nodes) else int(found[0])

    def __eq__(self, other: object) -> bool:
        return self._native == other._native if isinstance(other, Forest) else NotImplemented

    def __hash__(self) -> int:
        return hash(self.parents.tobytes())

    def __repr__(self) -> str:
        return f"<Forest of {self.node_count} nodes in {self.row_count} rows>"

    def _state(self) -> dict[str, Any]:
        return {
            "parents": self._native.parents().astype(np.int32),
            "jumps": self._native.roots_and_jumps().astype(np.int32),
            "reference_children": self._native.reference_children().astype(np.int32),
        }


class Batch(Versioned):
    """Several forests joined into one, so that a single pass serves them all.

    The members' positions simply follow one another. Their internal coordinates do not, since all
    rotation rows come last: `join` and `split` convert.
    """

    def __init__(self, members: Iterable[Forest]) -> None:
        self._members = list(members)
        for member in self._members:
            check_type("each member", member, Forest)
        self._forest = Forest._wrap(_native.join_forests([one._native for one in self._members]))
        self._offsets = frozen(np.cumsum([0] + [one.node_count for one in self._members]))

    @property
    def forest(self) -> Forest:
        """The joined forest."""
        return self._forest

    @property
    def offsets(self) -> Indices:
        """Member `i` has the nodes `offsets[i]:offsets[i + 1]`."""
        return self._offsets

    def __len__(self) -> int:
        return len(self._members)

    def join(self, members: Iterable[ArrayLike]) -> Reals:
        """The joined forest's internal coordinates, from each member's."""
        arrays = [reals("each member", rows) for rows in members]
        if len(arrays) != len(self):
            raise ValueError(f"the batch has {len(self)} members, not {len(arrays)}")
        nodes, rotations = [], []
        for number, (rows, forest) in enumerate(zip(arrays, self._members, strict=True)):
            check_shape(f"member {number}", rows.shape, (forest.row_count, 4))
            nodes.append(rows[: forest.node_count])
            rotations.append(rows[forest.node_count :])
        return np.concatenate(nodes + rotations or [np.empty((0, 4))])

    def split(self, internal: ArrayLike) -> list[Reals]:
        """Each member's internal coordinates (or their gradient), from the joined forest's."""
        rows = reals("internal", internal)
        check_shape("internal", rows.shape, (self._forest.row_count, 4))
        nodes = np.split(rows, self._offsets[1:])
        ends = np.searchsorted(self._forest.roots_and_jumps, self._offsets[1:])
        rotations = np.split(nodes[-1], ends)
        return [np.concatenate([nodes[i], rotations[i]]) for i in range(len(self))]

    def __repr__(self) -> str:
        return f"<Batch of {len(self)} forests with {self._forest.node_count} nodes>"

    def _state(self) -> dict[str, Any]:
        return {"members": self._members}
