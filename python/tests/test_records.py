"""The records of a file besides its atoms."""

import pickle
from pathlib import Path

import pytest

import kinscan

DATA = Path(__file__).parents[2] / "data"


def records(protein: kinscan.Protein, path: Path, start: str) -> list[str]:
    protein.write(path)
    return [line for line in path.read_text().splitlines() if line.startswith(start)]


def test_records_stay_true_through_edits_and_pickles(tmp_path: Path) -> None:
    protein = kinscan.Protein.read(DATA / "1ubq.pdb.gz").select(waters=False)
    path = tmp_path / "a.pdb"
    again = pickle.loads(pickle.dumps(protein))
    assert records(again, path, "") == records(protein, path, "")
    for each in protein, again:
        edited = each.edit(turn={"A:28:psi": 2.0})
        assert len(records(edited, path, "SEQRES")) == 6
        # The long helix is bent in two.
        assert [len(records(it, path, "HELIX")) for it in (each, edited)] == [2, 1]


def test_an_atom_with_no_coordinates_is_warned_of(tmp_path: Path) -> None:
    path = tmp_path / "a.pdb"
    path.write_text(
        "ATOM      1  N   GLY A   1       1.000   2.000   3.000  1.00\n"
        "ATOM      2  CA  GLY A   1         nan     nan     nan  0.00\n"
    )
    with pytest.warns(UserWarning, match="left out 1 atom"):
        assert len(kinscan.Protein.read(path).positions) == 1
