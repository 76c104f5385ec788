"""One protein's share of a padded layout."""

from hashlib import blake2b

import numpy as np
from numpy.typing import ArrayLike

from . import _native
from ._arrays import packed


def places(atoms: ArrayLike, kinds: ArrayLike, atom_count: int) -> _native.Places:
    """`atoms` has each place's atom, or -1, and `kinds` each residue's kind."""
    atoms, kinds = packed(atoms, np.int32), packed(kinds, np.int32)
    numbers = np.concatenate([[atom_count, len(kinds)], atoms, kinds], dtype="<i4")
    return _native.Places(atoms, kinds, atom_count, blake2b(numbers.data, digest_size=16).digest())
