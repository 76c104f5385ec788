"""Structures as kinematic forests."""

import os
import warnings
import zlib
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _bonds
from ._arrays import Doubles, Indices, cached, check_type, doubles, frozen
from ._forest import Forest
from ._mask import MoveMask
from ._native import Places
from ._native import Protein as NativeProtein
from ._pickling import Versioned


class StrainWarning(UserWarning):
    """A change stretched or bent a ring bond, disulfide, metal bond or other declared link."""


def _listed(items: str | Iterable[str]) -> list[str]:
    return [items] if isinstance(items, str) else list(items)


def _pairs(torsions: Mapping[str, float] | None) -> list[tuple[str, float]]:
    return [] if torsions is None else list(dict(torsions).items())


def _columns(table: dict[str, Any]) -> dict[str, NDArray[Any]]:
    """Text comes as lists. Its type is given, so that an empty column has it too."""
    return {
        name: np.array(column, np.str_) if isinstance(column, list) else column
        for name, column in table.items()
    }


class Protein(Versioned):
    """A structure with a kinematic forest along its bonds. Node `i` is the file's atom `i`.

    It may hold anything that a file does: nucleic acids, ligands, waters and several models. It
    never changes: its methods return new proteins. Residues are named as in "A:30" or "H:52A",
    and torsions as in "A:30:psi".
    """

    _native: NativeProtein
    # Whether impossible bonds at these positions have been looked for.
    _checked: bool

    def __init__(self) -> None:
        raise TypeError("make a protein with Protein.read or Protein.build")

    @classmethod
    def _wrap(cls, native: NativeProtein) -> "Protein":
        protein = cls.__new__(cls)
        protein._native, protein._checked = native, True
        return protein

    def _derive(self, native: NativeProtein) -> "Protein":
        protein = self._wrap(native)
        protein._checked = self._checked
        return protein

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> "Protein":
        """Reads every atom of a structure file, gzipped or not.

        It warns if some bonds are impossible, as in a frame that is wrapped but has no box. The
        torsions over those are undefined. It also warns of atoms that are left out for having no
        coordinates.
        """
        native = NativeProtein.read(path)
        for warning in filter(None, [*native.file_warnings(), native.warning()]):
            warnings.warn(f"{os.fspath(path)}: {warning}", stacklevel=2)
        return cls._wrap(native)

    @classmethod
    def build(
        cls,
        sequence: str,
        *,
        phi: float | None = None,
        psi: float | None = None,
        torsions: Mapping[str, float] | None = None,
    ) -> "Protein":
        """Builds all heavy atoms from ideal geometry, as chains A, B, ... numbered from 1.

        Args:
            sequence: One-letter codes, or FASTA text. A ":" starts another chain.
            phi: That of every residue but proline; by default an extended strand's.
            psi: That of every residue.
            torsions: Single torsions, which override those. A proline's phi that strains its ring
                gives a `StrainWarning`.
        """
        native, strains = NativeProtein.build(sequence, phi, psi, _pairs(torsions))
        for strain in strains:
            warnings.warn(strain, StrainWarning, stacklevel=2)
        return cls._wrap(native)

    def select(
        self,
        *,
        models: int | Iterable[int] | None = None,
        chains: str | Iterable[str] | None = None,
        altlocs: str = "all",
        waters: bool = True,
        hydrogens: bool = True,
    ) -> "Protein":
        """The chosen atoms, with the usual tree.

        Args:
            models: The numbers of the models to keep; all by default.
            chains: The ids of the chains to keep; all by default.
            altlocs: "all", "first", or the code to prefer.
            waters: Whether to keep waters.
            hydrogens: Whether to keep hydrogens.
        """
        numbers = (
            [] if models is None else list(models) if isinstance(models, Iterable) else [models]
        )
        ids = [] if chains is None else _listed(chains)
        if (models is not None and not numbers) or (chains is not None and not ids):
            raise ValueError("an empty list of models or chains leaves no atoms")
        chosen = numbers, ids
        return self._derive(self._native.select(chosen, altlocs, waters, hydrogens))

    def write(self, path: str | os.PathLike[str], positions: ArrayLike | None = None) -> None:
        """Writes a .pdb or .cif file, gzipped if the name ends in .gz, whole or not at all.

        In the format that was read, it keeps every record of that file which is still true.

        `positions` replace the protein's own. A stack `(..., atoms, 3)` is written as models.
        """
        if positions is None:
            return self._native.write(path, None)
        points = doubles("positions", positions, self.positions.shape, stacked=True)
        if points.ndim == 2:
            return self._native.with_positions(points).write(path, None)
        return self._native.write(path, points)

    @cached
    def forest(self) -> Forest:
        """The tree of every model."""
        return Forest._wrap(self._native.forest())

    @cached
    def _atom14(self) -> Places:
        return self._places(atom37=False)

    @cached
    def _atom37(self) -> Places:
        return self._places(atom37=True)

    def _places(self, atom37: bool) -> Places:
        atoms, kinds = self._native.padded(atom37)
        return Places(atoms.astype(np.int32), kinds.astype(np.int32), self._native.atom_count())

    @cached
    def positions(self) -> Doubles:
        """Each atom's position `(atoms, 3)`, read-only.

        A molecule that a periodic box has split is in one piece here. `write` splits it again.
        """
        return frozen(self._native.positions())

    def internal(self) -> Doubles:
        """The forest's internal coordinates `(forest.row_count, 4)` at those positions."""
        return self._native.internal()

    def with_positions(self, positions: ArrayLike) -> "Protein":
        """The same atoms, bonds and tree at other positions, which may be wrapped into the box."""
        points = doubles("positions", positions, self.positions.shape)
        protein = self._wrap(self._native.with_positions(points))
        protein._checked = False
        return protein

    def bonds(self) -> dict[str, NDArray[Any]]:
        """A table with a row for each bond of every model, ordered by its atoms.

        Its columns are first and second, which are indices of atoms with the lower first; order,
        which is 1, 2, 3, 4, 1.5 for aromatic, or NaN where unknown; and kind, which is "covalent",
        "metal" or "virtual". A virtual bond joins the CAs of a trace, or holds a water's charge site.
        """
        return _bonds.to_table(self._native.bonds())

    def with_bonds(self, bonds: Mapping[str, ArrayLike] | ArrayLike) -> "Protein":
        """The same atoms with these bonds and no others, and the usual tree along them.

        `bonds` is a table as `bonds()` gives it, or pairs of atoms `(bonds, 2)`. Order and kind may
        be left out. A bond to a metal then has the kind "metal", and the tree never runs along it.
        """
        columns = _bonds.from_table(bonds, self._native.are_metals)
        return self._derive(self._native.with_bonds(columns))

    def with_tree(
        self,
        *,
        roots: str | Iterable[str] = (),
        cuts: str | Iterable[str] = (),
        jumps: Iterable[tuple[str, str]] = (),
    ) -> "Protein":
        """The same atoms with another tree. Named torsions keep their meaning.

        Args:
            roots: Residues that stay in place as torsions on either side turn.
            cuts: Residues after which the chain is cut.
            jumps: Pairs of residues. The second one's piece follows the first rigidly.
        """
        tree = _listed(roots), _listed(cuts), [(first, second) for first, second in jumps]
        return self._derive(self._native.with_tree(*tree))

    def atoms(self) -> dict[str, NDArray[Any]]:
        """A table with a row for each atom, as columns that `pandas.DataFrame` takes.

        They are model, chain, residue_number, insertion_code, residue_name, name, altloc, element,
        occupancy, b_factor and hetero.
        """
        return _columns(self._native.atoms())

    def torsion(self, torsion: str) -> float:
        """One torsion, such as "A:30:psi", in the first model and at the first altloc."""
        return self._native.torsion(torsion)

    def torsions(self) -> dict[str, NDArray[Any]]:
        """A table with a row for each amino acid and nucleotide of every model.

        Its columns are model, chain, residue_number, insertion_code and residue_name, then phi,
        psi, omega, chi1 to chi4, alpha to zeta and chi: in radians, and NaN where undefined.
        """
        if not self._checked and (warning := self._native.warning()):
            warnings.warn(warning, stacklevel=2)
        names, labels, values, _ = self._native.torsions()
        table = _columns(labels)
        return table | dict(zip(names, values.reshape(-1, len(names)).T.copy(), strict=True))

    def torsion_indices(self) -> dict[str, Indices]:
        """For each torsion of `torsions()`, its place in the flattened internal coordinates.

        That is -1 if no place holds the torsion's own value: if it is undefined, or measured over a
        bond that the tree leaves out, or is a chi1 where the tree runs backwards.
        `Ensemble.from_protein` takes named values in any tree.
        """
        names, _, _, places = self._native.torsions()
        return dict(zip(names, places.reshape(-1, len(names)).T.copy(), strict=True))

    def free_indices(self, mask: MoveMask) -> Indices:
        """The places in the flattened internal coordinates that `mask` frees, in rising order."""
        check_type("mask", mask, MoveMask)
        return self._native.free_indices(mask._rules)

    def free_names(self, mask: MoveMask) -> list[str]:
        """The name of each number that `mask` frees, in the order of `free_indices`.

        A named torsion is "A:30:psi", or "A:30:psi.B" in a further altloc, and any other number is
        named as in "A:30:ILE:CA:length". With several models, the name also has " of model 2".
        """
        check_type("mask", mask, MoveMask)
        return self._native.free_names(mask._rules)

    def free_values(self, mask: MoveMask) -> Doubles:
        """The protein's own value of each of `free_names`: for a named torsion, that torsion."""
        _, base, free = self._free_coordinates(mask)
        return base.reshape(-1)[free]

    def _free_coordinates(self, mask: MoveMask) -> tuple[Forest, Doubles, Indices]:
        """The arguments of an ensemble that takes named values."""
        check_type("mask", mask, MoveMask)
        return self.forest, *self._native.free_coordinates(mask._rules)

    def edit(
        self, *, set: Mapping[str, float] | None = None, turn: Mapping[str, float] | None = None
    ) -> "Protein":
        """The protein with some torsions set and then some turned, in every model and altloc.

        What lies beyond each bond follows, and every other atom keeps its exact position. Each
        closure bond or declared link that this strains gives a `StrainWarning`.
        """
        native, strains = self._native.edit(_pairs(set), _pairs(turn))
        for strain in strains:
            warnings.warn(strain, StrainWarning, stacklevel=2)
        return self._derive(native)

    def __repr__(self) -> str:
        return f"<Protein of {self._native.atom_count()} atoms>"

    def _state(self) -> dict[str, Any]:
        first, second, orders, kinds = self._native.bonds()
        records = self._native.records()
        return {
            # This has the forest too.
            "labels": zlib.compress(self._native.labels(), 1),
            "positions": self._native.listed_positions(),
            "bonds": np.stack([first, second]).astype(np.uint32),
            "orders": orders.astype(np.float16),
            "kinds": kinds.astype(np.uint8),
            "records": records and zlib.compress(records, 1),
        }

    def _restore(self, state: dict[str, Any]) -> None:
        labels, self._checked = zlib.decompress(state["labels"]).decode(), True
        if "origin" in state:
            self._native = _from_version_1(labels, state)
            return
        first, second = state["bonds"].astype(np.int64)
        bonds = first, second, state["orders"].astype(np.float64), state["kinds"].astype(np.int64)
        points = doubles("positions", state["positions"], (3,), True)
        records = zlib.decompress(state["records"]) if state.get("records") else None
        self._native = NativeProtein.restore(labels, points, bonds, records)


def _from_version_1(labels: str, state: dict[str, Any]) -> NativeProtein:
    """Version 1 has no bonds, but the positions that they were found at and the trees laid since."""
    origin = doubles("origin", state["origin"], (3,), True)
    native = NativeProtein.restore(labels, origin, None, None)
    for tree in state["trees"]:
        native = native.with_tree(*tree)
    if state["positions"] is not None:
        native = native.with_positions(doubles("positions", state["positions"], origin.shape))
    return native
