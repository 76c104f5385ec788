"""Structures as kinematic forests."""

import os
import warnings
import zlib
from collections.abc import Iterable, Mapping
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _bonds, _frames, _tables
from ._arrays import Doubles, Indices, as_table, cached, check_type, doubles, frozen, memory
from ._dihedrals import Measurer, chosen_names
from ._forest import Forest
from ._frames import Trajectory, on_host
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


class Protein(Versioned):
    """A structure with a kinematic forest along its bonds. Node `i` is the file's atom `i`.

    It may hold anything that a file does: nucleic acids, ligands, waters and several models. It
    never changes: its methods return new proteins. Residues are named as in "A:30" or "H:52A",
    and torsions as in "A:30:psi" or, by four bonded atoms, "B:902:C1-C2-C3-C4".
    """

    _native: NativeProtein
    # Whether impossible bonds at these positions have been looked for.
    _checked: bool

    def __init__(self) -> None:
        raise TypeError("make a protein with Protein.read, Protein.build or Protein.from_arrays")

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
        return cls._with_warnings(NativeProtein.read(path), f"{os.fspath(path)}: ")

    @classmethod
    def _with_warnings(cls, native: NativeProtein, place: str = "") -> "Protein":
        for warning in filter(None, [*native.file_warnings(), native.warning()]):
            warnings.warn(place + warning, stacklevel=3)
        return cls._wrap(native)

    @classmethod
    def from_text(cls, text: str | bytes) -> "Protein":
        """As `read`, from a file's contents. Bytes may be gzipped."""
        contents = text.encode() if isinstance(text, str) else bytes(memoryview(text))
        return cls._with_warnings(NativeProtein.from_text(contents))

    @classmethod
    def from_arrays(
        cls,
        atoms: Mapping[str, ArrayLike],
        positions: ArrayLike,
        bonds: Mapping[str, ArrayLike] | ArrayLike | None = None,
        box: ArrayLike | None = None,
    ) -> "Protein":
        """The protein whose atom `i` is row `i` of a table.

        Args:
            atoms: Columns as `atoms()` gives them, in a mapping, data frame or structured array.
                A column may be one value for all atoms. A protein needs name, residue_name and
                residue_number, and a small molecule only element.
            positions: `(atoms, 3)`, in ångströms.
            bonds: All of them, as `with_bonds` takes them. By default they are found as for a file.
            box: The periodic box, across which molecules may be split: its edges `(3, 3)`, its
                three lengths, or those and three angles in degrees.
        """
        given = on_host(positions)
        points = doubles("positions", given, (*np.shape(given)[-2:-1], 3))
        _tables.check_unit(points)
        edges = None if box is None else doubles("box", _frames.box_vectors(box), (3, 3))
        native = NativeProtein.from_arrays(
            _tables.atom_columns(atoms, len(points)),
            points,
            None if bonds is None else _bonds.from_table(on_host(bonds)),
            edges.tolist() if edges is not None and edges.any() else None,
        )
        return cls._with_warnings(native)

    @classmethod
    def from_atom37(
        cls,
        kinds: str | ArrayLike,
        positions: ArrayLike,
        mask: ArrayLike,
        *,
        residue_numbers: ArrayLike | None = None,
        chains: ArrayLike = "A",
        b_factors: ArrayLike = 0.0,
    ) -> "Protein":
        """The protein of arrays or tensors in AlphaFold's atom37 layout.

        Args:
            kinds: One-letter codes, or each residue's place in "ARNDCQEGHILKMFPSTWYV", with X or 20
                for an unknown one.
            positions: `(residues, 37, 3)`.
            mask: Whether each place `(residues, 37)` has an atom. A row with none is padding.
            residue_numbers: By default the rows of each chain count from 1.
            chains: Each residue's chain id, or a number from 0 for A, B and so on.
            b_factors: For each residue or each place; a predictor's confidence goes here.
        """
        rows = _tables.padded_columns(
            37, kinds, positions, mask, residue_numbers, chains, b_factors
        )
        return cls._with_warnings(NativeProtein.from_padded(True, *rows))

    @classmethod
    def from_atom14(
        cls,
        kinds: str | ArrayLike,
        positions: ArrayLike,
        mask: ArrayLike,
        *,
        residue_numbers: ArrayLike | None = None,
        chains: ArrayLike = "A",
        b_factors: ArrayLike = 0.0,
    ) -> "Protein":
        """As `from_atom37`, with 14 places for each residue."""
        rows = _tables.padded_columns(
            14, kinds, positions, mask, residue_numbers, chains, b_factors
        )
        return cls._with_warnings(NativeProtein.from_padded(False, *rows))

    @classmethod
    def from_rdkit(cls, molecule: Any, conformer: int = -1) -> "Protein":
        """An RDKit molecule's atoms, charges and bonds, at the conformer with this id or the first.

        Atoms keep their order, and their PDB labels if they have any. Others are named C1, C2, O3
        and so on, in residue A:1, which is called UNL. Aromatic rings get alternating bond orders.
        Such a molecule keeps its isotopes, radicals, title and properties when it is written as SDF.
        """
        atoms, positions, bonds = _tables.rdkit_tables(molecule, conformer)
        if (record := _tables.rdkit_record(molecule, conformer)) is None:
            return cls.from_arrays(atoms, positions, bonds)
        with warnings.catch_warnings():
            # The text would only repeat what has been said of the molecule.
            warnings.simplefilter("ignore")
            return cls.from_text(record).with_positions(positions)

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
        residue_names: str | Iterable[str] | None = None,
        altlocs: str = "all",
        waters: bool = True,
        hydrogens: bool = True,
    ) -> "Protein":
        """The chosen atoms, with the usual tree.

        Args:
            models: The numbers of the models to keep; all by default.
            chains: The ids of the chains to keep; all by default.
            residue_names: The names of the residues to keep, such as a ligand's; all by default.
            altlocs: "all", "first", or the code to prefer.
            waters: Whether to keep waters.
            hydrogens: Whether to keep hydrogens.
        """
        numbers = (
            [] if models is None else list(models) if isinstance(models, Iterable) else [models]
        )
        ids = [] if chains is None else _listed(chains)
        names = [] if residue_names is None else _listed(residue_names)
        chosen = numbers, ids, names
        given = models, chains, residue_names
        if any(own is not None and not items for own, items in zip(given, chosen, strict=True)):
            raise ValueError("an empty list of models, chains or residue names leaves no atoms")
        return self._derive(self._native.select(chosen, altlocs, waters, hydrogens))

    def write(
        self,
        path: str | os.PathLike[str],
        positions: ArrayLike | None = None,
        *,
        box: ArrayLike | None = None,
    ) -> None:
        """Writes a .pdb, .cif or .sdf file, gzipped if the name ends in .gz, whole or not at all.

        In the format that was read, it keeps every record of that file which is still true.

        `positions` replace the protein's own. A stack `(..., atoms, 3)` is written as models, or as
        the frames of an .xtc, .dcd or .npy file. XTC and DCD take one `box` or one for each frame,
        in the forms of `torsions`; by default they get the protein's periodic box.
        """
        is_stack = box is not None or os.fsdecode(path).lower().endswith((".xtc", ".dcd", ".npy"))
        if positions is None and not is_stack:
            return self._native.write(path, None)
        given = self.positions if positions is None else positions
        points, boxes = _frames.stack_and_boxes(given, box, len(self.positions))
        if not np.isfinite(points).all():
            raise ValueError("positions has a number that is not finite")
        if points.ndim == 2 and not is_stack:
            return self._native.with_positions(points.astype(np.float64)).write(path, None)
        arrays = memory(points), memory(boxes)
        return self._native.write(path, (points.itemsize == 8, arrays))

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

    @cached
    def _padded_rows(self) -> bytes:
        return self._native.padded_rows().astype("<i4").tobytes()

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
        columns = _bonds.from_table(bonds)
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
        occupancy, b_factor, hetero, charge and segment_id.
        """
        return as_table(self._native.atoms())

    @overload
    def torsion(self, torsion: str) -> float: ...
    @overload
    def torsion(
        self,
        torsion: str | ArrayLike,
        positions: ArrayLike | Trajectory | None = None,
        *,
        box: ArrayLike | None = None,
    ) -> Any: ...
    def torsion(
        self,
        torsion: str | ArrayLike,
        positions: ArrayLike | Trajectory | None = None,
        *,
        box: ArrayLike | None = None,
    ) -> Any:
        """One torsion, such as "A:30:psi", in the first model and at the first altloc.

        `torsion` may also be a list of names, or the indices `(..., 4)` of any atoms. `positions`
        and `box` are as for `torsions`. The result has the stack's axes, and then the list's.
        """
        if isinstance(torsion, str) and positions is None and box is None:
            return self._native.torsion(torsion)
        stack = self.positions if positions is None else positions
        return self._measurer.listed(torsion, stack, box)

    def torsions(
        self,
        positions: ArrayLike | Trajectory | None = None,
        *,
        box: ArrayLike | None = None,
        names: str | Iterable[str] | None = None,
    ) -> dict[str, Any]:
        """A table with a row for each amino acid and nucleotide of every model.

        Its columns are model, chain, residue_number, insertion_code and residue_name, then phi,
        psi, omega, chi1 to chi4, alpha to zeta and chi: in radians, and NaN where undefined.

        Args:
            positions: A stack of frames `(..., atoms, 3)` or a `Trajectory`, in place of the
                protein's own positions. Each torsion's column is then `(..., residues)`, in the
                stack's precision. A tensor is measured where it is, and gives differentiable tensors.
            box: The periodic box that the frames are wrapped into, or one for each: its edges
                `(..., 3, 3)`, its lengths and angles in degrees `(..., 6)`, or its lengths `(3,)`.
                The protein's own box is not used, since a simulation's changes.
            names: The only torsions to measure, such as `["phi", "psi"]`.
        """
        wanted = None if names is None else _listed(names)
        if positions is not None or box is not None:
            stack = self.positions if positions is None else positions
            return self._measurer.table(wanted, stack, box)
        if not self._checked and (warning := self._native.warning()):
            warnings.warn(warning, stacklevel=2)
        known, labels, values, _ = self._native.torsions()
        columns = dict(zip(known, values.reshape(-1, len(known)).T.copy(), strict=True))
        return as_table(labels) | {name: columns[name] for name in chosen_names(wanted, known)}

    @cached
    def _measurer(self) -> Measurer:
        return Measurer(self._native)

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

    def rotatable_torsions(self) -> dict[str, NDArray[Any]]:
        """A table with a row for each rotatable bond of the ligands and glycans of every model.

        After its residue's labels, as in `torsions()`, a row has its torsion, named as in
        "B:902:C1-C2-C3-C4"; that torsion's value; and its atoms first, second, third and fourth.
        For a stack or a trajectory, give the names or the atoms to `torsion`.
        """
        return as_table(self._native.rotatable())

    def centroid(self, residue: str) -> Doubles:
        """The mean position of the heavy atoms of the molecule that has a residue."""
        return np.array(self._native.centroid(residue))

    def edit(
        self,
        *,
        set: Mapping[str, float] | None = None,
        turn: Mapping[str, float] | None = None,
        pose: Mapping[str, ArrayLike] | None = None,
    ) -> "Protein":
        """The protein with some torsions set and then some turned, in every model and altloc.

        Then `pose` moves the molecule that has each residue by a rigid transform `(4, 4)`, whose
        rotation is about the molecule's `centroid`.

        What lies beyond each bond follows, and every other atom keeps its exact position. Each
        closure bond or declared link that this strains gives a `StrainWarning`.
        """
        poses = [(it, doubles("pose", own, (4, 4)).tolist()) for it, own in (pose or {}).items()]
        native, strains = self._native.edit(_pairs(set), _pairs(turn), poses)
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
