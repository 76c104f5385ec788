"""The torsions of stacks of frames."""

import warnings
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _native
from ._arrays import Indices, as_table, cached, check_shape, indices, memory, packed
from ._forest import has_tensor
from ._frames import Trajectory, on_host, stack_and_boxes

# How many lists a protein keeps. Each has a copy on every card that it has run on.
KEPT_LISTS = 16


class Dihedrals:
    """A protein's torsions over `atoms`, which is `(torsions, 4)` with -1 for one that has none."""

    def __init__(self, protein: _native.Protein, atoms: Indices) -> None:
        self.atoms, self.atom_count = packed(atoms, np.int64), protein.atom_count()
        self.native = protein.dihedrals(self.atoms)

    def measure(self, positions: Any, box: ArrayLike | None) -> Any:
        """The angles `(..., torsions)`: a tensor for a tensor, and else an array."""
        if isinstance(positions, Trajectory):
            if box is not None:
                raise ValueError("a Trajectory brings its own boxes")
            native = positions._open()
            count, flat, warning = native.measure(self.native)
            angles: Any = flat.reshape(count, len(self.atoms))
            messages = [*native.take_warnings(), warning]
        elif has_tensor([positions]):
            from .torch._frames import measure

            angles, *messages = measure(self, positions, box)
        else:
            points, boxes = stack_and_boxes(positions, box, self.atom_count)
            angles = np.empty((*points.shape[:-2], len(self.atoms)), points.dtype)
            arrays = memory(points), memory(boxes), memory(angles)
            messages = [self.native.measure(points.itemsize == 8, None, arrays)]
        for message in filter(None, messages):
            warnings.warn(message, stacklevel=4)
        return angles


class Measurer:
    """Turns what is asked of one protein into `Dihedrals`, and their angles into the answer."""

    def __init__(self, protein: _native.Protein) -> None:
        self.protein = protein
        self.lists: dict[Hashable, Dihedrals] = {}

    @cached
    def columns(self) -> tuple[dict[str, Any], dict[str, Indices]]:
        """The labels of the torsion table's rows, and the atoms `(residues, 4)` of each column."""
        names, labels, atoms = self.protein.torsion_atoms()
        columns = atoms.reshape(-1, len(names), 4).swapaxes(0, 1)
        return as_table(labels), dict(zip(names, columns, strict=True))

    def list_of(self, key: Hashable, atoms: Callable[[], ArrayLike]) -> Dihedrals:
        if (found := self.lists.get(key)) is None:
            if len(self.lists) >= KEPT_LISTS:
                self.lists.clear()
            found = Dihedrals(self.protein, np.array(atoms(), np.int64).reshape(-1, 4))
            self.lists[key] = found
        return found

    def listed(self, torsions: str | ArrayLike, positions: Any, box: ArrayLike | None) -> Any:
        """`Protein.torsion` of a stack."""
        asked = np.asarray(on_host(torsions))
        if asked.dtype.kind in "UO" or asked.shape == (0,):
            shape, ids = asked.shape, tuple(asked.ravel().tolist())
            chosen = self.list_of(("ids", ids), lambda: self.protein.atoms_of(ids))
        else:
            shape = check_shape("torsion", asked.shape, (4,), stacked=True)
            atoms = indices("the atoms of torsions", asked.ravel())
            if atoms.min(initial=0) < 0:
                raise ValueError(f"a torsion cannot have the atom {atoms.min()}")
            chosen = self.list_of(atoms.tobytes(), lambda: atoms)
        angles = chosen.measure(positions, box)
        return angles.reshape((*angles.shape[:-1], *shape))[()]

    def table(
        self, names: list[str] | None, positions: Any, box: ArrayLike | None
    ) -> dict[str, Any]:
        """`Protein.torsions` of a stack."""
        labels, atoms = self.columns
        wanted = chosen_names(names, list(atoms))
        # A column that is undefined throughout, such as a protein's alpha, takes no time or memory.
        present = [name for name in wanted if atoms[name].max(initial=-1) >= 0]
        chosen = self.list_of(
            tuple(present), lambda: np.array([atoms[it] for it in present], ndmin=3).swapaxes(0, 1)
        )
        angles = chosen.measure(positions, box)
        shape = (*angles.shape[:-1], len(labels["model"]))
        if isinstance(angles, np.ndarray):
            undefined = np.broadcast_to(angles.dtype.type(np.nan), shape)
        else:
            undefined = angles.new_full((), np.nan).expand(shape)
        angles = angles.reshape(*shape, len(present))
        columns = {name: angles[..., place] for place, name in enumerate(present)}
        table = {name: column.copy() for name, column in labels.items()}
        return table | {name: columns.get(name, undefined) for name in wanted}


def chosen_names(names: list[str] | None, known: list[str]) -> list[str]:
    if unknown := set(names or ()) - set(known):
        raise ValueError(f"{min(unknown)!r} is not one of the torsions {', '.join(known)}")
    return known if names is None else names
