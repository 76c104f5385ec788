"""Checks with other programs that an edited file has lost nothing.

    python benches/peers/records.py KINSCAN [FOLDER]

Turns one psi of each PDB and mmCIF file in FOLDER (`data` by default) and writes it in its own
format. Then gemmi, biotite, OpenMM and PDBFixer must each say the same of the output as of the
input. Each PDB file is also converted to mmCIF, where biotite must find its dictionary's
bonds and orders within residues, and gemmi the same sequence.
Needs `pip install gemmi biotite openmm pdbfixer`.
"""

import csv
import gzip
import io
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import biotite.structure as struc
import gemmi
import numpy as np
from biotite.structure.io import pdb, pdbx
from openmm import app
from pdbfixer import PDBFixer
from reading import gemmi_read


def by_gemmi(path: Path) -> dict[str, Any]:
    structure = gemmi.read_structure(str(path))
    structure.setup_entities()
    structure.assign_label_seq_id()

    def operators(generator: Any) -> list[Any]:
        return [
            (op.transform.mat.tolist(), op.transform.vec.tolist())
            for op in generator.operators
        ]

    return {
        "sequence": [
            (it.name, it.full_sequence, it.subchains) for it in structure.entities
        ],
        "labels": [
            (it.subchain, it.label_seq, it.entity_id)
            for ch in structure[0]
            for it in ch
        ],
        "assemblies": [
            (
                it.name,
                [(own.chains, own.subchains, operators(own)) for own in it.generators],
            )
            for it in structure.assemblies
        ],
        "ncs": [(it.id, it.given, it.tr.mat.tolist()) for it in structure.ncs],
        "links": sorted(
            sorted([str(it.partner1), str(it.partner2)])
            for it in structure.connections
            if it.type != gemmi.ConnectionType.Hydrog
        ),
        "resolution": structure.resolution,
        "modified": [str(it.res_id) for it in structure.mod_residues],
        "anisotropic": sum(it.atom.aniso.nonzero() for it in structure[0].all()),
    }


def bonds_of_ligands(atoms: Any) -> list[Any]:
    bonds = atoms.bonds.as_array()
    return sorted(bonds[atoms.hetero[bonds[:, :2]].any(axis=1)].tolist())


def by_biotite(path: Path) -> dict[str, Any]:
    asks: dict[str, Callable[[], Any]]
    if path.suffix == ".cif":
        file = pdbx.CIFFile.read(path)

        def labels() -> list[Any]:
            atoms = pdbx.get_structure(file, 1, use_author_fields=False)
            return list(zip(atoms.chain_id, atoms.res_id, atoms.atom_name, strict=True))

        asks = {
            "sequence": lambda: {
                key: str(it) for key, it in pdbx.get_sequence(file).items()
            },
            "labels": labels,
            "assemblies": lambda: [
                pdbx.get_assembly(file, it, 1).array_length()
                for it in pdbx.list_assemblies(file)
            ],
            "bonds": lambda: bonds_of_ligands(
                pdbx.get_structure(file, 1, include_bonds=True)
            ),
        }
    else:
        old = pdb.PDBFile.read(path)
        asks = {
            "sequence": lambda: str(
                struc.to_sequence(old.get_structure(1), allow_hetero=True)
            ),
            "assemblies": lambda: [
                old.get_assembly(it, 1).array_length() for it in old.list_assemblies()
            ],
            "bonds": lambda: bonds_of_ligands(old.get_structure(1, include_bonds=True)),
        }
    return {name: attempt(ask) for name, ask in asks.items()}


def by_openmm(path: Path) -> dict[str, Any]:
    fixer = PDBFixer(filename=str(path))
    fixer.findMissingResidues()
    standard = set(app.PDBFile._standardResidues)
    bonds = [
        it
        for it in fixer.topology.bonds()
        if {own.residue.name for own in it} - standard
    ]
    return {
        "missing": fixer.missingResidues,
        "bonds": sorted({tuple(sorted(atom.index for atom in bond)) for bond in bonds}),
    }


def attempt(ask: Callable[[], Any]) -> Any:
    try:
        return ask()
    except Exception as error:  # noqa: BLE001 - each program has errors of its own
        return f"fails with {type(error).__name__}"


def answers(path: Path) -> tuple[dict[str, Any], set[str]]:
    """What each program says, and its warnings."""
    said: dict[str, Any] = {}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for program in by_gemmi, by_biotite, by_openmm:
            answer = attempt(partial(program, path))
            parts = answer if isinstance(answer, dict) else {"all": answer}
            said |= {
                f"{program.__name__[3:]} {name}": value for name, value in parts.items()
            }
    return said, {
        str(it.message) for it in caught if it.category is not ResourceWarning
    }


def an_edit(kinscan: str, path: Path) -> list[str]:
    """Turns a backbone torsion in the middle of the file. A CA trace has none, and is converted."""
    table = subprocess.check_output([kinscan, "torsions", path], text=True)
    rows = [it for it in csv.DictReader(io.StringIO(table)) if it["psi"] or it["zeta"]]
    if not rows:
        return ["convert"]
    rows = [it for it in rows if it["model"] == rows[0]["model"]]
    row = rows[len(rows) // 3]
    residue = f"{row['chain']}:{row['residue_number']}{row['insertion_code']}"
    return ["edit", "--turn", f"{residue}:{'psi' if row['psi'] else 'zeta'}=60"]


def bonds_within_residues(atoms: Any) -> list[Any]:
    bonds = atoms.bonds.as_array()
    residues = struc.get_residue_positions(atoms, bonds[:, :2].ravel()).reshape(-1, 2)
    is_metal = np.isin(atoms.element, ["FE", "MG", "IR"])[bonds[:, :2]].any(axis=1)
    is_inside = residues[:, 0] == residues[:, 1]
    return sorted(bonds[is_inside & ~is_metal].tolist())


def lost_in_mmcif(kinscan: str, before: Path) -> list[str]:
    """What differs after PDB is converted to mmCIF."""
    after = before.with_suffix(".cif")
    command = [kinscan, "convert", str(before), "-o", str(after)]
    subprocess.run(command, check=True, capture_output=True)

    def sequences(path: Path) -> list[list[str]]:
        entities = gemmi_read(path).entities
        return [it.full_sequence for it in entities if it.full_sequence]

    with warnings.catch_warnings(action="ignore"):
        atoms = pdbx.get_structure(pdbx.CIFFile.read(after), 1, include_bonds=True)
    new = bonds_within_residues(atoms)
    atoms.bonds = struc.connect_via_residue_names(atoms)
    checks = {
        "mmCIF's bonds": new == bonds_within_residues(atoms),
        "mmCIF's sequence": all(it in sequences(after) for it in sequences(before)),
    }
    return [name for name, holds in checks.items() if not holds]


def main() -> int:
    kinscan, folder = sys.argv[1], Path(sys.argv[2] if len(sys.argv) > 2 else "data")
    faults = 0
    for packed in sorted(it for it in folder.glob("*.gz")):
        with tempfile.TemporaryDirectory() as scratch:
            suffix = ".cif" if ".cif" in packed.suffixes else ".pdb"
            before, after = Path(scratch, "in" + suffix), Path(scratch, "out" + suffix)
            before.write_bytes(gzip.decompress(packed.read_bytes()))
            command = [
                kinscan,
                *an_edit(kinscan, before),
                str(before),
                "-o",
                str(after),
            ]
            subprocess.run(command, check=True, capture_output=True)
            (old, old_warnings), (new, new_warnings) = answers(before), answers(after)
            converted = lost_in_mmcif(kinscan, before) if suffix == ".pdb" else []
        failed = [name for name in old if str(old[name]).startswith("fails with")]
        lost = [
            name for name in old if name not in failed and old[name] != new.get(name)
        ]
        # kinscan declares the bonds between residues that it finds, such as a model's disulfides.
        bonds = [
            name for name in lost if name.endswith(("links", "bonds")) and name in new
        ]
        gained = [name for name in bonds if all(it in new[name] for it in old[name])]
        lost = [name for name in lost if name not in gained]
        lost += sorted(new_warnings - old_warnings) + converted
        missing = np.sum(
            [len(it) for it in new.get("openmm missing", {}).values()], dtype=int
        )
        verdict = f"DIFFERS in {lost}" if lost else "the same"
        verdict += f", with more {gained}" if gained else ""
        print(
            f"{packed.name}: {verdict}; {missing} missing residues; no answer from {failed}"
        )
        faults += bool(lost)
    return min(faults, 1)


if __name__ == "__main__":
    sys.exit(main())
