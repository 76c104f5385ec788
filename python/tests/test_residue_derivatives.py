"""Forward mode, second order and `torch.func` on residue tensors."""

import math

import pytest
import torch
from derivatives import check_gradients, check_transforms
from support import random_residues

from kinscan.torch import atoms_from_torsions, torsions_from_atoms


def building(device, framed, convention, packed):
    """A function of every floating-point argument, and those."""
    given = random_residues((23,) if packed else (2, 11), device, framed)
    fixed = {"kinds": given.pop("kinds"), "mask": given.pop("mask"), "convention": convention}
    if packed:
        fixed["offsets"] = torch.tensor([0, 1, 1, 12, 23], device=device)
    fixed["width"] = 37 if packed else 14

    def function(*own):
        return atoms_from_torsions(
            **fixed, **dict(zip(given, own, strict=True)), return_frames=True
        )

    return function, list(given.values())


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("convention", ["iupac", "alphafold"])
@pytest.mark.parametrize("framed", [False, True])
def test_atoms(device, framed, convention, packed):
    function, given = building(device, framed, convention, packed)
    check_gradients(function, *given)


def test_every_kind_with_ideal_geometry(device):
    kinds = torch.arange(-1, 22, device=device)
    torsions = torch.linspace(-40, 40, 23 * 7, dtype=torch.float64, device=device).view(23, 7)
    for width in 14, 37:
        check_gradients(lambda own, w=width: atoms_from_torsions(kinds, own, width=w), torsions)


@pytest.mark.parametrize(
    ("convention", "width", "pairs"),
    [("iupac", 14, False), ("alphafold", 37, True), ("alphafold", 14, False), ("iupac", 37, True)],
)
def test_torsions(device, convention, width, pairs):
    kinds, offsets = torch.arange(21, device=device), torch.tensor([0, 9, 21], device=device)
    torsions = random_residues((21,), device)["torsions"].detach()
    positions = atoms_from_torsions(kinds, torsions, offsets=offsets, width=width)
    mask = torch.arange(21 * width, device=device).view(21, width) % 17 > 0
    options = {"offsets": offsets, "convention": convention, "pairs": pairs}
    check_gradients(lambda own: torsions_from_atoms(kinds, own, mask, **options)[0], positions)


def test_numbers_that_move_nothing_may_be_nan(device):
    kinds, mask = torch.tensor([[7, 0, 3], [1, 1, 0]], device=device)
    torsions = torch.ones(3, 7, dtype=torch.float64, device=device)
    torsions[:, 3:] = torsions[2] = torsions[0, 0] = torsions[1, 2] = math.nan
    positions = atoms_from_torsions(kinds, torsions, mask=mask)
    positions[2] = positions[0, 4:] = math.nan
    for function, given in (
        (lambda own: atoms_from_torsions(kinds, own, mask=mask), torsions),
        (lambda own: torsions_from_atoms(kinds, own, mask)[0], positions),
    ):
        hessian = torch.func.hessian(lambda own, f=function: f(own).square().sum())(given)
        assert hessian.isfinite().all() and hessian.any()


def test_transforms(device):
    kinds, offsets = torch.tensor([2, 15, 7], device=device), torch.tensor([0, 2, 3], device=device)
    torsions = torch.linspace(-2, 3, 21, dtype=torch.float64, device=device).view(3, 7)

    def atoms(own):
        return atoms_from_torsions(kinds, own, offsets=offsets)

    check_transforms(atoms, torsions, compiled=["grad", "vmap", "jacfwd", "jacrev"])
    check_transforms(
        lambda own: torsions_from_atoms(kinds, own, None, offsets=offsets)[0],
        atoms(torsions),
        compiled=["jvp", "hessian"],
    )
