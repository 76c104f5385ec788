"""The topology of a kinematic forest, and several forests as one."""

import pickle
import sys
from collections.abc import Iterable, Sequence
from multiprocessing.reduction import ForkingPickler
from typing import TYPE_CHECKING, Any, overload

import numpy as np
from numpy.typing import ArrayLike

from . import _native
from ._arrays import Indices, Reals, cached, check_shape, check_type, frozen, indices, reals
from ._pickling import Versioned, for_another_process

if TYPE_CHECKING:
    from torch import Tensor
    from typing_extensions import Self


class Forests(Versioned):
    """A forest or a batch. Neither ever changes."""

    def _as_batch(self) -> _native.Batch:
        raise NotImplementedError

    def prepare(self, device: str | None = None) -> "Self":
        """Plans now what a `Plan` would on first use, and returns this same object.

        It needs no GPU. When `multiprocessing` sends a prepared forest, that work goes with it. So a
        `DataLoader` worker can do it for the process that trains.

        Args:
            device: "cpu", or "cuda" for any card in either precision. By default, both.
        """
        kind = None if device is None else str(device).partition(":")[0]
        if kind not in (None, "cpu", "cuda"):
            raise ValueError(f'device must be "cpu", "cuda" or None, not {device!r}')
        self._as_batch().prepare(kind != "cuda", kind != "cpu")
        return self

    def __deepcopy__(self, memo: dict[int, Any]) -> "Self":
        return self

    def _state(self) -> dict[str, Any]:
        return {"forests": self._as_batch().encode()}


def check_forests(forests: object) -> None:
    if not isinstance(forests, Forests):
        raise TypeError(f"forest must be a Forest or a Batch, not {type(forests).__name__}")


def has_tensor(values: Iterable[object]) -> bool:
    """It does not import PyTorch: a program that has tensors has done that."""
    torch = sys.modules.get("torch")
    return torch is not None and any(isinstance(value, torch.Tensor) for value in values)


class Forest(Forests):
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
    def from_bonds(
        cls, bonds: ArrayLike, node_count: int | None = None, *, roots: ArrayLike = ()
    ) -> "Forest":
        """A forest along the bonds of any graph. A ring is cut at whichever of its bonds comes last.

        Args:
            bonds: Pairs of nodes `(bonds, 2)`.
            node_count: By default, just enough for the bonds.
            roots: At most one node of each connected part. By default it is the lowest.
        """
        pairs = np.asarray(bonds) if np.size(bonds) else np.empty((0, 2), np.int64)
        check_shape("bonds", pairs.shape, (len(np.atleast_1d(pairs)), 2))
        ends = indices("bonds", pairs.ravel())
        count = int(ends.max(initial=-1)) + 1 if node_count is None else node_count
        if count < 0:
            raise ValueError(f"a forest cannot have {count} nodes")
        return cls._wrap(_native.Forest.from_bonds(count, ends, indices("roots", np.ravel(roots))))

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

    @cached
    def parents(self) -> Indices:
        """Each node's parent, or -1 at a root."""
        return frozen(self._native.parents())

    @cached
    def roots_and_jumps(self) -> Indices:
        """The roots and jumps, in rising order, which is that of the rotation rows."""
        return frozen(self._native.roots_and_jumps())

    @cached
    def reference_children(self) -> Indices:
        """The reference child of each node that has one."""
        return frozen(self._native.reference_children())

    @cached
    def independent_indices(self) -> Indices:
        """The `3 * node_count` places in the flattened rows that fix the positions, with none to spare.

        There are three for each node, in order. `Plan.log_det` is about these numbers.
        """
        return frozen(self._native.independent_indices())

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

    def _as_batch(self) -> _native.Batch:
        return _native.Batch.of(self._native)

    def _restore(self, state: dict[str, Any]) -> None:
        if "forests" in state:
            self._native = _native.Batch.decode(state["forests"]).forest()
        else:
            super()._restore(state)


class Batch(Forests):
    """Several forests that a single pass serves together. A forest may come any number of times.

    It shares its members and their plans, so making one takes no time for each node.

    The members' positions simply follow one another. Their internal coordinates do not, since all
    rotation rows come last: `join`, `split` and `indices` convert.
    """

    def __init__(self, members: Iterable[Forest]) -> None:
        members = list(members)
        if set(map(type, members)) != {Forest}:
            for member in members:
                check_type("each member", member, Forest)
        self._native = _native.Batch([member._native for member in members])

    @classmethod
    def _wrap(cls, native: _native.Batch) -> "Batch":
        batch = cls.__new__(cls)
        batch._native = native
        return batch

    @property
    def node_count(self) -> int:
        """The number of nodes of all members, and so of positions."""
        return self._native.node_count()

    @property
    def row_count(self) -> int:
        """The number of rows of internal coordinates of all members."""
        return self._native.row_count()

    @cached
    def forest(self) -> Forest:
        """The members as one forest, which is made on first use.

        A plan for it is made from scratch, and packs small members into shared tiles. On a GPU
        that is faster for a batch of peptides that is kept for long.
        """
        return Forest._wrap(self._native.forest())

    @cached
    def offsets(self) -> Indices:
        """Member `i` has the nodes `offsets[i]:offsets[i + 1]`."""
        return frozen(np.cumsum([0, *self._native.node_counts()]))

    def __len__(self) -> int:
        return len(self._native)

    @overload
    def join(self, members: "Sequence[Tensor]") -> "Tensor": ...
    @overload
    def join(self, members: Iterable[ArrayLike]) -> Reals: ...
    def join(self, members: Iterable[Any]) -> Any:
        """The batch's internal coordinates `(..., row_count, 4)`, from each member's.

        Tensors are joined on their device, and differentiably.
        """
        given = self._one_each(members)
        if has_tensor(given):
            from .torch._gather import join

            return join(self, given)
        arrays = [reals("each member", rows) for rows in given]
        nodes, rotations = [], []
        for number, (rows, (count, jumps)) in enumerate(zip(arrays, self._counts(), strict=True)):
            check_shape(f"member {number}", rows.shape, (*arrays[0].shape[:-2], count + jumps, 4))
            nodes.append(rows[..., :count, :])
            rotations.append(rows[..., count:, :])
        return np.concatenate(nodes + rotations or [np.empty((0, 4))], -2)

    @overload
    def split(self, internal: "Tensor") -> "list[Tensor]": ...
    @overload
    def split(self, internal: ArrayLike) -> list[Reals]: ...
    def split(self, internal: Any) -> Any:
        """Each member's internal coordinates (or their gradient), from the batch's.

        A tensor is split on its device, and differentiably.
        """
        if has_tensor([internal]):
            from .torch._gather import split

            return split(self, internal)
        rows, counts = reals("internal", internal), self._counts()
        check_shape("internal", rows.shape, (self.row_count, 4), stacked=True)
        pieces = np.split(
            rows, np.cumsum([own[i] for i in (0, 1) for own in counts], dtype=int), -2
        )
        return [np.concatenate([pieces[i], pieces[len(self) + i]], -2) for i in range(len(self))]

    def indices(self, members: Iterable[ArrayLike]) -> Indices:
        """Indices into the batch's flattened rows, from each member's indices into its own.

        They keep their order. `Protein.free_indices` and `Forest.index` give a member's.
        """
        given = self._one_each(members)
        given = [own.cpu() if has_tensor([own]) else own for own in given]
        return self._native.indices([indices(f"member {i}", own) for i, own in enumerate(given)])

    def _one_each(self, members: Iterable[Any]) -> list[Any]:
        given = list(members)
        if len(given) != len(self):
            raise ValueError(f"the batch has {len(self)} members, not {len(given)}")
        return given

    def _counts(self) -> list[tuple[int, int]]:
        """Each member's numbers of nodes and of rotation rows."""
        both = zip(self._native.node_counts(), self._native.row_counts(), strict=True)
        return [(nodes, rows - nodes) for nodes, rows in both]

    @cached
    def _gather(self) -> _native.Gather:
        return self._native.gather()

    def __repr__(self) -> str:
        return f"<Batch of {len(self)} forests with {self.node_count} nodes>"

    def _as_batch(self) -> _native.Batch:
        return self._native

    def _restore(self, state: dict[str, Any]) -> None:
        if "forests" in state:
            self._native = _native.Batch.decode(state["forests"])
        else:
            super()._restore(state)


# Plans are raw indices that the passes trust, so they pass only between live processes. No stored
# pickle holds them, and `__setstate__`, which `torch.load` lets any file call, never takes them.
def send(forests: Forests) -> Any:
    if (message := forests._as_batch().send()) is None:
        return forests.__reduce_ex__(pickle.DEFAULT_PROTOCOL)
    return receive, (for_another_process(message), isinstance(forests, Batch))


def receive(message: ArrayLike, is_batch: bool) -> Forest | Batch:
    batch = Batch._wrap(_native.Batch.receive(np.asarray(message)))
    return batch if is_batch else batch.forest


ForkingPickler.register(Forest, send)
ForkingPickler.register(Batch, send)
