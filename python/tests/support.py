"""Random forests and residues, and the forward pass as a plain loop over 4×4 matrices."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

import kinscan

Doubles = NDArray[np.float64]


def random_forest(nodes: int, seed: int) -> tuple[kinscan.Forest, Doubles]:
    """A forest with branches, jumps and several roots, and internal coordinates for it."""
    random = np.random.default_rng(seed)
    parents = np.maximum(np.arange(nodes) - random.geometric(0.6, nodes), -1)
    parents[random.random(nodes) < 0.03] = -1
    forest = kinscan.Forest(parents, jumps=np.flatnonzero(random.random(nodes) < 0.1))
    internal = random.uniform([1, 1, -3, -3], [2, 2.5, 3, 3], (forest.row_count, 4))
    internal[forest.roots_and_jumps, 3] = internal[nodes:, 3] = 0
    return forest, internal


def turn(axis: Doubles | list[int], angle: float) -> Doubles:
    """Rodrigues' formula."""
    cross = np.cross(np.eye(3), axis)
    matrix = np.eye(4)
    matrix[:3, :3] += np.sin(angle) * cross + (1 - np.cos(angle)) * cross @ cross
    return matrix


def shift(vector: Doubles | list[float]) -> Doubles:
    matrix = np.eye(4)
    matrix[:3, 3] = vector
    return matrix


def serial_frames(forest: kinscan.Forest, internal: Doubles) -> Doubles:
    """Parents must come before their children."""
    rotations = dict(zip(forest.roots_and_jumps, internal[forest.node_count :, :3], strict=True))
    frames = np.empty((forest.node_count, 4, 4))
    for node, parent in enumerate(forest.parents):
        if node in rotations:
            size = float(np.linalg.norm(rotations[node]))
            local = shift(internal[node, :3]) @ turn(rotations[node] / (size or 1), size)
        else:
            length, angle, torsion, offset = internal[node]
            local = turn([1, 0, 0], offset) @ turn([0, 0, 1], np.pi - angle)
            local = local @ shift([length, 0, 0]) @ turn([1, 0, 0], torsion)
        frames[node] = local if parent < 0 else frames[parent] @ local
    return frames


def random_residues(shape: tuple[int, ...], device: str, framed: bool = False) -> dict[str, Any]:
    """Arguments of `kinscan.torch.atoms_from_torsions`, in float64."""
    random = torch.Generator().manual_seed(len(shape) + sum(shape))

    def between(low: float, high: float, *row: int) -> torch.Tensor:
        shares = torch.rand((*shape, *row), generator=random, dtype=torch.float64)
        return (low + (high - low) * shares).to(device).requires_grad_()

    return {
        "kinds": between(0, 21).long(),
        "torsions": between(-1, 1, 7, 2),
        "mask": between(0, 1) > 0.1,
        "bond_lengths": between(1.2, 1.7, 3),
        "bond_angles": between(1.7, 2.3, 3),
    } | ({"frames": between(-1, 1, 4, 4)} if framed else {})
