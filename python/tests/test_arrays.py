"""Proteins and forests from memory. The recipes for other libraries are in the manual, which runs too."""

import copy
import gzip
import pickle
from pathlib import Path

import numpy as np
import pandas
import pytest
import torch
from rdkit import Chem
from rdkit.Chem import AllChem, rdMolTransforms

import kinscan
import kinscan.torch
from kinscan import Protein


def assert_same_atoms(found: Protein, expected: Protein) -> None:
    np.testing.assert_equal(found.atoms(), expected.atoms())
    np.testing.assert_array_equal(found.positions, expected.positions)
    assert found.forest == expected.forest


@pytest.mark.parametrize("name", ["1crn.cif", "1hsg.pdb", "1l2y.pdb", "5hh6.cif"])
def test_a_proteins_own_tables_give_it_back(data: Path, name: str, tmp_path: Path) -> None:
    path = data / f"{name}.gz"
    file = Protein.read(path)
    assert_same_atoms(Protein.from_text(path.read_bytes()), file)
    assert_same_atoms(Protein.from_text(gzip.decompress(path.read_bytes()).decode()), file)
    made = Protein.from_arrays(file.atoms(), file.positions, file.bonds())
    assert_same_atoms(made, file)
    np.testing.assert_equal(made.bonds(), file.bonds())
    assert_same_atoms(pickle.loads(pickle.dumps(made)), file)
    made.write(tmp_path / "made.cif")
    assert_same_atoms(Protein.read(tmp_path / "made.cif"), file)

    # Through CSV, a data frame gets NaN for each blank.
    pandas.DataFrame(file.atoms()).assign(x=1.0).to_csv(tmp_path / "atoms.csv")
    frame = pandas.read_csv(tmp_path / "atoms.csv", keep_default_na=False, na_values=[""])
    for table in frame, frame.to_records(), frame.to_dict("list"):
        assert_same_atoms(Protein.from_arrays(table, file.positions, file.bonds()), file)


def test_three_columns_are_enough(ubiquitin: Protein) -> None:
    atoms = {name: ubiquitin.atoms()[name] for name in ("name", "residue_name", "residue_number")}
    made = Protein.from_arrays(atoms, torch.tensor(ubiquitin.positions, requires_grad=True))
    assert made.forest == ubiquitin.forest
    np.testing.assert_equal(made.torsions(), ubiquitin.torsions())
    np.testing.assert_equal(made.atoms()["element"], ubiquitin.atoms()["element"])

    with pytest.warns(UserWarning, match="nanometres"):
        Protein.from_arrays(atoms, ubiquitin.positions / 10)

    split = (ubiquitin.positions - 30) % 70
    with pytest.warns(UserWarning, match="wrapped"):
        Protein.from_arrays(atoms, split)
    psi = Protein.from_arrays(atoms, split, box=[70, 70, 70]).torsions()["psi"]
    np.testing.assert_allclose(psi, ubiquitin.torsions()["psi"], atol=1e-12)


@pytest.mark.parametrize(
    ("atoms", "words"),
    [
        ({"element": ["C"]}, r"element has shape \(1,\), but \(2,\)"),
        ({"element": ["C", "Qq"]}, "atom 1: .*not an element"),
        ({"element": "C", "chain_id": "A"}, "'chain_id' and no 'chain'"),
        ({"element": "C", "residue_name": "ALA"}, "both"),
        ({"element": "C", "model": [1, 1.5]}, "model cannot be 1.5, as it is in row 1"),
        ({"element": "C", "charge": "two"}, "charge must be 2 numbers"),
        ({"element": "C", "altloc": "AB"}, "not one letter"),
        ({"name": ["C", "Cα"]}, "atom 1"),
        ({"occupancy": 1}, '"name" or "element"'),
        (["C", "O"], '"name" or "element"'),
    ],
)
def test_faulty_tables_are_named(atoms, words: str) -> None:
    with pytest.raises(ValueError, match=words):
        Protein.from_arrays(atoms, [[0, 0, 0], [1.4, 0, 0]])


@pytest.mark.parametrize("width", [14, 37])
def test_padded_tensors_give_the_protein_back(data: Path, ubiquitin: Protein, width: int) -> None:
    file = Protein.read(data / "1hsg.pdb.gz")
    layout = kinscan.torch.PaddedLayout([file, ubiquitin], width)
    padded = layout.pad(torch.tensor(np.concatenate([file.positions, ubiquitin.positions])))
    make = Protein.from_atom37 if width == 37 else Protein.from_atom14
    arrays = list(zip(layout.kinds, padded, layout.mask, strict=True))
    np.testing.assert_equal(
        make(*arrays[0], chains=torch.arange(198) // 99).torsions(), file.torsions()
    )
    np.testing.assert_equal(make(*arrays[1]).torsions(), ubiquitin.torsions())

    sequence = "".join("ARNDCQEGHILKMFPSTWYVX"[kind] for kind in layout.kinds[1])
    numbers = np.arange(198) + 11
    atoms = make(
        sequence, *arrays[1][1:], residue_numbers=numbers, chains="U", b_factors=numbers
    ).atoms()
    assert (atoms["chain"][0], atoms["residue_number"][0]) == ("U", 11)
    np.testing.assert_array_equal(atoms["b_factor"], atoms["residue_number"])
    with pytest.raises(ValueError, match="kinds must count through"):
        make(layout.kinds[0].roll(1), *arrays[0][1:])
    with pytest.raises(ValueError, match="positions has shape"):
        make(layout.kinds, padded, layout.mask)


def test_a_layout_names_its_residues(peptide: Protein) -> None:
    nucleotide = Chem.MolFromSequence("A", flavor=6)
    nucleotide = Chem.AddHs(nucleotide)
    AllChem.EmbedMolecule(nucleotide, randomSeed=1)
    first = Protein.from_rdkit(Chem.RemoveHs(nucleotide))
    atoms = {name: np.append(first.atoms()[name], peptide.atoms()[name]) for name in first.atoms()}
    atoms["chain"][: len(first.positions)] = "D"
    mixed = Protein.from_arrays(atoms, np.concatenate([first.positions + 50, peptide.positions]))
    assert mixed.torsions()["residue_name"].tolist()[:2] == ["DA", "ALA"]
    layout = kinscan.torch.PaddedLayout([mixed, Protein.build("GG")])
    for same in layout, pickle.loads(pickle.dumps(layout)), copy.deepcopy(layout):
        assert same.residues.tolist() == [[1, 2, 3, 4, 5, 6], [0, 1, -1, -1, -1, -1]]
    assert kinscan.torch.PaddedLayout(mixed).residues.tolist() == [1, 2, 3, 4, 5, 6]


def test_an_rdkit_molecule_keeps_its_atoms_bonds_and_torsions() -> None:
    molecule = Chem.AddHs(Chem.MolFromSmiles("C[NH2+]CC(=O)Nc1ccc(C#N)cc1Cl.[O-]C(C)=O"))
    AllChem.EmbedMultipleConfs(molecule, 2, randomSeed=1)
    # RDKit embeds both parts in one place, so only its bonds can tell them apart.
    made = Protein.from_rdkit(molecule, 1)
    atoms, bonds = made.atoms(), made.bonds()
    assert atoms["name"][:3].tolist() == ["C1", "N2", "C3"] and atoms["name"][14] == "CL15"
    assert atoms["charge"].tolist() == [atom.GetFormalCharge() for atom in molecule.GetAtoms()]
    assert len(made.forest.roots_and_jumps) == 2

    again = Chem.RWMol()
    for element, charge in zip(atoms["element"], atoms["charge"], strict=True):
        again.GetAtomWithIdx(again.AddAtom(Chem.Atom(str(element)))).SetFormalCharge(int(charge))
    for first, second, order in zip(bonds["first"], bonds["second"], bonds["order"], strict=True):
        again.AddBond(int(first), int(second), Chem.BondType.values[int(order)])
    Chem.SanitizeMol(again)
    assert Chem.MolToSmiles(again) == Chem.MolToSmiles(molecule)
    expected = rdMolTransforms.GetDihedralRad(molecule.GetConformer(1), 1, 2, 3, 5)
    assert made.torsion([1, 2, 3, 5]) == pytest.approx(expected, abs=1e-12)
    with pytest.raises(ValueError, match="no conformer"):
        Protein.from_rdkit(Chem.MolFromSmiles("CC"))
    with pytest.raises(TypeError, match="NoneType"):
        Protein.from_rdkit(None)


def test_an_rdkit_protein_keeps_its_labels(data: Path, ubiquitin: Protein) -> None:
    molecule = Chem.MolFromPDBBlock(gzip.decompress((data / "1ubq.pdb.gz").read_bytes()).decode())
    assert_same_atoms(Protein.from_rdkit(molecule), ubiquitin)
    with_hydrogens = Protein.from_rdkit(Chem.AddHs(molecule, addCoords=True))
    np.testing.assert_equal(with_hydrogens.torsions(), ubiquitin.torsions())


def test_a_forest_from_any_graph() -> None:
    bonds = [[0, 1], [1, 2], [2, 3], [3, 0]]
    assert kinscan.Forest.from_bonds(bonds).parents.tolist() == [-1, 0, 1, 2]
    assert kinscan.Forest.from_bonds(bonds, 5, roots=2).parents.tolist() == [1, 2, -1, 2, -1]
    assert kinscan.Forest.from_bonds([], 2).parents.tolist() == [-1, -1]
    with pytest.raises(ValueError, match="bonds has -1"):
        kinscan.Forest.from_bonds([[0, -1]])
    with pytest.raises(MemoryError):
        kinscan.Forest.from_bonds([[0, 2**60]])
