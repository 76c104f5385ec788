"""Times the torsions of trajectories beside mdtraj on one core, or beside a copy on a GPU.

    python benches/peers/trajectories.py cpu [--binary target/release/kinscan]
    python benches/peers/trajectories.py gpu

The frames are those of adenylate kinase in the package MDAnalysisTests, repeated.
"""

import argparse
import importlib.util
import itertools
import os
import statistics
import subprocess
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

os.environ["RAYON_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"

import kinscan
import numpy as np

NAMES = ["phi", "psi", "omega", "chi1", "chi2", "chi3", "chi4"]
PROTEIN_ATOMS = 3341


def best_seconds(*works: Callable[[], object], rounds: int = 5) -> list[float]:
    """Each one's least CPU time. They take turns, so that all meet the same disturbances."""

    def seconds(work: Callable[[], object]) -> float:
        start = time.process_time()
        work()
        return time.process_time() - start

    return [min(own) for own in zip(*(map(seconds, works) for _ in range(rounds)))]


def compare(label: str, topology: Path, path: Path) -> None:
    """mdtraj gets its indices beforehand, measures all in one call, and loads only the protein."""
    import mdtraj

    protein, shape = kinscan.Protein.read(topology), mdtraj.load(topology).topology
    loaded = mdtraj.load(path, top=shape)
    found = {it: getattr(mdtraj, f"compute_{it}")(loaded[0])[0] for it in NAMES}
    indices = np.concatenate(list(found.values()))
    own = np.arange(PROTEIN_ATOMS) if shape.n_atoms > PROTEIN_ATOMS else None
    frames, stream = kinscan.Trajectory(path).read(), kinscan.Trajectory(path)

    table, worst = protein.torsions(stream), 0.0
    for name, atoms in found.items():
        rows = [shape.atom(atom).residue.index for atom in atoms[:, 1]]
        apart = table[name][:, rows] - mdtraj.compute_dihedrals(loaded, atoms)
        worst = max(worst, np.abs(np.angle(np.exp(1j * apart), deg=True)).max())

    def their_file() -> None:
        with mdtraj.open(str(path)) as file:
            read = file.read_as_traj(shape, atom_indices=own)
        mdtraj.compute_dihedrals(read, indices)

    seconds = best_seconds(
        lambda: protein.torsions(frames.positions, box=frames.box),
        lambda: mdtraj.compute_dihedrals(loaded, indices),
        lambda: protein.torsions(stream),
        their_file,
    )
    a, b, c, d = (1e6 * own / len(loaded) for own in seconds)
    print(
        f"| {label} | {len(loaded):,} | {a:.1f} | {b:.1f} | {b / a:.1f} "
        f"| {c:.1f} | {d:.1f} | {d / c:.1f} | {worst:.4f}° |"
    )


def command(binary: Path, arguments: list[str | Path]) -> tuple[float, float]:
    """CPU seconds and peak megabytes. The peak is polled, since `wait4` counts our own memory too."""
    child = subprocess.Popen([binary, "torsions", "--threads", "1", *arguments])
    peak, status = 0, Path(f"/proc/{child.pid}/status")
    while not (ended := os.wait4(child.pid, os.WNOHANG))[0]:
        lines = status.read_text().splitlines()
        peak = max([peak] + [int(it.split()[1]) for it in lines if "VmHWM" in it])
        time.sleep(0.001)
    if ended[1]:
        raise RuntimeError("kinscan failed")
    return ended[2].ru_utime + ended[2].ru_stime, peak / 1024


def on_cpu(data: Path, binary: Path, folder: Path) -> None:
    import mdtraj

    plain, water = data / "adk_open.pdb", data / "adk_oplsaa.gro"
    dcd, xtc, wet, dry = (folder / it for it in ("a.dcd", "a.xtc", "b.xtc", "a.pdb"))
    mdtraj.join([mdtraj.load(data / "adk_dims.dcd", top=plain)] * 50).save(dcd)
    wet.write_bytes((data / "adk_oplsaa.xtc").read_bytes() * 30)
    alone = mdtraj.load(data / "adk_oplsaa.xtc", top=water)
    alone = alone.atom_slice(np.arange(PROTEIN_ATOMS))
    alone[0].save(dry)
    alone.save(xtc)
    xtc.write_bytes(xtc.read_bytes() * 490)

    print("Microseconds a frame, from memory and from the file:")
    print(
        "| File | Frames | kinscan | mdtraj | Times | kinscan | mdtraj | Times | Apart |"
    )
    compare("DCD, no box", plain, dcd)
    compare("XTC, split by its box", dry, xtc)
    compare("XTC, with 44,340 atoms of solvent", water, wet)

    print("\n| Command line | Frames | CPU seconds | Peak MB |")
    for topology, path, output in (plain, dcd, "npy"), (dry, xtc, "csv"):
        for repeats in 1, 10:
            target = folder / "out.npy" if output == "npy" else "/dev/null"
            arguments = [topology, "-o", target, "--trajectory", *[path] * repeats]
            seconds, peak = command(binary, arguments)
            label = f"{path.suffix} to .{output}"
            print(f"| {label} | {4900 * repeats:,} | {seconds:.2f} | {peak:.1f} |")


def gpu_microseconds(work: Callable[[], object]) -> float:
    """The median, with calls queued ahead so that the host's time does not count."""
    import torch

    events = [torch.cuda.Event(enable_timing=True) for _ in range(24)]
    for event in events:
        work()
        event.record()
    torch.cuda.synchronize()
    pairs = itertools.pairwise(events[3:])
    return 1e3 * statistics.median(a.elapsed_time(b) for a, b in pairs)


def on_gpu(data: Path, count: int) -> None:
    import torch

    def stack_of(topology: str, path: str, hydrogens: bool) -> tuple[Any, Any, Any]:
        whole = kinscan.Protein.read(data / topology)
        frames, atoms = kinscan.Trajectory(data / path).read(), whole.atoms()
        kept = np.flatnonzero(hydrogens | (atoms["element"][:PROTEIN_ATOMS] != "H"))
        atoms = {name: column[kept] for name, column in atoms.items()}
        protein = kinscan.Protein.from_arrays(atoms, whole.positions[kept])
        order = torch.arange(count, device="cuda") % len(frames.number)
        positions = torch.tensor(frames.positions[:, kept]).cuda()[order]
        box = torch.tensor(frames.box).cuda()[order] if frames.box.any() else None
        return protein, positions, box

    print(f"{torch.cuda.get_device_name()}, {count:,} frames")
    print("| Frames | Precision | Torsions | µs | Copy, µs | Share of its speed |")
    for label, topology, path, hydrogens in [
        ("all atoms", "adk_open.pdb", "adk_dims.dcd", True),
        ("all atoms, split by a box", "adk_oplsaa.gro", "adk_oplsaa.xtc", True),
        ("heavy atoms", "adk_open.pdb", "adk_dims.dcd", False),
        ("heavy atoms, split by a box", "adk_oplsaa.gro", "adk_oplsaa.xtc", False),
    ]:
        protein, singles, edges = stack_of(topology, path, hydrogens)
        for names, dtype in [
            (NAMES, torch.float32),
            (NAMES[:2], torch.float32),
            (NAMES, torch.float64),
        ]:
            positions, box = (
                singles.to(dtype),
                edges if edges is None else edges.to(dtype),
            )
            measure = partial(protein.torsions, positions, box=box, names=names)
            # The copy reads and writes as many bytes in all as the frames and the angles have.
            moved = positions.nbytes + len(names) * measure()["phi"].nbytes
            source = torch.rand(moved // 8, device="cuda")
            copy = gpu_microseconds(partial(torch.empty_like(source).copy_, source))
            own = gpu_microseconds(measure)
            print(
                f"| {label} | f{8 * dtype.itemsize} | {len(names)} kinds "
                f"| {own:.0f} | {copy:.0f} | {copy / own:.0%} |"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=["cpu", "gpu"])
    parser.add_argument("--binary", type=Path, default="target/release/kinscan")
    parser.add_argument("--frames", type=int, default=50_000, help="on a GPU")
    parser.add_argument("--data", type=Path, help="a copy of MDAnalysisTests/data")
    options = parser.parse_args()
    package = importlib.util.find_spec("MDAnalysisTests")
    if not options.data and not (package and package.origin):
        parser.error("install MDAnalysisTests, or give --data")
    data = options.data or Path(str(package and package.origin)).with_name("data")
    warnings.filterwarnings("ignore", ".*header gives 500 frames")
    if options.device == "gpu":
        on_gpu(data, options.frames)
    else:
        with tempfile.TemporaryDirectory() as folder:
            on_cpu(data, options.binary, Path(folder))


if __name__ == "__main__":
    main()
