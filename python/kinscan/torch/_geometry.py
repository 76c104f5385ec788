"""Geometry by PyTorch's own operations, which have derivatives of any order."""

import torch
from torch import Tensor


def dihedral(bonds: Tensor) -> Tensor:
    """The angle in (-π, π] of three consecutive bond vectors, `(..., 3, 3)`."""
    first, middle, last = bonds.unbind(-2)
    before, after = torch.linalg.cross(first, middle), torch.linalg.cross(middle, last)
    sine = middle.square().sum(-1).sqrt() * (first * after).sum(-1)
    # Adding zero makes a sine of -0 positive, and so the angle π and not -π.
    return torch.atan2(sine + 0.0, (before * after).sum(-1))
