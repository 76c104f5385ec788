"""Fitting."""

from pathlib import Path
from typing import Any

import numpy as np
import pytest
from numpy.testing import assert_allclose

from kinscan import MoveMask, Protein, StrainWarning, fit

UBIQUITIN = "MQIFVKTLTGKTITLEVEPSDTIENVKAKIQDKEGIPPDQQRLIFAGKQLEDGRTLSDYNIQKESTLHLVLRLRGG"


def test_ideal_geometry_fits_the_crystals_backbone(ubiquitin: Protein) -> None:
    table = ubiquitin.torsions()
    torsions = {
        f"A:{number}:{name}": value
        for name in ("phi", "psi", "omega")
        for number, value in zip(table["residue_number"], table[name], strict=True)
        if not np.isnan(value)
    }
    built = Protein.build(UBIQUITIN, torsions=torsions)
    result = fit(
        built, ubiquitin, np.isin(built.atoms()["name"], ["N", "CA", "C"]), pair_by="order"
    )
    assert (result.outcome, result.rmsd_after < 0.1 < result.rmsd_before) == ("converged", True)
    rigid = built.free_indices(MoveMask().free("lengths"))
    assert_allclose(result.protein.internal().flat[rigid], built.internal().flat[rigid], atol=1e-9)


def test_a_few_positions_are_a_target(ubiquitin: Protein) -> None:
    psi, moved = MoveMask().free("A:30:psi"), ubiquitin.edit(set={"A:30:psi": -0.2})
    target = np.full_like(moved.positions, np.nan)
    target[500:503] = moved.positions[500:503]
    assert fit(ubiquitin, target, mask=psi).protein.torsion("A:30:psi") == pytest.approx(-0.2, 1e-3)
    assert fit(ubiquitin, target + 50, mask=psi).outcome == "unreachable"
    assert fit(ubiquitin, moved, max_iterations=1).outcome == "iteration_limit"


def test_residues_pair_by_label_or_by_order() -> None:
    strand, target = Protein.build("AVLKA"), Protein.build("GG:AVLKA", phi=-1.2).select(chains="B")
    assert fit(strand, target, pair_by="order").rmsd_after < 1e-3
    # A lone chain pairs with a lone chain, whatever their ids.
    assert fit(strand, target).rmsd_after < 1e-3
    with pytest.raises(ValueError, match="label, order or sequence"):
        fit(strand, target, pair_by="name")  # type: ignore[arg-type]


def test_a_target_of_another_sequence_warns() -> None:
    with pytest.warns(UserWarning, match="1 residues"):
        fit(Protein.build("AAAA"), Protein.build("AASA"))


def test_a_fit_that_tears_a_disulfide_warns(data: Path) -> None:
    crambin = Protein.read(data / "1crn.cif.gz")
    with pytest.warns(StrainWarning):
        torn = crambin.edit(turn={"A:20:psi": 1.0})
    with pytest.warns(StrainWarning, match="from its length"):
        fit(crambin, torn, closure_weight=0.01)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda own: fit(own, own.positions[:5]), ValueError, "target has shape"),
        (lambda own: fit(own, own.positions * np.nan), ValueError, "atom"),
        (lambda own: fit(own, own, [1, 2]), ValueError, "weights has shape"),
        (lambda own: fit(own, own, -np.ones(660)), ValueError, "weight"),
        (lambda own: fit(own, own, reach="1"), TypeError, "reach"),  # type: ignore[arg-type]
        (lambda own: fit(own, "1ubq.pdb"), TypeError, "target"),
    ],
)
def test_wrong_arguments_raise(
    ubiquitin: Protein, call: Any, error: type[Exception], message: str
) -> None:
    with pytest.raises(error, match=message):
        call(ubiquitin)
