"""Loop closure, filling and mutation."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from kinscan import Protein, StrainWarning, close_loop, fill, mutate, rotamers


def test_closed_loops_leave_the_rest_in_place(ubiquitin, device):
    found = close_loop(ubiquitin, "A:7-14", 20, seed=1, effort=0.05, device=device)
    assert found.closed.all() and (found.closure_errors <= 0.01).all()
    assert not found.clashes.any() and (np.diff(found.scores) >= 0).all()
    positions = found.positions()
    moved = (positions != ubiquitin.positions).any(axis=(0, 2))
    assert set(ubiquitin.atoms()["residue_number"][moved]) == set(range(7, 15))
    assert_array_equal(found.positions(3), positions[3])
    assert_array_equal(found.positions(loop_only=True), positions[:, found.atoms])
    rebuilt = ubiquitin.with_positions(positions[3])
    assert found.names[5] == "A:9:psi" and found.names[-1] == "A:14:chi1"
    measured = np.array([rebuilt.torsion(name) for name in found.names])
    assert_allclose(np.exp(1j * measured), np.exp(1j * found.torsions[3]), atol=1e-3)

    again, other = (
        close_loop(ubiquitin, "A:7-14", 20, seed=n, effort=0.05, device=device) for n in (1, 2)
    )
    assert_array_equal(again.torsions, found.torsions)
    assert (other.torsions[:, :16] != found.torsions[:, :16]).all()


def test_the_loop_alone_is_written(ubiquitin, tmp_path):
    found = close_loop(ubiquitin, "A:7-11", 3, effort=0.05)
    found.write(tmp_path / "loops.pdb", loop_only=True)
    back = Protein.read(tmp_path / "loops.pdb")
    assert_allclose(back.positions.reshape(3, -1, 3), found.positions(loop_only=True), atol=1e-3)


def test_loops_that_stay_open_are_left_out(ubiquitin):
    with pytest.warns(UserWarning, match="of the 50 conformations are closed"):
        found = close_loop(ubiquitin, "A:2-7", 50, effort=0, max_attempts=1)
    assert 0 < len(found.positions()) == found.closed.sum() < 50


@pytest.mark.filterwarnings("ignore:only 0 of")
def test_lost_bonds_and_backbone_altlocs_warn(data):
    protein = Protein.read(data / "5hh6.cif.gz")
    with pytest.warns(StrainWarning, match="HIS:NE2|HIS:ND1"):
        close_loop(protein, "A:114-119", 1, effort=0.05)
    with pytest.warns(UserWarning, match="the first is used"):
        close_loop(protein, "A:219-224", 1, effort=0.05)


def test_conformations_stored_with_phi_and_psi_alone_keep_their_shape():
    found = pickle.loads((Path(__file__).parent / "pickles/version1.pickle").read_bytes())[
        "Conformations"
    ]
    assert found.torsions.shape == (2, 10) and np.isnan(found.scores).all()
    for torsions, positions in zip(found.torsions, found.positions(), strict=True):
        model = found.protein.with_positions(positions)
        assert_allclose([model.torsion(name) for name in found.names], torsions, atol=1e-3)
        assert abs(model.torsion("A:3:omega")) == pytest.approx(np.pi)


def test_openmm_reads_a_filled_protein_as_one_chain(data, tmp_path, device):
    app = pytest.importorskip("openmm.app")
    toxin = Protein.read(data / "1tii.pdb.gz").select(chains="A", waters=False)
    filled = fill(toxin, termini=True, count=2, effort=0.2, device=device)
    assert_array_equal(filled.protein.positions[filled.map], toxin.positions)
    assert_array_equal(filled.positions()[0], filled.protein.positions)
    new = {name: column[filled.new_atoms] for name, column in filled.protein.atoms().items()}
    assert 47 in new["residue_number"] and not new["occupancy"].any()
    assert_array_equal(pickle.loads(pickle.dumps(filled)).positions(), filled.positions())

    filled.protein.write(tmp_path / "filled.pdb")
    read = app.PDBFile(str(tmp_path / "filled.pdb"))
    ends = {atom.residue.index for atom in read.topology.atoms() if atom.name == "OXT"}
    assert ends == {read.topology.getNumResidues() - 1}
    peptides = [
        bond for bond in read.topology.bonds() if {bond[0].name, bond[1].name} == {"C", "N"}
    ]
    lengths = [
        np.linalg.norm(np.diff(filled.protein.positions[[a.index, b.index]], axis=0))
        for a, b in peptides
    ]
    assert_allclose(lengths, 1.33, atol=0.06)


def test_a_mutant_has_a_map_and_its_rotamers_are_listed(ubiquitin):
    mutant = mutate(ubiquitin.select(waters=False), {"A:6": "W", "A:44": "GLY"})
    assert (mutant.map < 0).sum() == 4 + 4 and len(mutant.new_atoms) == 9
    table = rotamers(mutant.protein, "A:6")
    assert table["chi1"][0] == pytest.approx(mutant.protein.torsion("A:6:chi1"))
    assert len(table["name"]) == 7 and np.isnan(table["chi3"]).all()
    assert all(len(column) == 0 for column in rotamers(mutant.protein, "A:44").values())
    with pytest.warns(UserWarning, match="clash"):
        mutate(ubiquitin, {"A:26": "TRP"})


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda own: close_loop(own, "A:1-8", 1), ValueError, "A:1"),
        (lambda own: close_loop(own, "A:7-14", -1), ValueError, "negative"),
        (lambda own: close_loop(own, "A:7-14", 1, effort=np.nan), ValueError, "effort"),
        (lambda own: fill(own, count=0), ValueError, "count"),
        (lambda own: fill(own, sequence="WWWW"), ValueError, "no chain has"),
        (lambda own: mutate(own, "A:6=W"), TypeError, "mapping"),
        (lambda own: mutate(own, {"A:6": "B"}), ValueError, "not an amino acid"),
    ],
)
def test_wrong_arguments_raise(ubiquitin, call, error, message):
    with pytest.raises(error, match=message):
        call(ubiquitin)
