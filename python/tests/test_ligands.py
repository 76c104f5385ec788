"""Small molecules, against RDKit."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from rdkit import Chem
from rdkit.Chem import AllChem, rdMolTransforms

import kinscan

DATA = Path(__file__).parents[2] / "data"

# Each with its numbers of rotatable bonds, amides and hydrogen rotors.
MOLECULES = {
    "CC(=O)Oc1ccccc1C(=O)O": (3, 0, 2),
    "C[C@H]([NH3+])C(=O)N[C@@H](CS)C(=O)[O-]": (4, 1, 3),
    "N#CC/C=C/c1ccc(C(F)(F)F)cc1": (3, 0, 0),
    "O=C1CCCCCCCCCCC(CC)O1": (1, 0, 1),
    "NC(=N)NCc1c[nH]cn1": (2, 1, 0),
}


def embedded(smiles: str) -> Chem.Mol:
    molecule = Chem.AddHs(Chem.MolFromSmiles(smiles))
    assert AllChem.EmbedMolecule(molecule, randomSeed=1) == 0
    Chem.AssignStereochemistryFrom3D(molecule)
    return molecule


def smiles_in(path: Path) -> list[str]:
    return [Chem.MolToSmiles(it) for it in Chem.SDMolSupplier(str(path))]


def distances(positions):
    return np.linalg.norm(positions[:, None] - positions, axis=-1)


@pytest.mark.parametrize("smiles", MOLECULES)
def test_rotors_are_counted_and_set_as_rdkit_sets_them(smiles):
    molecule = embedded(smiles)
    ligand = kinscan.Protein.from_rdkit(molecule)
    masks = (kinscan.MoveMask().free(it) for it in ("rotatable", "amides", "hydrogens"))
    assert tuple(len(ligand.free_indices(mask)) for mask in masks) == MOLECULES[smiles]
    table, conformer = ligand.rotatable_torsions(), molecule.GetConformer()
    atoms = np.stack([table[it] for it in ("first", "second", "third", "fourth")], 1).tolist()
    assert np.allclose(
        table["value"], [rdMolTransforms.GetDihedralRad(conformer, *it) for it in atoms]
    )
    for quartet in atoms:
        rdMolTransforms.SetDihedralRad(conformer, *quartet, 1.0)
    edited = ligand.edit(set=dict.fromkeys(table["torsion"], 1.0))
    assert np.abs(distances(edited.positions) - distances(conformer.GetPositions())).max() < 1e-9


@pytest.mark.parametrize("suffix", ["sdf", "pdb", "cif"])
@pytest.mark.parametrize("kekulize", [True, False])
def test_a_library_keeps_its_smiles(tmp_path, suffix, kekulize):
    with Chem.SDWriter(str(tmp_path / "a.sdf")) as writer:
        writer.SetKekulize(kekulize)
        for smiles in MOLECULES:
            writer.write(embedded(smiles))
    pickle.loads(pickle.dumps(kinscan.Protein.read(tmp_path / "a.sdf"))).write(
        tmp_path / f"b.{suffix}"
    )
    kinscan.Protein.read(tmp_path / f"b.{suffix}").write(tmp_path / "c.sdf")
    assert smiles_in(tmp_path / "c.sdf") == smiles_in(tmp_path / "a.sdf")


def test_a_peptide_and_a_ligand_of_a_complex_are_molecules_to_rdkit(tmp_path):
    kinscan.Protein.build("AHWK").write(tmp_path / "a.sdf")
    expected = Chem.MolToInchi(Chem.MolFromSequence("AHWK"))
    assert Chem.MolToInchi(Chem.MolFromMolFile(str(tmp_path / "a.sdf"))) == expected
    kinscan.Protein.read(DATA / "1l2y.pdb.gz").select(models=1).write(tmp_path / "b.mol")
    assert Chem.GetFormalCharge(Chem.MolFromMolFile(str(tmp_path / "b.mol"))) == 1
    ligand = kinscan.Protein.read(DATA / "1hsg.pdb.gz").select(residue_names="MK1")
    ligand.write(tmp_path / "c.sdf", np.stack([ligand.positions] * 2))
    assert [it.GetNumBonds() for it in Chem.SDMolSupplier(str(tmp_path / "c.sdf"))] == [49, 49]


def test_a_pose_is_about_the_centroid():
    protease = kinscan.Protein.read(DATA / "1hsg.pdb.gz")
    own, centroid = protease.atoms()["residue_name"] == "MK1", protease.centroid("B:902")
    pose = np.array([[0, -1, 0, 1], [1, 0, 0, 2], [0, 0, 1, 3], [0, 0, 0, 1]])
    moved = protease.edit(pose={"B:902": pose}).positions
    assert np.allclose(
        moved[own], (protease.positions[own] - centroid) @ pose[:3, :3].T + centroid + [1, 2, 3]
    )
    assert (moved[~own] == protease.positions[~own]).all()
    for wrong in 2 * pose, np.diag([1, 1, -1, 1]), pose.T:
        with pytest.raises(ValueError, match="rigid"):
            protease.edit(pose={"B:902": wrong})


def test_a_conformer_is_fitted_to_one_whose_atoms_come_in_another_order():
    goal = embedded("CC(C)Cc1ccc(cc1)[C@@H](C)C(=O)N(C)CCO")
    ligand = kinscan.Protein.from_rdkit(goal)
    names = ligand.free_names(kinscan.MoveMask().free("rotatable").free("amides"))
    order = np.random.default_rng(0).permutation(goal.GetNumAtoms()).tolist()
    target = kinscan.Protein.from_rdkit(Chem.RenumberAtoms(goal, order))
    fitted = kinscan.fit(ligand.edit(turn=dict.fromkeys(names, 2.5)), target)
    assert fitted.rmsd_before > 2 and fitted.rmsd_after < 0.1


def test_fit_pairs_chains_and_sequences():
    dimer = kinscan.Protein.read(DATA / "1hsg.pdb.gz").select(waters=False)
    only_ca = dimer.atoms()["name"] == "CA"
    for pair_by in "label", "sequence":
        swapped = kinscan.fit(dimer, dimer, only_ca, pair_by=pair_by, chains={"A": "B", "B": "A"})
        assert swapped.rmsd_before > 20 and swapped.rmsd_after < 0.2
    with pytest.raises(ValueError, match="label, order or sequence"):
        kinscan.fit(dimer, dimer, pair_by="name")
