"""Residue tensors in NumPy, and the checks of their shapes, which `kinscan.torch` shares."""

from typing import Literal, Protocol, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._arrays import Reals, indices, packed, reals, spans

Convention = Literal["iupac", "alphafold"]

# What the native half is told of a batch: the length of a padded chain; whether the batch is in
# atom37, in AlphaFold's convention, in pairs and in float64; and the longest peptide bond.
Layout = tuple[int, bool, bool, bool, bool, float | None]


class Shaped(Protocol):
    @property
    def shape(self) -> tuple[int, ...]: ...


def check_batch(kinds: Shaped, offsets: Shaped | None, convention: str) -> tuple[int, ...]:
    """Returns the shape of the kinds."""
    if convention not in ("iupac", "alphafold"):
        raise ValueError(f'convention must be "iupac" or "alphafold", not {convention!r}')
    shape = tuple(kinds.shape)
    if not shape:
        raise ValueError("kinds has shape (), but (..., residues) is needed")
    if offsets is not None and (len(shape), len(offsets.shape)) != (1, 1):
        raise ValueError(
            "a packed batch needs kinds and offsets of one dimension each, but they have shapes"
            f" {shape} and {tuple(offsets.shape)}"
        )
    return shape


def which_shape(name: str, array: Shaped, *wanted: tuple[int, ...]) -> int:
    """The place of the array's shape among those that it may have."""
    shape = array.shape
    for place, own in enumerate(wanted):
        # Comparing sizes of different axes would make a compiled graph depend on them.
        if len(shape) == len(own) and shape == own:
            return place
    needed = " or ".join(map(str, wanted))
    raise ValueError(f"{name} has shape {tuple(shape)}, but {needed} is needed for these kinds")


def check_building(
    shape: tuple[int, ...],
    mask: Shaped | None,
    torsions: Shaped,
    frames: Shaped | None,
    bond_lengths: Shaped | None,
    bond_angles: Shaped | None,
    width: int,
) -> bool:
    """Returns whether the torsions are pairs. `shape` is that of the kinds."""
    if width not in (14, 37):
        raise ValueError(f"width must be 14 or 37, not {width!r}")
    if mask is not None:
        which_shape("mask", mask, shape)
    if frames is not None:
        which_shape("frames", frames, (*shape, 4, 4))
    if bond_lengths is not None:
        which_shape("bond_lengths", bond_lengths, (*shape, 3))
    if bond_angles is not None:
        which_shape("bond_angles", bond_angles, (*shape, 3))
    return which_shape("torsions", torsions, (*shape, 7), (*shape, 7, 2)) == 1


def check_measuring(shape: tuple[int, ...], mask: Shaped | None, positions: Shaped) -> int:
    """Returns the width. `shape` is that of the kinds."""
    width = (14, 37)[which_shape("positions", positions, (*shape, 14, 3), (*shape, 37, 3))]
    if mask is not None:
        which_shape("mask", mask, (*shape, width), shape)
    return width


def integers(name: str, value: ArrayLike) -> NDArray[np.int64]:
    array = np.asarray(value)
    return indices(name, array.reshape(-1)).reshape(array.shape)


def flags(value: ArrayLike) -> NDArray[np.bool_]:
    array = np.asarray(value)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"mask must be booleans or numbers, not {array.dtype}")
    return packed(array, np.bool_)


def floats(name: str, value: ArrayLike) -> Reals:
    array = np.asarray(value)
    return reals(name, array.astype(np.float32) if array.dtype == np.float16 else array)


@overload
def atoms_from_torsions(
    kinds: ArrayLike,
    torsions: ArrayLike,
    *,
    frames: ArrayLike | None = ...,
    mask: ArrayLike | None = ...,
    offsets: ArrayLike | None = ...,
    bond_lengths: ArrayLike | None = ...,
    bond_angles: ArrayLike | None = ...,
    width: int = ...,
    convention: Convention = ...,
    return_frames: Literal[False] = ...,
    device: str = ...,
) -> Reals: ...
@overload
def atoms_from_torsions(
    kinds: ArrayLike,
    torsions: ArrayLike,
    *,
    frames: ArrayLike | None = ...,
    mask: ArrayLike | None = ...,
    offsets: ArrayLike | None = ...,
    bond_lengths: ArrayLike | None = ...,
    bond_angles: ArrayLike | None = ...,
    width: int = ...,
    convention: Convention = ...,
    return_frames: Literal[True],
    device: str = ...,
) -> tuple[Reals, Reals]: ...
def atoms_from_torsions(
    kinds: ArrayLike,
    torsions: ArrayLike,
    *,
    frames: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    offsets: ArrayLike | None = None,
    bond_lengths: ArrayLike | None = None,
    bond_angles: ArrayLike | None = None,
    width: int = 14,
    convention: Convention = "iupac",
    return_frames: bool = False,
    device: str = "cpu",
) -> Reals | tuple[Reals, Reals]:
    """Builds heavy atoms from torsions, with the ideal geometry of `Protein.build`.

    The result is float64 if any input is, and otherwise float32.

    Args:
        kinds: `(..., L)`: each residue's place in "ARNDCQEGHILKMFPSTWYV". Any other number is an
            unknown amino acid, with N, CA, C, O and CB.
        torsions: `(..., L, 7)` in radians, or `(..., L, 7, 2)` as sines and cosines, which need not
            be normalised.
        frames: `(..., L, 4, 4)`: a frame to place each residue on by itself, with AlphaFold's axes.
            With none, each chain is built from its first residue, whose frame is the identity.
        mask: `(..., L)`: a residue that is false has no atoms, and the next starts a new chain.
        offsets: For a packed batch, where each chain starts in `kinds`, and then `L`. Without them
            each row of `kinds` is a chain.
        bond_lengths: `(..., L, 3)`: N–CA, CA–C, and C to the next N, in place of the ideal ones.
        bond_angles: `(..., L, 3)`: likewise the angles at CA, at C and at the next N, in radians.
        width: 14 for atom14, or 37 for atom37.
        convention: "iupac" for phi, psi, the omega after the residue, and chi1 to chi4. Or
            "alphafold" for the omega before the residue, phi, psi, and chi1 to chi4.
        return_frames: Whether to return the frames of AlphaFold's eight rigid groups too.
        device: "cpu", "cuda", "cuda:N" or "auto".

    Returns:
        Positions `(..., L, width, 3)`, zero in empty places. With `return_frames`, also
        `(..., L, 8, 4, 4)`: the residue's frame three times, psi's group, and each chi's.
    """
    kinds = integers("kinds", kinds)
    offsets = None if offsets is None else integers("offsets", offsets)
    mask = None if mask is None else flags(mask)
    torsions = floats("torsions", torsions)
    named = {"frames": frames, "bond_lengths": bond_lengths, "bond_angles": bond_angles}
    given = {name: floats(name, value) for name, value in named.items() if value is not None}
    dtype = np.result_type(torsions, *given.values())
    torsions = packed(torsions, dtype)
    frames, lengths, angles = (packed(given[n], dtype) if n in given else None for n in named)

    shape = check_batch(kinds, offsets, convention)
    pairs = check_building(shape, mask, torsions, frames, lengths, angles, width)
    positions = np.empty((*shape, width, 3), dtype)
    groups = np.empty((*shape, 8, 4, 4), dtype) if return_frames else None
    layout = shape[-1], width == 37, convention == "alphafold", pairs, dtype == np.float64, None
    arrays = spans(kinds, offsets, mask, torsions, frames, lengths, angles, positions, groups)
    _native.build_residues(False, layout, (device, None), arrays)
    return positions if groups is None else (positions, groups)


def torsions_from_atoms(
    kinds: ArrayLike,
    positions: ArrayLike,
    mask: ArrayLike | None,
    *,
    offsets: ArrayLike | None = None,
    convention: Convention = "iupac",
    pairs: bool = False,
    longest_peptide_bond: float | None = None,
    device: str = "cpu",
) -> tuple[Reals, NDArray[np.bool_]]:
    """Measures each residue's seven torsions, and says which are defined.

    A torsion is undefined if the kind lacks it, if it reaches past a chain's end or across a gap, or
    if its atoms are masked, not finite, coincident or collinear. It is then given as the angle 0.

    Args:
        kinds: `(..., L)`: each residue's place in "ARNDCQEGHILKMFPSTWYV", or any other number.
        positions: `(..., L, 14, 3)` or `(..., L, 37, 3)`.
        mask: `(..., L, 14 or 37)`: which atoms are there. Real structures need that, since the
            zeros of a missing atom are a position too. Where residues have all their atoms, it can
            be `(..., L)`, for which residues are there, or None.
        offsets: For a packed batch, where each chain starts in `kinds`, and then `L`. Without them
            each row of `kinds` is a chain.
        convention: "iupac" for phi, psi, the omega after the residue, and chi1 to chi4. Or
            "alphafold" for the omega before the residue, phi, psi measured to O, and chi1 to chi4.
        pairs: Whether to give each torsion as its sine and cosine.
        longest_peptide_bond: A longer distance from C to the next N is a gap. By default 2.8 Å.
        device: "cpu", "cuda", "cuda:N" or "auto".

    Returns:
        Torsions `(..., L, 7)` in (−π, π], or `(..., L, 7, 2)`; and booleans `(..., L, 7)`.
    """
    kinds, positions = integers("kinds", kinds), floats("positions", positions)
    offsets = None if offsets is None else integers("offsets", offsets)
    mask = None if mask is None else flags(mask)
    shape = check_batch(kinds, offsets, convention)
    width = check_measuring(shape, mask, positions)
    if mask is not None and mask.shape == shape:
        mask = mask[..., None].repeat(width, axis=-1)
    torsions = np.empty((*shape, 7, 2) if pairs else (*shape, 7), positions.dtype)
    defined = np.empty((*shape, 7), np.bool_)
    form = width == 37, convention == "alphafold", bool(pairs), positions.dtype == np.float64
    arrays = spans(kinds, offsets, mask, positions, torsions, defined)
    _native.measure_residues(
        False, (shape[-1], *form, longest_peptide_bond), (device, None), arrays
    )
    return torsions, defined
