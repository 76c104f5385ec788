"""Protein kinematics and a load-balanced segmented scan, on CPU threads and CUDA.

Lengths are in ångströms and angles in radians. `kinscan.torch` has the differentiable passes.
"""

import importlib.util as _importlib_util
import os as _os
import sys as _sys

from . import _native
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
__version__: str = _native.VERSION

# Pickles name a class by its module, so they must see the public one, which never moves.
for _name in __all__:
    globals()[_name].__module__ = __name__

# pip puts NVRTC, PyTorch's too, in the `nvidia` package; conda puts it under the prefix.
if _nvidia := _importlib_util.find_spec("nvidia"):
    for _folder in _nvidia.submodule_search_locations or ():
        _native.add_nvrtc_path(_os.path.dirname(_folder))
_native.add_nvrtc_path(_sys.prefix)
