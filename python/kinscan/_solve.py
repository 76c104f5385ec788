"""Goal-directed inverse kinematics: fitting to coordinates."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from . import _native
from ._arrays import Doubles, check_shape, check_type, doubles, packed, reals
from ._mask import MoveMask
from ._pickling import Versioned
from ._protein import Protein, StrainWarning

# How far a closure bond may be from its length without a warning, in ångströms, as after an edit.
_STRETCH = 0.1


@dataclass(frozen=True, eq=False, kw_only=True)
class Fit(Versioned):
    """What `fit` found. Distances are in ångströms.

    Attributes:
        protein: The fitted protein.
        rmsd_before: The weighted RMSD from the target at the start, with no superposition.
        rmsd_after: The same at the end.
        max_deviation: The largest distance of an atom from its target.
        closure_stretch: How far the worst ring bond or disulfide is from its length.
        iterations: The steps that were tried.
        outcome: "unreachable" means that it settled farther from the target than `reach`.
    """

    protein: Protein
    rmsd_before: float
    rmsd_after: float
    max_deviation: float
    closure_stretch: float
    iterations: int
    outcome: Literal["converged", "unreachable", "iteration_limit"]

    def _state(self) -> dict[str, Any]:
        return vars(self)


def fit(
    protein: Protein,
    target: Protein | ArrayLike,
    weights: ArrayLike | None = None,
    *,
    pair_by: Literal["label", "order", "sequence"] = "label",
    chains: Mapping[str, str] | None = None,
    mask: MoveMask | None = None,
    max_iterations: int | None = None,
    tolerance: float | None = None,
    reach: float | None = None,
    closure_weight: float | None = None,
) -> Fit:
    """Moves a protein onto target coordinates, changing only what `mask` frees.

    A ligand, ion or water with no target rides with the residues around it. Each metal bond or
    other declared link that is left strained gives a `StrainWarning`.

    Args:
        protein: What moves.
        target: A protein, whose atoms are matched by residue and name, symmetric ones the
            better way round. Or positions `(atoms, 3)`, with NaN for the atoms that have no target.
        weights: One for each of the protein's atoms. Zero or False leaves an atom out.
        pair_by: How residues are paired with a target protein's: "label" by chain, number and
            insertion code, "order" first with first, or "sequence" by an alignment.
        chains: For each chain to fit, the id of the target protein's chain that it goes with.
        mask: By default the named torsions, the rotatable bonds and amides, the end carbonyls,
            the placement and the jumps. An omega or amide turns only if the target has its C, O,
            N or H, or the mask frees it by name.
        max_iterations: The most steps to try.
        tolerance: It has settled when steps change the RMSD by less than this.
        reach: A fit that settles with a larger RMSD is "unreachable".
        closure_weight: How firmly rings and disulfides are held, where a target atom has 1.
    """
    check_type("protein", protein, Protein)
    if chains is not None and not (chains and isinstance(target, Protein)):
        raise ValueError("chains must list at least one, and needs a protein as the target")
    count = len(protein.positions)
    goal: _native.Protein | Doubles
    if isinstance(target, Protein):
        goal = target._native
    else:
        points = reals("target", target)
        check_shape("target", points.shape, (count, 3))
        absent = np.isnan(points).any(axis=1, keepdims=True)
        goal = packed(np.where(absent, np.nan, points), np.float64)
    weights = np.ones(count) if weights is None else np.asarray(weights)
    weights = doubles("weights", weights * 1 if weights.dtype == bool else weights, (count,))
    if mask is not None:
        check_type("mask", mask, MoveMask)
    arguments = {
        "pair_by": pair_by,
        "chains": [list(pair) for pair in (chains or {}).items()],
        "mask": None if mask is None else mask._rules,
        "max_iterations": None
        if max_iterations is None
        else _count("max_iterations", max_iterations),
        "tolerance": tolerance,
        "reach": reach,
        "closure_weight": closure_weight,
    }
    fitted, report, (renamed, unpaired), strains = _native.fit(
        protein._native, goal, weights, arguments
    )
    if unpaired:
        warnings.warn(unpaired, stacklevel=2)
    if renamed:
        warnings.warn(f"{renamed} residues are matched to one of another name", stacklevel=2)
    for strain in strains:
        warnings.warn(strain, StrainWarning, stacklevel=2)
    _warn_of_stretch(report["closure_stretch"])
    return Fit(protein=protein._derive(fitted), **report)


def _warn_of_stretch(error: float) -> None:
    if error > _STRETCH:
        message = f"a ring bond or disulfide is left {error:.2f} Å from its length"
        warnings.warn(message, StrainWarning, stacklevel=3)


def _count(name: str, value: int) -> int:
    if value < 0:
        raise ValueError(f"{name} must not be negative, and is {value}")
    return value
