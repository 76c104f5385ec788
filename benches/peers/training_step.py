"""Times a training step whose batch is new, beside a kept batch and beside plain PyTorch.

Usage: python training_step.py [PATH]...

The batches are drawn with repeats from the structure files at the PATHs, or else from the published
chains. Their rows stay on the device. The peer is AlphaFold's method of rigid groups, which only builds
side chains on given frames.
"""

import pickle
import random
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from multiprocessing.reduction import ForkingPickler
from pathlib import Path

import kinscan
import kinscan.torch
import torch
from chains import structure_files
from torch import Tensor

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
Step = tuple[kinscan.torch.Plan, kinscan.torch.PaddedLayout, Tensor]
# Rotation matrices and translations.
Rigid = tuple[Tensor, Tensor]

# The peer's tables are made up, since only its time matters.
GROUPS = torch.randn(21, 8, 3, 4, device=DEVICE)
GROUP_OF_ATOM = torch.randint(8, (21, 14), device=DEVICE)
LOCAL = torch.randn(21, 14, 3, device=DEVICE)


def report(label: str, run: Callable[[], object], repeats: int = 101) -> None:
    """Prints the median wall time of a call and the wait for it."""
    wait = torch.cuda.synchronize if DEVICE == "cuda" else torch.cpu.synchronize
    times = []
    for _ in range(repeats + 3):
        wait()
        start = time.perf_counter()
        run()
        wait()
        times.append((time.perf_counter() - start) * 1e6)
    print(f"  {label:44}{statistics.median(times[3:]):9.0f} µs", flush=True)


def compose(earlier: Rigid, later: Rigid) -> Rigid:
    rotation = (earlier[0][..., None] * later[0][..., None, :, :]).sum(-2)
    return rotation, (earlier[0] * later[1][..., None, :]).sum(-1) + earlier[1]


def rigid_groups(kinds: Tensor, frames: Tensor, angles: Tensor) -> Tensor:
    angles = torch.nn.functional.pad(angles, (1, 0))
    sin, cos = angles.sin(), angles.cos()
    zero, one = torch.zeros_like(angles), torch.ones_like(angles)
    turn = torch.stack(
        [one, zero, zero, zero, cos, -sin, zero, sin, cos], -1
    ).unflatten(-1, (3, 3))
    rest = GROUPS[kinds]
    rotation, shift = compose(
        (rest[..., :3], rest[..., 3]), (turn, torch.zeros_like(rest[..., 3]))
    )
    groups = [(rotation[:, :, group], shift[:, :, group]) for group in range(8)]
    for group in (5, 6, 7):
        groups[group] = compose(groups[group - 1], groups[group])
    rotation, shift = (torch.stack(part, 2) for part in zip(*groups, strict=True))
    backbone = frames[:, :, None, :, :3], frames[:, :, None, :, 3]
    rotation, shift = compose(backbone, (rotation, shift))
    pick = torch.nn.functional.one_hot(GROUP_OF_ATOM[kinds], 8).to(angles.dtype)
    rotation = (pick[..., None, None] * rotation[:, :, None]).sum(3)
    shift = (pick[..., None] * shift[:, :, None]).sum(3)
    return (rotation * LOCAL[kinds][..., None, :]).sum(-1) + shift


def peer_step(
    build: Callable[..., Tensor], kinds: Tensor, frames: Tensor, angles: Tensor
) -> None:
    torch.autograd.grad(build(kinds, frames, angles).square().sum(), (frames, angles))


def step(
    plan: kinscan.torch.Plan, layout: kinscan.torch.PaddedLayout, rows: Tensor
) -> None:
    torch.autograd.grad(layout.pad(plan(rows)).square().sum(), rows)


def compare(proteins: list[kinscan.Protein], rows: list[Tensor], size: int) -> None:
    def draw() -> Step:
        members = random.choices(range(len(proteins)), k=size)
        chosen = [proteins[member] for member in members]
        batch = kinscan.Batch([protein.forest for protein in chosen])
        joined = batch.join([rows[member] for member in members]).requires_grad_()
        return (
            kinscan.torch.Plan(batch),
            kinscan.torch.PaddedLayout(chosen).to(DEVICE),
            joined,
        )

    kept = draw()
    kinds = kept[1].kinds
    frames = torch.randn(*kinds.shape, 3, 4, device=DEVICE, requires_grad=True)
    angles = torch.randn(*kinds.shape, 7, device=DEVICE, requires_grad=True)
    compiled = torch.compile(rigid_groups, dynamic=False)
    print(
        f"{size} proteins, {len(kept[2])} rows, padded to {tuple(kept[1].mask.shape)}"
    )
    report(
        "rigid groups, eager",
        partial(peer_step, rigid_groups, kinds, frames, angles),
        25,
    )
    for where, threads in ("", True), (", same thread", False):
        with torch.autograd.set_multithreading_enabled(threads):
            report(
                f"rigid groups, compiled{where}",
                partial(peer_step, compiled, kinds, frames, angles),
            )
            report(f"kinscan, new batch{where}", lambda: step(*draw()))
            report(f"kinscan, kept batch{where}", partial(step, *kept))
    report("making the batch, rows, plan and layout", draw)


def arrivals(proteins: list[kinscan.Protein], rows: list[Tensor]) -> None:
    """A forward pass over forests that have just come from another process, pipe not included."""
    batch = kinscan.Batch(protein.forest for protein in proteins)
    joined, unplanned = batch.join(rows), pickle.dumps(batch)
    planned = ForkingPickler.dumps(pickle.loads(unplanned).prepare())
    print(f"{len(proteins)} new forests, {len(joined)} rows")
    report(
        "planned here", lambda: kinscan.torch.Plan(pickle.loads(unplanned))(joined), 25
    )
    report(
        "planned by a worker",
        lambda: kinscan.torch.Plan(pickle.loads(planned))(joined),
        25,
    )


def main() -> None:
    paths = structure_files([Path(path) for path in sys.argv[1:]])
    proteins = [kinscan.Protein.read(path) for path in paths]
    rows = [
        torch.tensor(one.internal(), dtype=torch.float32, device=DEVICE)
        for one in proteins
    ]
    random.seed(0)
    for size in (32, 256):
        compare(proteins, rows, size)
    arrivals(proteins, rows)


if __name__ == "__main__":
    main()
