"""Compares `kinscan.torch` with tmol's operators in one process: their results, then their speed.

Usage: torch_peer.py PEERS_DIR [PATH]... [--atoms N] [--device cuda|cpu]

PEERS_DIR is what prepare.sh has filled, and kinscan must be installed. The structure files at the PATHs,
or else the published chains, are the small workload; the large one is as many separate copies as have N
atoms. Times are the median wall time of one synchronised call, in which each side starts from its own
layout. They are taken with PyTorch's default, which hands a GPU's backward pass to another thread, and
then without it.
"""

import argparse
import math
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import kinscan
import kinscan.torch
import numpy as np
import torch
from chains import structure_files
from tmol_peer import load_operators, parents_first, time_us, tree_arguments

Kinematics = Callable[[torch.Tensor], torch.Tensor]

# The sides take turns, so that a drift in the host's speed meets both.
ROUNDS = 5


def read_workload(paths: list[Path]) -> tuple[np.ndarray, np.ndarray]:
    """Positions and parents."""
    proteins = [kinscan.Protein.read(file) for file in structure_files(paths)]
    forest = kinscan.Batch(protein.forest for protein in proteins).forest
    positions = np.concatenate([protein.positions for protein in proteins])
    return parents_first(positions, forest.parents)


def forward_and_backward(
    kinematics: Kinematics, leaf: torch.Tensor, pull: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor]:
    positions = kinematics(leaf)
    return positions.detach(), torch.autograd.grad(positions, leaf, pull)[0]


def compare(xyz: np.ndarray, parent: np.ndarray, copies: int, device: str) -> None:
    forest = kinscan.Batch([kinscan.Forest(parent)] * copies).forest
    ours = kinscan.torch.Plan(forest)
    layout = kinscan.torch.TmolLayout(forest).to(device)
    _, _, tree = tree_arguments(parent, copies, device)

    def theirs(dofs: torch.Tensor) -> torch.Tensor:
        return torch.ops.tmol_kin.forward_kin_op(dofs, *tree)

    exact = ours.inverse(torch.tensor(xyz, device=device).repeat(copies, 1))
    pull = torch.randn(forest.node_count + 1, 3, dtype=exact.dtype, device=device)

    # With noise in every column, tmol's changes of rotation among them.
    dofs = layout.to_tmol(exact)
    dofs[1:] += 0.05 * torch.randn_like(dofs[1:])
    dofs.requires_grad_()
    expected, expected_gradient = forward_and_backward(theirs, dofs, pull)
    found, gradient = forward_and_backward(
        lambda dofs: ours(layout.from_tmol(dofs)), dofs, pull[1:]
    )
    distance = (found - expected[1:]).norm(dim=1).max().item()
    # tmol differentiates a jump's change of rotation, but not the rotation that it changes.
    difference = (gradient - expected_gradient)[1:, :6].norm() / gradient[1:, :6].norm()
    print(
        f"{forest.node_count} atoms in f64: positions within {distance:.1e} Å of tmol's,"
        f" gradient within {difference.item():.1e} of its norm"
    )

    for dtype in torch.float32, torch.float64:
        internal = exact.to(dtype, copy=True).requires_grad_()
        dofs = layout.to_tmol(exact).to(dtype).requires_grad_()
        our_pull, their_pull = pull[1:].to(dtype), pull.to(dtype)
        sides = [
            partial(forward_and_backward, ours, internal, our_pull),
            partial(forward_and_backward, theirs, dofs, their_pull),
        ]
        rounds = [[time_us(side, device) for side in sides] for _ in range(ROUNDS)]
        our_time, their_time = np.median(rounds, axis=0)
        print(
            f"  {dtype}, forward and backward: kinscan {our_time:.0f} µs,"
            f" tmol {their_time:.0f} µs, {their_time / our_time:.1f} times as fast",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("peers", type=Path)
    parser.add_argument("paths", type=Path, nargs="*")
    parser.add_argument("--atoms", type=int, default=16_000_000)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    options = parser.parse_args()

    xyz, parent = read_workload(options.paths)
    torch.manual_seed(0)
    card = torch.cuda.get_device_name() if options.device == "cuda" else "CPU"
    print(f"{card}, PyTorch {torch.__version__}")
    with tempfile.TemporaryDirectory() as scratch:
        _registration = load_operators(options.peers, scratch)
        for hands_over in True, False:
            print(f"Backward on {'another' if hands_over else 'the same'} thread:")
            with torch.autograd.set_multithreading_enabled(hands_over):
                for copies in sorted({1, math.ceil(options.atoms / len(parent))}):
                    compare(xyz, parent, copies, options.device)


if __name__ == "__main__":
    main()
