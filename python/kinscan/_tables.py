"""Other libraries' atoms, as the columns that the extension makes a protein of."""

import difflib
import io
import string
import warnings
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._arrays import Doubles, check_shape, reals
from ._frames import on_host

KINDS = "ARNDCQEGHILKMFPSTWYV"

# Each column of a table of atoms, with the value that it has if it is left out.
DEFAULTS: dict[str, Any] = {
    "model": 1,
    "chain": "A",
    "segment_id": "",
    "residue_number": 1,
    "insertion_code": "",
    "residue_name": "UNL",
    "name": "",
    "altloc": "",
    "element": "",
    "occupancy": 1.0,
    "b_factor": 0.0,
    "charge": 0,
    "hetero": False,
}


def _text(cell: Any) -> str:
    """A data frame has None, NaN or NA for a blank, and makes numbers of labels that look like them."""
    if isinstance(cell, float):
        return "" if np.isnan(cell) else f"{cell:g}"
    is_blank = cell is None or type(cell).__name__ == "NAType"
    return "" if is_blank else cell.decode() if isinstance(cell, bytes) else str(cell)


def _spread(name: str, value: Any, count: int) -> NDArray[Any]:
    """A column of `count` entries, from one that has them or from one value for all."""
    value = on_host(value)
    # NumPy would make "nan" of a NaN in a list of strings.
    column = np.asarray(value, object if isinstance(value, list | tuple) else None)
    if column.ndim:
        check_shape(name, column.shape, (count,))
    return np.broadcast_to(column, (count,))


def _texts(name: str, value: Any, count: int) -> list[str]:
    column = _spread(name, value, count)
    return column.tolist() if column.dtype.kind == "U" else list(map(_text, column.tolist()))


def _numbers(name: str, value: Any, count: int, dtype: type = np.float64) -> list[Any]:
    """The column in `dtype`, which must hold each entry exactly."""
    try:
        numbers = _spread(name, value, count).astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be {count} numbers: {error}") from None
    with np.errstate(invalid="ignore"):
        narrowed: NDArray[Any] = numbers.astype(dtype)
    if (wrong := np.flatnonzero(narrowed != numbers)).size:
        raise ValueError(f"{name} cannot be {numbers[wrong[0]]:g}, as it is in row {wrong[0]}")
    return list(narrowed.tolist())


def atom_columns(atoms: Mapping[str, ArrayLike], count: int) -> dict[str, list[Any]]:
    """Every column, from a mapping, a data frame or a structured array with some of them."""
    names = atoms.dtype.names if isinstance(atoms, np.ndarray) else getattr(atoms, "keys", list)()
    given = [] if names is None else list(map(str, names))
    missing = [name for name in DEFAULTS if name not in given]
    for name in set(given) - set(DEFAULTS):
        for meant in difflib.get_close_matches(name.lower(), missing, 1, 0.66):
            raise ValueError(f"atoms has a column {name!r} and no {meant!r}: rename or drop it")
    if {"name", "element"} <= set(missing):
        raise ValueError('atoms must be a table with the column "name" or "element"')
    if ("residue_name" in missing) != ("residue_number" in missing):
        raise ValueError('atoms needs both "residue_name" and "residue_number", or neither')

    types = {"model": np.int32, "residue_number": np.int32, "charge": np.int8, "hetero": np.bool_}
    columns = {}
    for name, default in DEFAULTS.items():
        value = default if name in missing else atoms[name]
        if isinstance(default, str):
            columns[name] = _texts(name, value, count)
        else:
            columns[name] = _numbers(name, value, count, types.get(name, np.float64))
    if "name" in missing:
        columns["name"] = [f"{own.upper()}{at}" for at, own in enumerate(columns["element"], 1)]
    return columns


def check_unit(positions: Doubles) -> None:
    """Most atoms are bonded to the one before them, or nearly so, and no bond is under 0.7 Å."""
    steps = np.linalg.norm(np.diff(positions[:10_000], axis=0), axis=-1)
    if len(steps) and 0.05 < np.median(steps) < 0.5:
        warnings.warn("the positions seem to be in nanometres, and not ångströms", stacklevel=3)


def _chain_id(index: int) -> str:
    """A to Z, then AA, AB and so on."""
    before, last = divmod(index, 26)
    return (_chain_id(before - 1) if before else "") + string.ascii_uppercase[last]


def padded_columns(
    width: int,
    kinds: str | ArrayLike,
    positions: ArrayLike,
    mask: ArrayLike,
    residue_numbers: ArrayLike | None,
    chains: ArrayLike,
    b_factors: ArrayLike,
) -> tuple[list[tuple[int, str, int]], Doubles]:
    """Each residue's kind, chain and number, and each place's position, B-factor and mask."""
    if isinstance(kinds, str):
        if unknown := set(kinds.upper()) - set(KINDS + "X"):
            raise ValueError(f"{min(unknown)!r} is not one of {KINDS} or X")
        kinds = [(KINDS + "X").index(letter) for letter in kinds.upper()]
    points = reals("positions", on_host(positions))
    count = len(points) if points.ndim == 3 else np.shape(on_host(kinds))[-1]
    check_shape("positions", points.shape, (count, width, 3))
    places = np.empty((count, width, 5))
    places[..., :3] = points
    present, factors = np.asarray(on_host(mask)), np.asarray(on_host(b_factors))
    check_shape("mask", present.shape, (count, width))
    if factors.ndim:
        check_shape("b_factors", factors.shape, (count, width)[: factors.ndim])
    places[..., 3] = factors[:, None] if factors.ndim == 1 else factors
    places[..., 4] = present != 0
    check_unit(places[present != 0][:, :3])

    # The labels of a row that is padding may be anything.
    rows = np.flatnonzero(present.any(-1))
    ids = _spread("chains", chains, count)[rows]
    if len(rows) and not isinstance(ids[0], str | bytes):
        ids = np.array([_chain_id(at) for at in _numbers("chains", ids, len(rows), np.uint16)])
    labels = _texts("chains", ids, len(rows))
    if residue_numbers is None:
        firsts: dict[str, int] = {}
        places_in_rows = zip(labels, rows.tolist(), strict=True)
        numbers = [
            row - firsts.setdefault(own, row if firsts else 0) + 1 for own, row in places_in_rows
        ]
    else:
        numbers = _numbers(
            "residue_numbers",
            _spread("residue_numbers", residue_numbers, count)[rows],
            len(rows),
            np.int32,
        )
    check_shape("kinds", np.shape(on_host(kinds)), (count,))
    codes = _numbers("kinds", _spread("kinds", kinds, count)[rows], len(rows), np.uint8)
    return list(zip(codes, labels, numbers, strict=True)), places[rows]


def rdkit_record(molecule: Any, conformer: int) -> str | None:
    """An unlabelled molecule as SDF, which also holds its isotopes, radicals, title and properties."""
    from rdkit import Chem

    if any(atom.GetPDBResidueInfo() for atom in molecule.GetAtoms()):
        return None
    with Chem.SDWriter(text := io.StringIO()) as writer:
        writer.write(molecule, conformer)
    return text.getvalue()


def rdkit_tables(molecule: Any, conformer: int) -> tuple[dict[str, Any], Doubles, dict[str, Any]]:
    """An RDKit molecule's atoms, positions and bonds."""
    from rdkit import Chem

    if not isinstance(molecule, Chem.Mol):
        raise TypeError(f"molecule must be an RDKit Mol, not {type(molecule).__name__}")
    if molecule.GetNumConformers() == 0:
        raise ValueError("the molecule has no conformer; AllChem.EmbedMolecule makes one")
    chosen = molecule.GetConformer(conformer)
    if not chosen.Is3D():
        warnings.warn("the conformer is a flat drawing, so its torsions mean nothing", stacklevel=3)
    # A PDB file cannot hold an aromatic bond, so rings get alternating orders.
    molecule = Chem.Mol(molecule)
    Chem.KekulizeIfPossible(molecule)

    rows, added = [], Counter[Any]()
    for atom in molecule.GetAtoms():
        # Hydrogens that RDKit added to a protein have no labels, and join their neighbour's residue.
        own = atom.GetPDBResidueInfo()
        shared = (other.GetPDBResidueInfo() for other in atom.GetNeighbors())
        residue = own or (next(shared, None) if atom.GetAtomicNum() == 1 else None)
        symbol = atom.GetSymbol() if atom.GetAtomicNum() else "X"
        row = {"name": f"{symbol.upper()}{atom.GetIdx() + 1}", "element": symbol, "hetero": True}
        row = DEFAULTS | row | {"charge": atom.GetFormalCharge()}
        if residue:
            row["chain"], row["residue_name"] = residue.GetChainId(), residue.GetResidueName()
            row["residue_number"], row["altloc"] = residue.GetResidueNumber(), residue.GetAltLoc()
            row["insertion_code"] = residue.GetInsertionCode()
            row["hetero"] = residue.GetIsHeteroAtom()
        if residue and not own:
            # Numbered through the whole molecule, they would outgrow the four columns of PDB.
            added[key := (row["chain"], row["residue_number"], row["insertion_code"])] += 1
            row["name"] = f"H{100 + added[key]}"
        if own:
            row["name"], row["occupancy"] = own.GetName(), own.GetOccupancy()
            row["b_factor"] = own.GetTempFactor()
        rows.append(row)

    # Bonds of order 0 and hydrogen bonds join nothing.
    bonds = [
        bond for bond in molecule.GetBonds() if bond.GetBondType().name not in ("ZERO", "HYDROGEN")
    ]
    orders = np.array([bond.GetBondTypeAsDouble() for bond in bonds])
    return (
        {name: [row[name] for row in rows] for name in DEFAULTS},
        chosen.GetPositions(),
        {
            "first": [bond.GetBeginAtomIdx() for bond in bonds],
            "second": [bond.GetEndAtomIdx() for bond in bonds],
            "order": np.where(np.isin(orders, (1, 1.5, 2, 3, 4)), orders, np.nan),
        },
    )
