"""The names of the `kinscan` package, which imports this module when one is first used."""

from ._forest import Batch, Forest
from ._frames import Frames, Trajectory
from ._loops import Conformations, Rebuilt, close_loop, fill, mutate, rotamers
from ._mask import MoveMask
from ._minimise import Minimum, minimise
from ._passes import Ensemble, Plan
from ._protein import Protein, StrainWarning
from ._residues import atoms_from_torsions, torsions_from_atoms
from ._scan import linear_recurrence, reduce, scan
from ._solve import Fit, fit

__all__ = [
    "Batch",
    "Conformations",
    "Ensemble",
    "Fit",
    "Forest",
    "Frames",
    "Minimum",
    "MoveMask",
    "Plan",
    "Protein",
    "Rebuilt",
    "StrainWarning",
    "Trajectory",
    "atoms_from_torsions",
    "close_loop",
    "fill",
    "fit",
    "linear_recurrence",
    "minimise",
    "mutate",
    "reduce",
    "rotamers",
    "scan",
    "torsions_from_atoms",
]

# Pickles name a class by its module, so they must see the public one, which never moves.
for _name in __all__:
    globals()[_name].__module__ = "kinscan"
