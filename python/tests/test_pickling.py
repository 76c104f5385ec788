"""Pickles of this release, and the stored ones of every version of the format.

`python test_pickling.py` stores a new version's. Those that are already stored never change.
"""

import pickle
import pickletools
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal, assert_equal

import kinscan
import kinscan.torch
from kinscan._pickling import VERSION

STORED = Path(__file__).parent / "pickles"


def samples() -> dict[str, Any]:
    """One object of each class."""
    forest = kinscan.Forest([-1, 0, 1, 1, 3, 2], jumps=[5], reference_children=[2])
    base = np.linspace(1, 2, 32).reshape(8, 4)
    protein = kinscan.Protein.build("AS:G", phi=-1, psi=2, torsions={"A:2:chi1": 1})
    protein = protein.with_tree(roots="A:2", jumps=[("A:1", "B:1")]).edit(set={"A:1:psi": 0.5})
    return {
        "Forest": forest,
        "Batch": kinscan.Batch([forest, forest]),
        "Plan": kinscan.Plan(forest),
        "Ensemble": kinscan.Ensemble(forest, base, [10, 6]),
        "MoveMask": kinscan.MoveMask().free("torsions", "A").fix("A:1:omega"),
        "Protein": protein,
        "Trajectory": kinscan.Trajectory(["a.xtc", "b.dcd"], start=1, stride=2),
        "Frames": kinscan.Frames(np.ones((1, 2, 3)), np.zeros((1, 3, 3)), [0.5], [4]),
        "Fit": kinscan.fit(protein, protein.positions + 1),
        "Minimum": kinscan.minimise(protein, lambda own: (own.sum(), own * 0)),
        "Conformations": kinscan.close_loop(kinscan.Protein.build("GGGGGGG", psi=0), "A:2-6", 2),
        "Rebuilt": kinscan.mutate(kinscan.Protein.build("AGA"), {"A:2": "S"}),
        "torch.Plan": kinscan.torch.Plan(forest),
        "torch.Ensemble": kinscan.torch.Ensemble(forest, base, [10, 6]),
        "torch.PaddedLayout": kinscan.torch.PaddedLayout(protein, 37),
        "torch.TmolLayout": kinscan.torch.TmolLayout(forest),
    }


def results(objects: dict[str, Any]) -> list[Any]:
    """Something computed with each of `samples`."""
    rows, values = (
        torch.linspace(1, 2, 32, dtype=torch.float64).reshape(8, 4),
        torch.ones(2).double(),
    )
    protein = objects["Protein"]
    return [
        objects["Forest"].reference_children,
        objects["Batch"].forest.roots_and_jumps,
        objects["Plan"].forward(rows),
        objects["Ensemble"].forward(values),
        protein.free_indices(objects["MoveMask"]),
        protein.forest.parents,
        objects["Trajectory"]._frames[::2],
        objects["Frames"].positions,
        protein.torsion("A:1:psi"),
        objects["Fit"].rmsd_before,
        objects["Minimum"].energy_before,
        objects["Conformations"].positions(0)[:5],
        objects["Rebuilt"].positions(0),
        objects["torch.Plan"](rows),
        objects["torch.Ensemble"](values),
        objects["torch.PaddedLayout"].pad(torch.arange(51.0).reshape(17, 3)),
        objects["torch.TmolLayout"].to_tmol(rows),
    ]


@pytest.mark.parametrize("version", range(1, VERSION + 1))
def test_stored_pickles_open(version: int) -> None:
    stored = pickle.loads((STORED / f"version{version}.pickle").read_bytes())
    for found, expected in zip(results(samples() | stored), results(samples()), strict=True):
        assert_allclose(found, expected, rtol=0, atol=1e-9)


def test_every_class_pickles_under_a_public_name() -> None:
    objects = samples()
    public = {*kinscan.__all__, *(f"torch.{name}" for name in kinscan.torch.__all__)}
    assert {name for name in public if not name.islower()} - {"StrainWarning"} == set(objects)
    expected, pickled = results(objects), pickle.dumps(objects)
    for found, same in zip(results(pickle.loads(pickled)), expected, strict=True):
        assert_array_equal(found, same)
    texts = {text for _, text, _ in pickletools.genops(pickled) if isinstance(text, str)}
    assert {text for text in texts if "kinscan" in text} == {"kinscan", "kinscan.torch"}


def test_a_protein_keeps_its_labels_bonds_and_bits(data: Path) -> None:
    for path in data.glob("*.gz"):
        protein = kinscan.Protein.read(path)
        # Bonds could not be found again at these positions.
        for original in protein, protein.with_positions(protein.positions * np.pi):
            copy = pickle.loads(pickle.dumps(original))
            assert copy.forest == original.forest
            assert_array_equal(copy.positions, original.positions)
            assert_equal(copy.atoms(), original.atoms())


def test_a_plan_for_a_missing_gpu_opens() -> None:
    pickled = pickle.dumps(kinscan.Plan(kinscan.Forest([-1])), protocol=0)
    plan = pickle.loads(pickled.replace(b"Vcpu", b"Vcuda:99"))
    with pytest.raises(RuntimeError, match="CUDA is unavailable"):
        plan.forward(np.zeros((2, 4)))


def test_a_later_version_says_to_upgrade(monkeypatch: pytest.MonkeyPatch) -> None:
    with monkeypatch.context() as patch:
        patch.setattr("kinscan._pickling.VERSION", VERSION + 1)
        pickled = pickle.dumps(kinscan.Forest([-1]))
    with pytest.raises(pickle.UnpicklingError, match="upgrade"):
        pickle.loads(pickled)


def test_a_subclass_never_loses_its_state_silently() -> None:
    class Model(kinscan.torch.Plan):
        pass

    with pytest.raises(TypeError, match="attribute"):
        pickle.dumps(Model(kinscan.Forest([-1])))


if __name__ == "__main__":
    with open(STORED / f"version{VERSION}.pickle", "xb") as file:
        pickle.dump(samples(), file, protocol=4)
