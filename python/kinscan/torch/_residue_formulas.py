"""The two calls on residue tensors, written with PyTorch's own operations.

The kernels give values and gradients. Forward mode and all higher orders are taken from these
formulas, which follow `src/residues/cpu` step by step. No gather here reads a number twice where
that number has a gradient, so none needs atomics on the way back.
"""

import math
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor

from .. import _native
from ._derivatives import register_table
from ._geometry import dihedral

N, CA, C, CB = 0, 1, 2, 4
CHI1, CHIS = 3, 4


class Geometry(NamedTuple):
    """Each residue's ideal numbers, as `Kind` in `src/residues/kinds.rs` has them."""

    lengths: Tensor
    bends: Tensor
    oxygens: Tensor
    lean: Tensor
    step_bends: Tensor
    step_lengths: Tensor
    chi_count: Tensor
    side_atoms: Tensor
    slot_steps: Tensor
    place_slots: Tensor
    chi_places: Tensor


@cache
def fields(width: int) -> dict[str, list[float]]:
    return dict(_native.residue_geometry(width == 37))


@cache
def table(width: int, dtype: torch.dtype, device: torch.device) -> Tensor:
    columns = [torch.tensor(fields(width)[name], dtype=dtype) for name in Geometry._fields]
    return torch.cat([own.view(21, -1) for own in columns], 1).to(device)


def fake_table(width: int, dtype: torch.dtype, device: torch.device) -> Tensor:
    return torch.empty(21, sum(map(len, fields(width).values())) // 21, dtype=dtype, device=device)


table_operator = register_table(
    "residue_geometry",
    "int width, ScalarType dtype, Device device",
    lambda *own: table(*own).clone(),
    fake_table,
)


def geometry_of(kinds: Tensor, width: int, dtype: torch.dtype) -> Geometry:
    known = torch.where((kinds >= 0) & (kinds < 20), kinds, 20)
    rows = torch.nn.functional.embedding(known, table_operator(width, dtype, kinds.device))
    return Geometry(*rows.split([len(fields(width)[name]) // 21 for name in Geometry._fields], -1))


class Frame(NamedTuple):
    """Three axes and an origin, each `(..., L, 3)`. Angles and lengths are `(..., L, 1)`."""

    x: Tensor
    y: Tensor
    z: Tensor
    origin: Tensor

    def twisted(self, angle: Tensor) -> "Frame":
        sine, cosine = angle.sin(), angle.cos()
        return self._replace(y=self.y * cosine + self.z * sine, z=self.z * cosine - self.y * sine)

    def bent(self, angle: Tensor) -> "Frame":
        sine, cosine = angle.sin(), angle.cos()
        return self._replace(x=self.x * cosine + self.y * sine, y=self.y * cosine - self.x * sine)

    def advanced(self, length: Tensor) -> "Frame":
        return self._replace(origin=self.origin + self.x * length)

    def points(self, local: Tensor) -> Tensor:
        """`(..., L, count, 3)` in this frame, to the same in the one that it is given in."""
        return transformed(torch.stack(self, -2), local, 1)


def transformed(frames: Tensor, local: Tensor, weight: Tensor | int) -> Tensor:
    """A matrix product would round to TF32 or half precision, if the user has allowed those."""
    turned = (local.unsqueeze(-1) * frames[..., :3, :].unsqueeze(-3)).sum(-2)
    return turned + frames[..., 3:, :] * weight


def shifted(values: Tensor, steps: int, axis: int) -> Tensor:
    """Each residue gets the values of the one `steps` before it. The ends wrap around."""
    return values.roll(steps, axis)


def chained(steps: Tensor, follows: Tensor) -> Tensor:
    """The products `(..., L, 4, 3)` of `steps` from each chain's start, by doubling the reach."""
    is_point = (torch.arange(4, device=steps.device) == 3).unsqueeze(-1)
    is_open, reach = follows[..., None, None], 1
    while reach < steps.shape[-3]:
        steps = torch.where(is_open, transformed(shifted(steps, reach, -3), steps, is_point), steps)
        is_open, reach = is_open & shifted(is_open, reach, -3), 2 * reach
    return steps


def neighbours(present: Tensor, offsets: Tensor | None) -> tuple[Tensor, Tensor]:
    """Whether each residue is bonded to the one before it, and to the next."""
    places = torch.arange(present.shape[-1], device=present.device)
    starts = places == 0
    if offsets is not None:
        next_start = torch.searchsorted(offsets.contiguous(), places).clamp(max=len(offsets) - 1)
        starts = starts | (offsets[next_start] == places)
    follows = present & shifted(present, 1, -1) & ~starts
    return follows, shifted(follows, -1, -1)


def columns(convention: str) -> tuple[int, int, int]:
    """Those of phi, psi and omega."""
    return (1, 2, 0) if convention == "alphafold" else (0, 1, 2)


def angles_in(torsions: Tensor, used: Tensor) -> Tensor:
    """In radians, with zero in place of those that move nothing, which may be NaN."""
    if torsions.dim() == used.dim():
        return torch.where(used, torsions, 0)
    sine, cosine = torsions.unbind(-1)
    used = used & ((sine != 0) | (cosine != 0))
    return torch.atan2(torch.where(used, sine, 0), torch.where(used, cosine, 1))


def atoms(
    kinds: Tensor,
    offsets: Tensor | None,
    mask: Tensor | None,
    torsions: Tensor,
    frames: Tensor | None,
    bond_lengths: Tensor | None,
    bond_angles: Tensor | None,
    width: int,
    convention: str,
    return_frames: bool,
) -> list[Tensor]:
    ideal = geometry_of(kinds, width, torsions.dtype)
    present = torch.ones_like(kinds, dtype=torch.bool) if mask is None else mask
    follows, precedes = neighbours(
        present if frames is None else torch.zeros_like(present), offsets
    )
    is_late = convention == "alphafold"
    backbone = [follows, follows, present] if is_late else [follows, present, precedes]
    has_chi = [present & (ideal.chi_count[..., 0] > k) for k in range(CHIS)]
    turns = angles_in(torsions, torch.stack(backbone + has_chi, -1)).split(1, -1)
    phi, psi, omega = (turns[column] for column in columns(convention))
    omega = shifted(omega, -1, -2) if is_late else omega

    # The peptide bond's ideal numbers are those of the residue after it.
    lengths = torch.cat([ideal.lengths[..., :2], shifted(ideal.lengths[..., 2:], -1, -2)], -1)
    bends = torch.cat([ideal.bends[..., :1], shifted(ideal.bends[..., 1:], -1, -2)], -1)
    if bond_lengths is not None:
        lengths = torch.where(torch.stack([present, present, precedes], -1), bond_lengths, lengths)
    if bond_angles is not None:
        used = torch.stack([present, precedes, precedes], -1)
        bends = torch.where(used, math.pi - bond_angles, bends)
    (n_ca, ca_c, c_n), (at_ca, at_c, at_n) = lengths.split(1, -1), bends.split(1, -1)

    identity = torch.eye(4, 3, dtype=lengths.dtype, device=lengths.device)
    if frames is None:
        start = Frame(*identity.expand(*kinds.shape, 4, 3).unbind(-2))
        end = start.advanced(ca_c).twisted(psi).bent(at_c).advanced(c_n).twisted(omega).bent(at_n)
        step = Frame(*(shifted(own, 1, -2) for own in end)).advanced(n_ca).twisted(phi).bent(at_ca)
        own = chained(
            torch.where(follows[..., None, None], torch.stack(step, -2), identity), follows
        )
    else:
        own = torch.where(present[..., None, None], frames[..., :3, :].transpose(-1, -2), identity)
    frame = Frame(*own.unbind(-2))

    amide, carbonyl = frame.bent(-at_ca), frame.advanced(ca_c).twisted(psi + math.pi)
    groups, side = [frame, frame, frame, carbonyl], amide.twisted(ideal.lean)
    local = ideal.side_atoms.reshape(*kinds.shape, 14, 3)[..., CB:, :]
    side_atoms = torch.zeros_like(local)
    for k in range(CHIS):
        side = side.bent(ideal.step_bends[..., k, None]).advanced(ideal.step_lengths[..., k, None])
        groups.append(side := side.twisted(turns[CHI1 + k]))
        is_own = ideal.slot_steps[..., CB:, None] == k
        side_atoms = torch.where(is_own, side.points(local), side_atoms)
    oxygen, oxt = carbonyl.points(ideal.oxygens.reshape(*kinds.shape, 2, 3)).split(1, -2)
    is_last = (~precedes if frames is None else precedes)[..., None, None]
    main = torch.stack([amide.advanced(-n_ca).origin, frame.origin, carbonyl.origin], -2)
    slots = torch.cat([main, oxygen, side_atoms, oxt * is_last, torch.zeros_like(oxt)], -2)
    positions = slots.gather(
        -2, ideal.place_slots.long().unsqueeze(-1).expand(*kinds.shape, width, 3)
    )
    results = [positions * present[..., None, None]]
    if return_frames:
        # Only derivatives are taken from these, so constant numbers may be zero.
        matrices = torch.stack([torch.stack(group, -1) for group in groups], -3)
        results.append(
            torch.nn.functional.pad(matrices * present[..., None, None, None], (0, 0, 0, 1))
        )
    return results


def torsions(
    kinds: Tensor, positions: Tensor, defined: Tensor, convention: str, pairs: bool
) -> Tensor:
    width = positions.shape[-2]
    places = geometry_of(kinds, width, positions.dtype).chi_places.long()
    path = positions.gather(-2, places.unsqueeze(-1).expand(*kinds.shape, 3 + CHIS, 3)).unbind(-2)
    n, ca, c = (positions[..., place, :] for place in (N, CA, C))
    phi = shifted(c, 1, -2), n, ca, c
    if convention == "alphafold":
        oxygen = positions[..., 3 if width == 14 else 4, :]
        backbone = [(shifted(ca, 1, -2), *phi[:3]), phi, (n, ca, c, oxygen)]
    else:
        next_n = shifted(n, -1, -2)
        backbone = [phi, (n, ca, c, next_n), (ca, c, next_n, shifted(ca, -1, -2))]
    points = torch.stack(
        [torch.stack(own, -2) for own in (*backbone, *(path[k : k + 4] for k in range(CHIS)))], -3
    )
    # An undefined torsion is measured on fixed points, since its own may not be finite.
    fixed = torch.eye(4, 3, dtype=points.dtype, device=points.device)
    points = torch.where(defined[..., None, None], points, fixed)
    angles = dihedral(points[..., 1:, :] - points[..., :-1, :])
    if convention == "alphafold":
        angles = angles + (torch.arange(7, device=angles.device) == 2).to(angles.dtype) * math.pi
    return torch.stack([angles.sin(), angles.cos()], -1) if pairs else angles
