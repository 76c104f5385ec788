"""Differentiable kinematics and scans on PyTorch tensors, and the layouts of other protein libraries."""

import os as _os

import torch as _torch

# Importing `_public` gives the classes of `kinscan` their public module, as below.
from .. import _native, _public  # noqa: F401
from ._modules import Ensemble, Plan
from ._padded import PaddedLayout
from ._residues import atoms_from_torsions, torsions_from_atoms
from ._scan import linear_recurrence, reduce, scan
from ._tmol import TmolLayout

__all__ = [
    "Ensemble",
    "PaddedLayout",
    "Plan",
    "TmolLayout",
    "atoms_from_torsions",
    "linear_recurrence",
    "reduce",
    "scan",
    "torsions_from_atoms",
]

# Pickles name a class by its module, so they must see the public one, which never moves.
for _name in __all__:
    globals()[_name].__module__ = __name__

# Builds of PyTorch that do not take NVRTC from the `nvidia` package bundle it in `torch/lib`.
_native.add_nvrtc_path(_os.path.dirname(_torch.__file__))
