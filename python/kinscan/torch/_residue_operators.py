"""The four operators on residue tensors. Each checks all that it is given, and keeps nothing."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from .. import _native
from .._residues import Layout, check_batch, check_building, check_measuring, which_shape
from ._derivatives import Tensors
from ._dispatch import Operator
from ._residue_rules import ATOMS, TORSIONS, Gradient

Prepared = tuple[Layout, list[Tensor]]

BATCH = "Tensor kinds, Tensor? offsets, Tensor? mask"
BUILDING = f"{BATCH}, Tensor torsions, Tensor? frames, Tensor? bond_lengths, Tensor? bond_angles"
BUILDING_OPTIONS = "int width, str convention, bool return_frames"
MEASURING = f"{BATCH}, Tensor positions"
MEASURING_OPTIONS = "str convention, bool pairs, float? longest_peptide_bond"


def check_types(kinds: Tensor, dtype: torch.dtype, names: Sequence[str], tensors: Tensors) -> None:
    device = kinds.device
    for name, tensor in zip(names, tensors, strict=True):
        if tensor is not None:
            if tensor.dtype is not dtype:
                raise TypeError(f"{name} must be {dtype}, not {tensor.dtype}")
            if tensor.device != device:
                raise ValueError(f"{name} is on {tensor.device}, but kinds is on {device}")


def check_tensors(
    kinds: Tensor, offsets: Tensor | None, mask: Tensor | None, names: Sequence[str], *reals: Any
) -> bool:
    """Checks types and devices. Returns whether `reals`, which go by `names`, are in float64."""
    dtype = reals[0].dtype
    if dtype is not torch.float32 and dtype is not torch.float64:
        raise TypeError(f"{names[0]} must be float32 or float64, not {dtype}")
    check_types(kinds, dtype, names, reals)
    check_types(kinds, torch.int64, ("kinds", "offsets"), (kinds, offsets))
    if mask is not None:
        check_types(kinds, torch.bool, ("mask",), (mask,))
    return dtype is torch.float64


def check_atoms(
    kinds: Tensor,
    offsets: Tensor | None,
    mask: Tensor | None,
    reals: Sequence[Any],
    width: int,
    convention: str,
) -> Layout:
    names = "torsions", "frames", "bond_lengths", "bond_angles"
    double = check_tensors(kinds, offsets, mask, names, *reals)
    shape = check_batch(kinds, offsets, convention)
    pairs = check_building(shape, mask, reals[0], reals[1], reals[2], reals[3], width)
    return shape[-1], width == 37, convention == "alphafold", pairs, double, None


def prepare_atoms(
    kinds: Tensor, offsets: Tensor | None, mask: Tensor | None, *rest: Any
) -> Prepared:
    *reals, width, convention, return_frames = rest
    layout = check_atoms(kinds, offsets, mask, reals, width, convention)
    results = [reals[0].new_empty((*kinds.shape, width, 3))]
    if return_frames:
        results.append(reals[0].new_empty((*kinds.shape, 8, 4, 4)))
    return layout, results


def prepare_atoms_gradient(
    kinds: Tensor, offsets: Tensor | None, mask: Tensor | None, *rest: Any
) -> Prepared:
    *reals, positions, groups, width, convention, _ = rest
    layout = check_atoms(kinds, offsets, mask, reals, width, convention)
    names = "position_gradient", "group_gradient"
    check_types(kinds, reals[0].dtype, names, (positions, groups))
    which_shape(names[0], positions, (*kinds.shape, width, 3))
    if groups is not None:
        which_shape(names[1], groups, (*kinds.shape, 8, 4, 4))
    return layout, [own.new_empty(own.shape) for own in reals if own is not None]


def check_torsions(
    kinds: Tensor,
    offsets: Tensor | None,
    mask: Tensor | None,
    positions: Tensor,
    convention: str,
    pairs: bool,
    longest_peptide_bond: float | None,
) -> tuple[Layout, tuple[int, ...]]:
    """Returns the shape of the torsions too."""
    double = check_tensors(kinds, offsets, mask, ("positions",), positions)
    shape = check_batch(kinds, offsets, convention)
    width = check_measuring(shape, None, positions)
    if mask is not None:
        which_shape("mask", mask, (*shape, width))
    layout = shape[-1], width == 37, convention == "alphafold", pairs, double, longest_peptide_bond
    return layout, (*shape, 7, 2) if pairs else (*shape, 7)


def prepare_torsions(*arguments: Any) -> Prepared:
    kinds, _, _, positions = arguments[:4]
    layout, shape = check_torsions(*arguments)
    return layout, [
        positions.new_empty(shape),
        kinds.new_empty((*kinds.shape, 7), dtype=torch.bool),
    ]


def prepare_torsions_gradient(*arguments: Any) -> Prepared:
    kinds, offsets, mask, positions, torsions, *options = arguments
    layout, shape = check_torsions(kinds, offsets, mask, positions, *options)
    check_types(kinds, positions.dtype, ("torsion_gradient",), (torsions,))
    which_shape("torsion_gradient", torsions, shape)
    return layout, [positions.new_empty(positions.shape)]


atoms_operator = Operator(
    "atoms_from_torsions",
    BUILDING,
    BUILDING_OPTIONS,
    prepare_atoms,
    partial(_native.build_residues, False),
    ATOMS,
    Operator(
        "atoms_from_torsions_gradient",
        f"{BUILDING}, Tensor position_gradient, Tensor? group_gradient",
        BUILDING_OPTIONS,
        prepare_atoms_gradient,
        partial(_native.build_residues, True),
        Gradient(ATOMS),
    ),
)
torsions_operator = Operator(
    "torsions_from_atoms",
    MEASURING,
    MEASURING_OPTIONS,
    prepare_torsions,
    partial(_native.measure_residues, False),
    TORSIONS,
    Operator(
        "torsions_from_atoms_gradient",
        f"{MEASURING}, Tensor torsion_gradient",
        MEASURING_OPTIONS,
        prepare_torsions_gradient,
        partial(_native.measure_residues, True),
        Gradient(TORSIONS),
    ),
)
