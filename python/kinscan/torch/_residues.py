"""Residue tensors in PyTorch."""

import operator
from typing import Literal, overload

import torch
from torch import Tensor

from .._arrays import check_type
from .._residues import Convention, check_measuring
from ._residue_operators import atoms_operator, torsions_operator


def integers(name: str, tensor: Tensor) -> Tensor:
    check_type(name, tensor, Tensor)
    if tensor.dtype is torch.int64:
        return tensor
    if tensor.is_floating_point() or tensor.is_complex() or tensor.dtype is torch.bool:
        raise TypeError(f"{name} must be integers, not {tensor.dtype}")
    return tensor.long()


def flags(mask: Tensor) -> Tensor:
    check_type("mask", mask, Tensor)
    return mask if mask.dtype is torch.bool else mask != 0


def floats(name: str, tensor: Tensor, dtype: torch.dtype) -> Tensor:
    check_type(name, tensor, Tensor)
    if tensor.dtype is dtype:
        return tensor
    if not tensor.is_floating_point():
        raise TypeError(f"{name} must be of a floating-point type, not {tensor.dtype}")
    return tensor.to(dtype)


def precision(*tensors: object) -> torch.dtype:
    for tensor in tensors:
        if isinstance(tensor, Tensor) and tensor.dtype is torch.float64:
            return torch.float64
    return torch.float32


@overload
def atoms_from_torsions(
    kinds: Tensor,
    torsions: Tensor,
    *,
    frames: Tensor | None = ...,
    mask: Tensor | None = ...,
    offsets: Tensor | None = ...,
    bond_lengths: Tensor | None = ...,
    bond_angles: Tensor | None = ...,
    width: int = ...,
    convention: Convention = ...,
    return_frames: Literal[False] = ...,
) -> Tensor: ...
@overload
def atoms_from_torsions(
    kinds: Tensor,
    torsions: Tensor,
    *,
    frames: Tensor | None = ...,
    mask: Tensor | None = ...,
    offsets: Tensor | None = ...,
    bond_lengths: Tensor | None = ...,
    bond_angles: Tensor | None = ...,
    width: int = ...,
    convention: Convention = ...,
    return_frames: Literal[True],
) -> tuple[Tensor, Tensor]: ...
def atoms_from_torsions(
    kinds: Tensor,
    torsions: Tensor,
    *,
    frames: Tensor | None = None,
    mask: Tensor | None = None,
    offsets: Tensor | None = None,
    bond_lengths: Tensor | None = None,
    bond_angles: Tensor | None = None,
    width: int = 14,
    convention: Convention = "iupac",
    return_frames: bool = False,
) -> Tensor | tuple[Tensor, Tensor]:
    """Builds heavy atoms from torsions, differentiably, on the device that the tensors are on.

    The arguments and results are those of `kinscan.atoms_from_torsions`. Half precision is computed,
    and returned, in float32.
    """
    dtype = precision(torsions, frames, bond_lengths, bond_angles)
    tensors = (
        integers("kinds", kinds),
        None if offsets is None else integers("offsets", offsets),
        None if mask is None else flags(mask),
        floats("torsions", torsions, dtype),
        None if frames is None else floats("frames", frames, dtype),
        None if bond_lengths is None else floats("bond_lengths", bond_lengths, dtype),
        None if bond_angles is None else floats("bond_angles", bond_angles, dtype),
    )
    results = atoms_operator(tensors, (operator.index(width), convention, bool(return_frames)))
    return (results[0], results[1]) if return_frames else results[0]


def torsions_from_atoms(
    kinds: Tensor,
    positions: Tensor,
    mask: Tensor | None,
    *,
    offsets: Tensor | None = None,
    convention: Convention = "iupac",
    pairs: bool = False,
    longest_peptide_bond: float | None = None,
) -> tuple[Tensor, Tensor]:
    """Measures torsions, differentiably, on the device that the tensors are on.

    The arguments and results are those of `kinscan.torsions_from_atoms`. An undefined torsion adds
    nothing to the gradient. Half precision is computed, and returned, in float32.
    """
    kinds, positions = (
        integers("kinds", kinds),
        floats("positions", positions, precision(positions)),
    )
    offsets = None if offsets is None else integers("offsets", offsets)
    mask = None if mask is None else flags(mask)
    if mask is not None and mask.dim() == kinds.dim():
        width = check_measuring(tuple(kinds.shape), mask, positions)
        mask = mask[..., None].expand(*mask.shape, width).contiguous()
    options = convention, bool(pairs), longest_peptide_bond
    torsions, defined = torsions_operator((kinds, offsets, mask, positions), options)
    return torsions, defined
