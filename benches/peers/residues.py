"""Measures the calls on residue tensors: beside OpenFold's code, beside a copy, and f32 beside f64.

Usage: residues.py [PATH]... [--only SECTION,...] [--device cuda|cpu] [--residues N]

kinscan must be installed, and for the sections `eager` and `compiled` also transformers, which ships
OpenFold's code. The structure files at the PATHs, or else the published chains, are used in `copy` and
`accuracy`. On a CPU, PyTorch gets one thread here; give kinscan one with RAYON_NUM_THREADS=1.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import kinscan
import torch
from chains import structure_files
from kinscan.torch import PaddedLayout, atoms_from_torsions, torsions_from_atoms
from torch import Tensor

Build = Callable[[Tensor, Tensor, Tensor], Tensor]
# A chain's kinds, its atom14 positions, and their mask.
Chain = tuple[Tensor, Tensor, Tensor]

# The sides take turns, so that a drift in the host's speed meets all of them.
ROUNDS = 3


def time_us(call: Callable[[], object], device: str) -> float:
    """The wall time of one call and the wait for it."""
    wait = torch.cuda.synchronize if device == "cuda" else torch.cpu.synchronize
    wait()
    start = time.perf_counter()
    call()
    wait()
    return (time.perf_counter() - start) * 1e6


def openfold(device: str) -> Build:
    from transformers.models.esm.openfold_utils import Rigid, Rotation, feats
    from transformers.models.esm.openfold_utils import residue_constants as constants

    rest, local, mask = (
        torch.tensor(table, dtype=torch.float32, device=device)
        for table in (
            constants.restype_rigid_group_default_frame,
            constants.restype_atom14_rigid_group_positions,
            constants.restype_atom14_mask,
        )
    )
    numbers = torch.tensor(constants.restype_atom14_to_rigid_group, device=device)

    def build(kinds: Tensor, frames: Tensor, angles: Tensor) -> Tensor:
        backbone = Rigid(Rotation(rot_mats=frames[..., :3]), frames[..., 3])
        groups = feats.torsion_angles_to_frames(backbone, angles, kinds, rest)
        place = feats.frames_and_literature_positions_to_atom14_pos
        return place(groups, kinds, rest, numbers, mask, local)

    return build


def on_frames(kinds: Tensor, frames: Tensor, angles: Tensor) -> Tensor:
    return atoms_from_torsions(kinds, angles, frames=frames, convention="alphafold")


def step_times(build: Build, rows: int, device: str) -> list[float]:
    """Forward and backward on 32 chains of 256 residues, with new kinds each time."""
    frames = torch.randn(32, 256, rows, 4, device=device, requires_grad=True)
    angles = torch.randn(32, 256, 7, 2, device=device, requires_grad=True)
    pull = torch.randn(32, 256, 14, 3, device=device)

    def step(kinds: Tensor) -> None:
        torch.autograd.grad(build(kinds, frames, angles), (frames, angles), pull)

    batches = torch.randint(20, (25, 32, 256), device=device)
    return [time_us(partial(step, kinds), device) for kinds in batches][5:]


def beside_openfold(sections: set[str], device: str) -> None:
    theirs = openfold(device)
    kinds = torch.randint(20, (8192,), device=device)
    angles = torch.nn.functional.normalize(torch.randn(8192, 7, 2), dim=-1).to(device)
    frames = torch.eye(4, device=device).repeat(8192, 1, 1)
    expected = theirs(kinds, frames[:, :3], angles)
    squares = (on_frames(kinds, frames, angles) - expected).square().sum(-1)
    # Empty places are zero, and so is each CA.
    rmsd = (squares.sum() / (expected.any(-1).sum() + len(kinds))).sqrt()
    print(f"from OpenFold: {rmsd:.3f} Å RMSD, and {squares.max().sqrt():.2f} Å at most")

    sides: dict[str, tuple[Build, int]] = {"kinscan": (on_frames, 4)}
    if "eager" in sections:
        sides["OpenFold"] = theirs, 3
    if "compiled" in sections:
        sides["OpenFold, compiled"] = torch.compile(theirs, dynamic=False), 3
    for threads in (True, False) if device == "cuda" else (True,):
        times: dict[str, list[float]] = {name: [] for name in sides}
        with torch.autograd.set_multithreading_enabled(threads):
            for _ in range(ROUNDS):
                for name, (build, rows) in sides.items():
                    times[name] += step_times(build, rows, device)
        medians = {name: statistics.median(own) for name, own in times.items()}
        for name, median in medians.items():
            label = name if threads else f"{name}, same thread"
            print(f"{label:32} {median:8.0f} µs {median / medians['kinscan']:6.1f}")


def replayed_us(call: Callable[[], object], device: str) -> float:
    """The median time of `call`. On a GPU it is replayed as a graph, which leaves Python out."""
    call()
    if device == "cuda":
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=torch.cuda.current_stream()):
            call()
        call = graph.replay
    return statistics.median(time_us(call, device) for _ in range(21))


def row_beside_copy(
    label: str, call: Callable[[], object], arrays: list[Tensor]
) -> None:
    """`arrays` are all that the call must read and write."""
    device = arrays[0].device.type
    source = torch.randn(sum(array.nbytes for array in arrays) // 8, device=device)
    target = torch.empty_like(source)
    # The limit is the quicker of the driver's copy and a kernel that moves as much.
    copies = partial(target.copy_, source), partial(torch.neg, source, out=target)
    limit = min(replayed_us(copy, device) for copy in copies)
    own = replayed_us(call, device)
    print(f"{label:44} {own:8.0f} µs, copy {limit:8.0f} µs {limit / own:5.0%}")


def rows_beside_copy(
    label: str,
    call: Callable[[], list[Tensor]],
    others: list[Tensor],
    reals: list[Tensor],
) -> None:
    """Times a call and its gradient with respect to `reals`."""
    results = call()
    row_beside_copy(label, call, [*others, *reals, *results])
    pull = torch.randn_like(results[0])
    gradient = partial(torch.autograd.grad, results[0], reals, pull, retain_graph=True)
    row_beside_copy("  its gradient", gradient, [*others, *reals, pull, *reals])


def beside_copy(
    chains: list[Chain], residues: int, dtype: torch.dtype, device: str
) -> None:
    lengths = torch.tensor([len(kinds) for kinds, _, _ in chains])
    copies = -(-residues // int(lengths.sum()))
    offsets = torch.cat([torch.tensor([0]), lengths.repeat(copies).cumsum(0)]).to(
        device
    )
    kinds, positions, mask = (
        torch.cat(own * copies).to(device) for own in zip(*chains)
    )
    print(f"{len(kinds):,} residues in {len(offsets) - 1:,} chains, {dtype}")
    positions = positions.to(dtype).requires_grad_()

    def measure() -> list[Tensor]:
        return list(torsions_from_atoms(kinds, positions, mask, offsets=offsets))

    def build(torsions: Tensor, **options: object) -> list[Tensor]:
        return [atoms_from_torsions(kinds, torsions, **options)]  # type: ignore[call-overload]

    torsions = measure()[0].detach().requires_grad_()
    pairs = torch.stack([torsions.sin(), torsions.cos()], -1).detach().requires_grad_()
    frames = torch.randn(len(kinds), 4, 4, dtype=dtype, device=device).requires_grad_()
    packed = partial(build, offsets=offsets)
    cases = {
        "atoms from torsions": (partial(packed, torsions), [torsions]),
        "atoms from pairs": (partial(packed, pairs), [pairs]),
        "atom37 from torsions": (partial(packed, torsions, width=37), [torsions]),
        "atoms on frames": (
            partial(build, torsions, frames=frames),
            [torsions, frames],
        ),
        "atoms from torsions, one chain": (partial(build, torsions), [torsions]),
    }
    for label, (call, reals) in cases.items():
        rows_beside_copy(label, call, [kinds], reals)
    rows_beside_copy("torsions from atoms", measure, [kinds, mask], [positions])


def accuracy(chains: list[Chain], device: str) -> None:
    """Builds each chain from its own torsions."""
    errors = []
    for chain in chains:
        kinds, positions, mask = (own.to(device) for own in chain)
        torsions, _ = torsions_from_atoms(kinds, positions, mask)
        single = atoms_from_torsions(kinds, torsions.float())
        errors.append(
            (single - atoms_from_torsions(kinds, torsions)).norm(dim=-1).max()
        )
    print(f"f32 from f64, with no superposition: {max(errors):.1e} Å at most")


def read_chains(paths: list[Path]) -> list[Chain]:
    """Each file's amino acids as one chain."""
    files = structure_files(paths)
    layouts = [
        (PaddedLayout(own), own.positions) for own in map(kinscan.Protein.read, files)
    ]
    return [
        (own.kinds, own.pad(torch.tensor(atoms)), own.mask) for own, atoms in layouts
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path)
    parser.add_argument("--only", default="eager,compiled,copy,copy64,accuracy")
    parser.add_argument(
        "--device", default="cuda" if torch.cuda.is_available() else "cpu"
    )
    parser.add_argument("--residues", type=int, default=2_000_000)
    arguments = parser.parse_args()
    sections, device = set(arguments.only.split(",")), arguments.device
    torch.manual_seed(0)
    torch.set_num_threads(1)
    chains = read_chains(arguments.paths)
    if sections & {"eager", "compiled"}:
        beside_openfold(sections, device)
    if "accuracy" in sections:
        accuracy(chains, device)
    if device == "cuda":
        # A backward pass can be captured only on the stream that its forward pass ran on.
        torch.cuda.set_stream(torch.cuda.Stream())
    for section, dtype in (("copy", torch.float32), ("copy64", torch.float64)):
        if section in sections:
            beside_copy(chains, arguments.residues, dtype, device)


if __name__ == "__main__":
    main()
