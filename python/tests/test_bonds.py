"""The bond graph: read, supplied, pickled, and kept whole in a box."""

import pickle
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal, assert_equal

import kinscan
import kinscan.torch

Frame = tuple[kinscan.Protein, Path]
STORED = Path(__file__).parent / "pickles" / "proteins_version1.pickle"


def lengths(protein: kinscan.Protein, positions: Any) -> Any:
    bonds = protein.bonds()
    return np.linalg.norm(positions[bonds["first"]] - positions[bonds["second"]], axis=1)


def turns(one: Any, other: Any) -> Any:
    return np.angle(np.exp(1j * (one - other)))


def test_bonds_have_their_orders_and_kinds(data: Path) -> None:
    bonds = kinscan.Protein.build("GG").bonds()
    assert_array_equal(bonds["first"], [0, 1, 2, 2, 4, 5, 6, 6])
    assert_array_equal(bonds["second"], [1, 2, 3, 4, 5, 6, 7, 8])
    assert_array_equal(bonds["order"], [1, 1, 2, 1, 1, 1, 2, 1])
    assert (kinscan.Protein.read(data / "5hh6.cif.gz").bonds()["kind"] == "metal").sum() == 5


def test_a_protein_takes_bonds_as_a_table_or_as_pairs(data: Path) -> None:
    protein = kinscan.Protein.read(data / "5hh6.cif.gz")
    bonds = protein.bonds()
    assert_equal(protein.with_bonds(bonds).bonds(), bonds)
    pairs = np.stack([bonds["second"], bonds["first"]], axis=1)
    assert protein.with_bonds(pairs).forest == protein.forest
    assert_array_equal(protein.with_bonds(pairs.tolist()).bonds()["kind"], bonds["kind"])
    assert len(protein.with_bonds([]).bonds()["first"]) == 0


@pytest.mark.parametrize(
    ("bonds", "error", "phrase"),
    [
        ([[0, 99]], ValueError, "past the last"),
        ([[0, -1]], ValueError, "negative"),
        ([[0.0, 1.0]], TypeError, "integers"),
        ([0, 1], ValueError, "shape"),
        ({"first": [0]}, ValueError, "second"),
        ({"first": [0], "second": [1, 2]}, ValueError, "shape"),
        ({"first": [0], "second": [1], "order": [7]}, ValueError, "order 7"),
        ({"first": [0], "second": [1], "kind": ["ionic"]}, ValueError, "ionic"),
    ],
)
def test_bad_bonds_are_refused(bonds: Any, error: type[Exception], phrase: str) -> None:
    with pytest.raises(error, match=phrase):
        kinscan.Protein.build("GG").with_bonds(bonds)


def test_a_pickle_holds_the_bonds_and_does_not_find_them_again() -> None:
    chain = kinscan.Protein.build("GG")
    odd = chain.with_bonds({"first": [0, 3, 2], "second": [8, 8, 3], "order": [3, 1.5, np.nan]})
    copy = pickle.loads(pickle.dumps(odd))
    assert copy.forest == odd.forest != chain.forest
    assert_equal(copy.bonds(), odd.bonds())


def test_a_pickle_of_version_1_keeps_its_forest_unless_that_was_wrong() -> None:
    stored = pickle.loads(STORED.read_bytes())
    for entry in stored["right"] + stored["wrong"]:
        assert_array_equal(entry["protein"].positions, entry["positions"])
    for entry in stored["right"]:
        assert_array_equal(entry["protein"].forest.parents, entry["parents"])
        assert_array_equal(entry["protein"].forest.reference_children, entry["reference_children"])
    # A ligand that only clashed had hung from the chain, and a change of segment had cut one.
    assert [(entry["protein"].forest.parents < 0).sum() for entry in stored["wrong"]] == [2, 1]


@pytest.fixture
def frame(data: Path, tmp_path: Path) -> Frame:
    """Ubiquitin, and a file of it wrapped into a box that the file does not give."""
    whole = kinscan.Protein.read(data / "1ubq.pdb.gz").select(waters=False)
    path = tmp_path / "frame.pdb"
    whole.write(path, (whole.positions - 25) % 60)
    dropped = ("CRYST1", "SCALE", "ORIGX")
    lines = path.read_text().splitlines(keepends=True)
    path.write_text("".join(line for line in lines if not line.startswith(dropped)))
    return whole, path


def test_a_split_molecule_is_whole_by_every_route_and_is_written_as_it_came(
    frame: Frame, tmp_path: Path
) -> None:
    whole, path = frame
    path.write_text(
        f"CRYST1{60:9.3f}{60:9.3f}{60:9.3f}{90:7.2f}{90:7.2f}{90:7.2f} P 1\n{path.read_text()}"
    )
    split = kinscan.Protein.read(path)
    places, phi = split.torsion_indices()["phi"][1:], whole.torsions()["phi"][1:]
    for internal in split.internal(), kinscan.Plan(split.forest).inverse(split.positions):
        assert_allclose(turns(internal.flat[places], phi), 0, atol=1e-9)
    for protein in (
        split,
        pickle.loads(pickle.dumps(split)),
        split.with_positions(split.positions % 60),
    ):
        assert lengths(protein, protein.positions).max() < 2
        protein.write(tmp_path / "again.pdb")
        atoms = [
            [line[30:54] for line in own.read_text().splitlines() if line.startswith("ATOM")]
            for own in (path, tmp_path / "again.pdb")
        ]
        assert atoms[0] == atoms[1]


def test_a_wrapped_frame_with_no_box_gives_one_warning(frame: Frame) -> None:
    whole, path = frame
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        phi = kinscan.Protein.read(path).torsions()["phi"]
    assert ["seems wrapped" in str(warning.message) for warning in caught] == [True]
    assert 1 < np.isnan(phi).sum() < 60
    assert np.nanmax(np.abs(turns(phi, whole.torsions()["phi"]))) < 1e-9
    with pytest.warns(UserWarning, match="seems wrapped"):
        whole.with_positions((whole.positions - 25) % 60).torsions()


def test_torsion_indices_never_give_a_place_that_holds_another_number(data: Path) -> None:
    protein = kinscan.Protein.read(data / "1ubq.pdb.gz").with_tree(roots="A:40")
    internal, table = protein.internal(), protein.torsions()
    for name, places in protein.torsion_indices().items():
        assert_allclose(turns(internal.flat[places], table[name])[places >= 0], 0, atol=1e-9)
    assert sum((places >= 0).sum() for places in protein.torsion_indices().values()) == 382 - 37


def test_an_ensemble_from_a_protein_takes_named_values_in_any_tree(data: Path) -> None:
    protein = kinscan.Protein.read(data / "1ubq.pdb.gz").with_tree(roots="A:40")
    mask = kinscan.MoveMask().free("torsions")
    names, own = protein.free_names(mask), protein.free_values(mask)
    assert len(names) == 382
    assert_allclose(turns(own, [protein.torsion(name) for name in names]), 0, atol=1e-9)
    ensemble = pickle.loads(pickle.dumps(kinscan.Ensemble.from_protein(protein, mask)))
    assert_allclose(ensemble.forward(own), protein.positions, atol=1e-9)

    values = np.random.default_rng(0).uniform(-3, 3, len(names))
    moved = protein.with_positions(ensemble.forward(values))
    assert_allclose(turns(values, [moved.torsion(name) for name in names]), 0, atol=1e-9)

    module = kinscan.torch.Ensemble.from_protein(protein, mask)
    tensor = torch.tensor(values, requires_grad=True)
    assert_allclose(module(tensor).detach(), moved.positions, atol=1e-9)
    assert torch.autograd.gradcheck(module, tensor, atol=1e-4, fast_mode=True)


def test_a_proline_phi_that_strains_its_ring_warns() -> None:
    assert np.isclose(kinscan.Protein.build("APA", phi=1).torsion("A:2:phi"), np.radians(-65))
    with pytest.warns(kinscan.StrainWarning, match="ring bond"):
        kinscan.Protein.build("APA", torsions={"A:2:phi": 1})
