"""Times derivatives in PyTorch: torsions beside plain dihedrals, and a Hessian-vector product.

Usage: derivatives.py [PATH]... [--atoms N] [--device cuda|cpu]

The structure files at the PATHs, or else the published chains, are repeated to N atoms. Times are
the median wall time of one synchronised call in float32, and on the CPU of one thread.
"""

import argparse
import math
import os
from pathlib import Path

os.environ["RAYON_NUM_THREADS"] = "1"

import kinscan
import kinscan.torch
import numpy as np
import torch
from chains import structure_files
from tmol_peer import time_us


def dihedrals(positions: torch.Tensor, atoms: torch.Tensor) -> torch.Tensor:
    """`atoms` is `(4, torsions)`."""
    a, b, c, d = (positions.index_select(0, own) for own in atoms)
    first, middle, last = b - a, c - b, d - c
    before, after = first.cross(middle, -1), middle.cross(last, -1)
    return torch.atan2(
        middle.norm(dim=-1) * (first * after).sum(-1), (before * after).sum(-1)
    )


def placing_atoms(forest: kinscan.Forest) -> np.ndarray:
    """Each atom that has three ancestors, after those: the dihedrals of a Z-matrix."""
    path = [np.arange(forest.node_count)]
    for _ in range(3):
        path.insert(0, np.where(path[0] < 0, -1, forest.parents[path[0]]))
    return np.stack(path)[:, path[0] >= 0]


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("paths", type=Path, nargs="*")
    parser.add_argument("--atoms", type=int, default=16_000_000)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    options = parser.parse_args()
    proteins = [kinscan.Protein.read(own) for own in structure_files(options.paths)]
    proteins *= math.ceil(options.atoms / sum(len(own.positions) for own in proteins))
    forest, device = (
        kinscan.Batch(own.forest for own in proteins).forest,
        options.device,
    )
    torch.set_num_threads(1)

    plan, atoms = (
        kinscan.torch.Plan(forest),
        torch.tensor(placing_atoms(forest), device=device),
    )
    given = np.concatenate([own.positions for own in proteins])
    positions = torch.tensor(
        given, dtype=torch.float32, device=device, requires_grad=True
    )
    rows = plan.inverse(positions).detach().requires_grad_()
    by_row, by_position = torch.randn_like(rows), torch.randn_like(positions)
    # The second list has only the dihedrals that end at a reference child: one about each bond.
    is_reference = torch.zeros(len(given), dtype=torch.bool, device=device)
    is_reference[torch.tensor(forest.reference_children)] = True
    ours = time_us(
        lambda: torch.autograd.grad(plan.inverse(positions), positions, by_row), device
    )
    print(f"{len(given)} atoms on {device}: inverse and gradient {ours:.0f} µs")
    for own in atoms, atoms[:, is_reference[atoms[3]]].contiguous():
        pull = torch.randn(own.shape[1], device=device)
        theirs = time_us(
            lambda own=own, pull=pull: torch.autograd.grad(
                dihedrals(positions, own), positions, pull
            ),
            device,
        )
        print(
            f"  {len(pull)} plain dihedrals and gradient {theirs:.0f} µs, {theirs / ours:.1f} times as long"
        )

    def double_backward() -> object:
        (gradient,) = torch.autograd.grad(
            plan(rows), rows, by_position, create_graph=True
        )
        return torch.autograd.grad(gradient, rows, by_row)

    first = time_us(lambda: torch.autograd.grad(plan(rows), rows, by_position), device)
    second = time_us(double_backward, device)
    print(
        f"forward and gradient {first:.0f} µs; with a Hessian-vector product too {second:.0f} µs"
    )


if __name__ == "__main__":
    main()
