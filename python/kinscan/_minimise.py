"""Minimising an energy in torsion space."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, SupportsFloat

import numpy as np
from numpy.typing import ArrayLike

from . import _native
from ._arrays import Doubles, check_shape, check_type, packed, reals
from ._mask import MoveMask
from ._pickling import Versioned
from ._protein import Protein
from ._solve import _count, _warn_of_stretch


@dataclass(frozen=True, eq=False, kw_only=True)
class Minimum(Versioned):
    """What `minimise` found.

    Attributes:
        protein: The protein at the lowest energy that was reached.
        energy_before: The energy at the start.
        energy_after: The energy of `protein`.
        closure_stretch: How far the worst ring bond or disulfide is from its length, in ångströms.
        iterations: The steps that were tried.
        outcome: "stalled" means that no step lowered the energy, though forces remain: the gradient
            is wrong, the energy is not smooth there, or rounding hides the gain.
    """

    protein: Protein
    energy_before: float
    energy_after: float
    closure_stretch: float
    iterations: int
    outcome: Literal["converged", "stalled", "iteration_limit"]

    def _state(self) -> dict[str, Any]:
        return vars(self)


def minimise(
    protein: Protein,
    energy: Callable[[Doubles], tuple[SupportsFloat, ArrayLike]],
    *,
    mask: MoveMask | None = None,
    max_iterations: int | None = None,
    tolerance: float | None = None,
    closure_weight: float | None = None,
) -> Minimum:
    """Moves a protein to a nearby minimum of `energy`, changing only what `mask` frees.

    Args:
        protein: What moves.
        energy: Takes positions `(atoms, 3)` in ångströms. It returns the energy and its gradient
            `(atoms, 3)`, which is minus the forces. It runs on the calling thread, and an exception
            from it ends the call. A trial whose energy or gradient is not finite is refused.
        mask: By default the named torsions, the end carbonyls, the placement and the jumps.
        max_iterations: The most steps to try.
        tolerance: It has converged when the forces, less what the fixed geometry bears, are under
            this on every atom.
        closure_weight: Each distance that holds a ring or disulfide adds this times its stretch
            squared to the energy. Use 0 if the energy has bond terms of its own.
    """
    check_type("protein", protein, Protein)
    if mask is not None:
        check_type("mask", mask, MoveMask)
    if not callable(energy):
        raise TypeError(f"energy must be a function, not {type(energy).__name__}")

    def checked(positions: Doubles) -> tuple[float, Doubles]:
        returned = energy(positions)
        if not isinstance(returned, tuple | list) or len(returned) != 2:
            raise TypeError("energy must return a pair: the energy and its gradient")
        gradient = packed(reals("the energy's gradient", returned[1]), np.float64)
        check_shape("the energy's gradient", gradient.shape, protein.positions.shape)
        return float(returned[0]), gradient

    steps = None if max_iterations is None else _count("max_iterations", max_iterations)
    arguments = {
        "mask": None if mask is None else mask._rules,
        "max_iterations": steps,
        "tolerance": tolerance,
        "closure_weight": closure_weight,
    }
    relaxed, report = _native.minimise(protein._native, checked, arguments)
    _warn_of_stretch(report["closure_stretch"])
    return Minimum(protein=protein._derive(relaxed), **report)
