"""The torsions of a stack of frames that is a tensor."""

from typing import Any

import torch
from torch import Tensor

from .._arrays import check_shape
from .._dihedrals import Dihedrals
from .._frames import LEAST_BOX_WIDTH, box_vectors, check_boxes
from ._geometry import dihedral
from ._tensors import check_reals, current_queue, is_plain, memory, packed, widened

# In ångströms, as in the kernels. A shorter bond has no direction.
SHORTEST_BOND = 0.1


def measure(dihedrals: Dihedrals, positions: Tensor, box: Any) -> tuple[Tensor, str | None]:
    """The angles where the positions are, and on the CPU perhaps a warning."""
    positions = widened(positions)
    check_reals("positions", positions)
    stack = check_shape("positions", positions.shape, (dihedrals.atom_count, 3), stacked=True)
    boxes = None
    if box is not None:
        has_edges = isinstance(box, Tensor) and box.shape[-2:] == (3, 3)
        boxes = (box if has_edges else torch.as_tensor(box_vectors(box))).to(positions)
        check_boxes(tuple(boxes.shape), stack)
    given = [positions] if boxes is None else [positions, boxes]
    is_tracked = torch.is_grad_enabled() and any(own.requires_grad for own in given)
    if is_tracked or not all(map(is_plain, given)):
        return by_operations(dihedrals, positions, boxes), None

    points, boxes = packed(positions), None if boxes is None else packed(boxes)
    angles = points.new_empty((*stack, len(dihedrals.atoms)))
    arrays = memory(points), (0, 0) if boxes is None else memory(boxes), memory(angles)
    queue = current_queue(points) if points.is_cuda else None
    return angles, dihedrals.native.measure(points.itemsize == 8, queue, arrays)


def by_operations(dihedrals: Dihedrals, positions: Tensor, boxes: Tensor | None) -> Tensor:
    """The same by PyTorch's own operations, which have derivatives of any order."""
    atoms = torch.as_tensor(dihedrals.atoms, device=positions.device).clamp(min=0)
    bonds = positions[..., atoms, :].diff(dim=-2)
    if boxes is not None:
        boxes = boxes.reshape(3, 3) if boxes.numel() == 9 else boxes
        bonds = bonds - image_steps(bonds.detach(), boxes.detach()) @ boxes[..., None, :, :]
    squares, limits = bonds.square().sum(-1), torch.as_tensor(dihedrals.native.limits()).to(bonds)
    is_possible = ((squares >= SHORTEST_BOND**2) & (squares < limits)).all(-1)
    is_bent = torch.linalg.cross(bonds[..., :2, :], bonds[..., 1:, :]).ne(0).any(-1).all(-1)
    is_defined = is_possible & is_bent
    # With the axes in place of its bonds, an undefined torsion puts no NaN into the gradient.
    axes = torch.eye(3, dtype=bonds.dtype, device=bonds.device)
    return dihedral(bonds.where(is_defined[..., None, None], axes)).where(is_defined, torch.nan)


def image_steps(bonds: Tensor, boxes: Tensor) -> Tensor:
    """The whole number of each edge in each of `bonds`, which is `(..., torsions, 3, 3)`."""
    faces = torch.linalg.cross(boxes.roll(-1, -2), boxes.roll(-2, -2))
    volume = (boxes[..., 0, :] * faces[..., 0, :]).sum(-1)[..., None, None]
    inverse = faces / volume
    is_box = (inverse.square().sum(-1) <= LEAST_BOX_WIDTH**-2).all(-1)[..., None, None]
    return torch.round(bonds @ inverse.where(is_box, 0.0).mT[..., None, :, :])
