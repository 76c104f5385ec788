"""Protein kinematics and a load-balanced segmented scan, on CPU threads and CUDA.

Lengths are in ångströms and angles in radians. `kinscan.torch` has the differentiable passes.
"""

import importlib.util as _importlib_util
import os as _os
import sys as _sys

from . import _native

__version__: str = _native.VERSION

# The `kinscan` command runs this file too, and must not wait for NumPy or even `typing` to load. So
# the public names are imported when one is first used.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._public import *
else:

    def __getattr__(name: str) -> object:
        if name == "__all__" or not name.startswith("_"):
            from . import _public

            names = [*_public.__all__, "__all__"]
            # A name that a caller has replaced, as a test's mock does, stays replaced.
            for each in names:
                globals().setdefault(each, getattr(_public, each))
        if name not in globals():
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*__getattr__("__all__"), *globals()})


del TYPE_CHECKING

# pip puts NVRTC, PyTorch's too, in the `nvidia` package; conda puts it under the prefix.
if _nvidia := _importlib_util.find_spec("nvidia"):
    for _folder in _nvidia.submodule_search_locations or ():
        _native.add_nvrtc_path(_os.path.dirname(_folder))
_native.add_nvrtc_path(_sys.prefix)
