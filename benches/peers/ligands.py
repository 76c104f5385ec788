"""Compares rotatable bonds, set torsions and SDF round trips with RDKit's.

    python benches/peers/ligands.py [COUNT]

The molecules are every so-many-th of the drug-like components in the wwPDB's dictionary, as biotite
ships it, at their ideal coordinates. Drug-like means C, H, N, O, S, P and halogens alone, 15 to 60
heavy atoms, a ring, and at most one breach of Lipinski's rules. Needs `pip install biotite rdkit`.
"""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import kinscan
import numpy as np
from biotite.interface.rdkit import to_mol
from biotite.structure import BadStructureError, info
from numpy.typing import NDArray
from rdkit import Chem, RDLogger
from rdkit.Chem import Descriptors, rdMolDescriptors, rdMolTransforms

ELEMENTS = {"C", "H", "N", "O", "S", "P", "F", "CL", "BR", "I"}
# The rule of docs/ligands.md, for a molecule without its hydrogens.
OPEN = Chem.MolFromSmarts("[!D1&!$(*#*)]-&!@[!D1&!$(*#*)]")
AMIDE = Chem.MolFromSmarts("[#6;$(*=[#8,#16]),$(*=&!@[#7])]-&!@[#7]")

Bonds = set[frozenset[int]]


def is_drug_like(molecule: Chem.Mol) -> bool:
    breaches = [
        Descriptors.MolWt(molecule) > 500,
        Descriptors.MolLogP(molecule) > 5,
        rdMolDescriptors.CalcNumLipinskiHBD(molecule) > 5,
        rdMolDescriptors.CalcNumLipinskiHBA(molecule) > 10,
    ]
    return (
        15 <= molecule.GetNumHeavyAtoms() <= 60
        and molecule.GetRingInfo().NumRings() > 0
        and sum(breaches) <= 1
    )


def molecules(count: int) -> Iterator[Chem.Mol]:
    components = info.get_ccd()["chem_comp"]
    names = components["id"].as_array()[components["type"].as_array() == "NON-POLYMER"]
    for name in names[:: max(1, len(names) // (2 * count))]:
        try:
            atoms = info.residue(name)
            molecule = to_mol(atoms, kekulize=True, explicit_hydrogen=True)
            Chem.SanitizeMol(molecule)
        except (KeyError, ValueError):
            continue
        is_placed = np.isfinite(atoms.coord).all()
        if set(atoms.element) <= ELEMENTS and is_placed and is_drug_like(molecule):
            molecule.SetProp("_Name", str(name))
            Chem.AssignStereochemistryFrom3D(molecule)
            yield molecule


def rdkit_bonds(molecule: Chem.Mol) -> tuple[Bonds, int]:
    """The rotatable bonds under the stated rule, and RDKit's own count with the amides."""
    for atom in molecule.GetAtoms():
        atom.SetIntProp("index", atom.GetIdx())
    heavy = Chem.RemoveAllHs(molecule)
    index = [atom.GetIntProp("index") for atom in heavy.GetAtoms()]
    open_bonds, amides = (
        {
            frozenset(index[it] for it in match)
            for match in heavy.GetSubstructMatches(own)
        }
        for own in (OPEN, AMIDE)
    )
    loose = rdMolDescriptors.NumRotatableBondsOptions.NonStrict
    return open_bonds - amides, rdMolDescriptors.CalcNumRotatableBonds(heavy, loose)


def own_bonds(ligand: kinscan.Protein) -> Bonds:
    table = ligand.rotatable_torsions()
    return set(
        map(
            frozenset,
            zip(table["second"].tolist(), table["third"].tolist(), strict=True),
        )
    )


def farthest(one: NDArray[np.float64], other: NDArray[np.float64]) -> float:
    """The largest distance between two conformers after the best superposition."""
    one, other = one - one.mean(axis=0), other - other.mean(axis=0)
    left, _, right = np.linalg.svd(one.T @ other)
    left[:, -1] *= np.sign(np.linalg.det(left @ right))
    return float(np.linalg.norm(one @ left @ right - other, axis=1).max())


def set_torsions(molecule: Chem.Mol, ligand: kinscan.Protein) -> list[float]:
    """How far kinscan's atoms are from RDKit's, with each rotatable bond set in turn."""
    table, distances = ligand.rotatable_torsions(), []
    quartets = np.stack([table[it] for it in ("first", "second", "third", "fourth")], 1)
    for name, atoms in zip(table["torsion"], quartets.tolist(), strict=True):
        value, copy = float(np.sin(sum(atoms)) * np.pi), Chem.Mol(molecule)
        rdMolTransforms.SetDihedralRad(copy.GetConformer(), *atoms, value)
        edited = ligand.edit(set={name: value})
        distances.append(farthest(edited.positions, copy.GetConformer().GetPositions()))
    return distances


def observed(name: str) -> NDArray[np.float64]:
    """A component's coordinates in the entry that the dictionary takes as its model."""
    columns = info.get_from_ccd("chem_comp_atom", name)
    axes = [columns[f"model_Cartn_{it}"].as_array(float, np.nan) for it in "xyz"]
    return np.stack(axes, 1)


def old_ligands() -> dict[str, int]:
    """The ligands that the archive had before 2003, as a PDB file gives them: no hydrogens or orders."""
    components = info.get_ccd()["chem_comp"]
    is_old = components["pdbx_initial_date"].as_array() < "2003"
    is_ligand = components["type"].as_array() == "NON-POLYMER"
    tally = dict.fromkeys(["", " that agree", "' bonds", "' missed", "' extra"], 0)
    for name in components["id"].as_array()[is_old & is_ligand]:
        try:
            atoms = info.residue(name)
            atoms.coord = observed(name)
            atoms = atoms[~np.isin(atoms.element, ["H", "D"])]
            if set(atoms.element) - ELEMENTS or not np.isfinite(atoms.coord).all():
                continue
            molecule = to_mol(atoms, kekulize=True, explicit_hydrogen=False)
            Chem.SanitizeMol(molecule)
        except (KeyError, ValueError, BadStructureError):
            continue
        if len(atoms) >= 4:
            ligand = kinscan.Protein.from_text(Chem.MolToMolBlock(molecule))
            bare = kinscan.Protein.from_arrays(ligand.atoms(), ligand.positions)
            own, known = own_bonds(bare), rdkit_bonds(molecule)[0]
            counts = 1, own == known, len(known), len(known - own), len(own - known)
            for key, count in zip(tally, counts, strict=True):
                tally[key] += count
    return {f"old ligands{key}": count for key, count in tally.items()}


def smiles(path: Path) -> list[str]:
    read = Chem.SDMolSupplier(str(path), removeHs=False)
    return [Chem.MolToSmiles(it) if it else "" for it in read]


def compare(count: int, folder: Path) -> dict[str, float]:
    source = folder / "source.sdf"
    with Chem.SDWriter(str(source)) as writer:
        for molecule, _ in zip(molecules(count), range(count), strict=False):
            writer.write(molecule)
    library, expected = kinscan.Protein.read(source), smiles(source)
    library.write(folder / "again.sdf")
    tally = dict.fromkeys(
        ["rule", "count", "no orders", "through PDB", "through mmCIF"], 0
    )
    distances = []
    for index, molecule in enumerate(Chem.SDMolSupplier(str(source), removeHs=False)):
        ligand = kinscan.Protein.from_text(Chem.MolToMolBlock(molecule))
        bonds, loose = rdkit_bonds(molecule)
        with_amides = kinscan.MoveMask().free("rotatable").free("amides")
        bare = kinscan.Protein.from_arrays(ligand.atoms(), ligand.positions)
        found = {
            "rule": own_bonds(ligand) == bonds,
            "count": len(ligand.free_indices(with_amides)) == loose,
            "no orders": own_bonds(bare) == bonds,
        }
        for name, suffix in ("through PDB", "pdb"), ("through mmCIF", "cif"):
            ligand.write(folder / f"one.{suffix}")
            kinscan.Protein.read(folder / f"one.{suffix}").write(folder / "one.sdf")
            found[name] = smiles(folder / "one.sdf") == [expected[index]]
        for name, holds in found.items():
            tally[name] += holds
            if not holds:
                print(f"{molecule.GetProp('_Name')} differs: {name}", file=sys.stderr)
        distances += set_torsions(molecule, ligand)
    pairs = zip(smiles(folder / "again.sdf"), expected, strict=True)
    return {
        "molecules": len(expected),
        "with the stated rule's bonds": tally["rule"],
        "with RDKit's NonStrict count, amides included": tally["count"],
        "with the rule's bonds from coordinates alone": tally["no orders"],
        "with their SMILES from SDF to SDF": sum(new == old for new, old in pairs),
        "with their SMILES through PDB": tally["through PDB"],
        "with their SMILES through mmCIF": tally["through mmCIF"],
        "torsions set": len(distances),
        "largest distance from SetDihedralRad, in Å": max(distances),
        **old_ligands(),
    }


def main() -> None:
    RDLogger.DisableLog("rdApp.*")
    with tempfile.TemporaryDirectory() as folder:
        figures = compare(int(sys.argv[1]) if len(sys.argv) > 1 else 1000, Path(folder))
    for name, figure in figures.items():
        print(f"{figure:10.5g}  {name}")


if __name__ == "__main__":
    main()
