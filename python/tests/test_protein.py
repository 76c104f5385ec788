"""Files, torsions, masks, edits and trees."""

from pathlib import Path
from typing import Any

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import Doubles

from kinscan import MoveMask, Plan, Protein, StrainWarning


def dihedral(points: Doubles) -> float:
    first, axis, last = np.diff(points, axis=0)
    near, far = np.cross(first, axis), np.cross(axis, last)
    return float(np.arctan2(np.linalg.norm(axis) * first @ far, near @ far))


def test_torsions_are_the_dihedrals_of_the_named_atoms(ubiquitin: Protein) -> None:
    atoms, table = ubiquitin.atoms(), ubiquitin.torsions()
    chosen = [
        np.flatnonzero((atoms["residue_number"] == number) & (atoms["name"] == name))[0]
        for number, name in [(30, "N"), (30, "CA"), (30, "C"), (31, "N")]
    ]
    psi = dihedral(ubiquitin.positions[chosen])
    assert ubiquitin.torsion("A:30:psi") == pytest.approx(psi, abs=1e-12)
    assert table["psi"][29] == pytest.approx(psi, abs=1e-12)
    assert [table[column][29] for column in list(table)[:5]] == [1, "A", 30, "", "ILE"]
    assert {len(column) for column in table.values()} == {76}
    assert np.isnan([table["phi"][0], table["psi"][-1], table["chi3"][29], *table["alpha"]]).all()


def test_torsion_indices_point_at_the_torsions(ubiquitin: Protein) -> None:
    table, internal = ubiquitin.torsions(), ubiquitin.internal()
    for name, places in ubiquitin.torsion_indices().items():
        assert_array_equal(places < 0, np.isnan(table[name]))
        assert_allclose(internal.flat[places[places >= 0]], table[name][places >= 0], atol=1e-12)


def test_later_rules_of_a_mask_win(ubiquitin: Protein) -> None:
    mask = MoveMask().free("backbone", "A:10-12").fix("omega").free("A:11:omega").fix("phi", "A:12")
    places = ubiquitin.torsion_indices()
    expected = [*places["phi"][9:11], *places["psi"][9:12], places["omega"][10]]
    assert ubiquitin.free_indices(mask).tolist() == sorted(expected)


def test_an_edit_makes_a_new_protein(ubiquitin: Protein) -> None:
    phi, psi = ubiquitin.torsion("A:40:phi"), ubiquitin.torsion("A:30:psi")
    edited = ubiquitin.edit(set={"A:30:psi": 2.0}, turn={"A:40:phi": 0.5})
    assert edited.torsion("A:30:psi") == pytest.approx(2.0)
    assert edited.torsion("A:40:phi") == pytest.approx(phi + 0.5)
    assert ubiquitin.torsion("A:30:psi") == psi
    with pytest.raises(ValueError, match="read-only"):
        edited.positions[0] = 0


def test_an_edit_warns_of_each_strained_disulfide(data: Path) -> None:
    with pytest.warns(StrainWarning, match="disulfide") as caught:
        Protein.read(data / "1crn.cif.gz").edit(turn={"A:20:psi": 1.0})
    assert len(caught) == 3


def test_a_root_stays_in_place(ubiquitin: Protein) -> None:
    edited = ubiquitin.with_tree(roots="A:40").edit(turn={"A:30:psi": 1.0})
    moved = (edited.positions != ubiquitin.positions).any(axis=1)
    assert set(ubiquitin.atoms()["residue_number"][moved]) == set(range(1, 31))


def test_build_takes_torsions() -> None:
    built = Protein.build("AEAK:GG", phi=-1.0, psi=-0.8, torsions={"A:2:psi": 2.0})
    assert built.torsions()["chain"].tolist() == list("AAAABB")
    assert_allclose(built.torsions()["psi"][:3], [-0.8, 2.0, -0.8], atol=1e-9)


def test_select_keeps_what_is_asked(data: Path, ubiquitin: Protein) -> None:
    atoms = Protein.read(data / "1l2y.pdb.gz").select(models=[2, 5], hydrogens=False).atoms()
    assert (set(atoms["model"]), set(atoms["element"])) == ({2, 5}, {"C", "N", "O"})
    assert len(ubiquitin.select(waters=False, chains="A", altlocs="first").positions) == 602


@pytest.mark.parametrize("name", ["out.pdb", "out.cif.gz"])
def test_written_files_read_back(ubiquitin: Protein, tmp_path: Path, name: str) -> None:
    path, own = tmp_path / name, ubiquitin.positions
    shifted = Plan(ubiquitin.forest).forward(ubiquitin.internal()) + 1
    for positions in None, shifted.astype(np.float32), np.stack([own, shifted]):
        ubiquitin.write(path, positions)
        expected = own if positions is None else positions.reshape(-1, 3)
        assert_allclose(Protein.read(path).positions, expected, rtol=0, atol=1e-3)
    assert set(Protein.read(str(path)).atoms()["model"]) == {1, 2}


def test_bad_files_raise_ordinary_exceptions(tmp_path: Path) -> None:
    path = tmp_path / "entry.pdb"
    with pytest.raises(FileNotFoundError) as caught:
        Protein.read(path)
    assert caught.value.filename == str(path)
    path.write_text("<html>Not found</html>")
    with pytest.raises(ValueError, match="entry.pdb"):
        Protein.read(path)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda protein: protein.torsion("A:1:phi"), ValueError, "it has psi, omega"),
        (lambda protein: protein.torsion("psi"), ValueError, "A:30:psi"),
        (lambda protein: protein.edit(set={"B:1:psi": 1}), ValueError, "no chain"),
        (lambda protein: protein.edit(set={"A:1:psi": np.nan}), ValueError, "finite"),
        (lambda protein: protein.free_indices(MoveMask().free("loops")), ValueError, "backbone"),
        (lambda protein: protein.free_indices("phi"), TypeError, "MoveMask"),
        (lambda protein: protein.with_positions(np.ones((5, 3))), ValueError, "shape"),
        (lambda protein: protein.with_tree(roots=["A:1", "A:999"]), ValueError, "A:999"),
        (lambda protein: protein.select(chains=[]), ValueError, "no atoms"),
        (lambda protein: protein.select(models=2), ValueError, "no model 2"),
        (lambda protein: protein.select(altlocs="none"), ValueError, "first"),
        (lambda protein: protein.write("out.txt"), ValueError, ".pdb, .cif or .sdf"),
        (lambda protein: protein.build("AXA"), ValueError, "position 2"),
    ],
)
def test_wrong_arguments_raise(
    ubiquitin: Protein, call: Any, error: type[Exception], message: str
) -> None:
    with pytest.raises(error, match=message):
        call(ubiquitin)


def test_pqr_with_an_unlikely_first_charge_needs_its_name(tmp_path):
    for name in "atom", "atom.pqr":
        (tmp_path / name).write_text(
            "ATOM      1  N   GLN A   1      26.335  27.770   3.250 -70.4157 1.8240\n"
        )
    assert Protein.read(tmp_path / "atom.pqr").positions.tolist() == [[26.335, 27.77, 3.25]]
    with pytest.raises(ValueError, match="line 1: the B-factor"):
        Protein.read(tmp_path / "atom")
