"""Writes priors.txt and rotamers.tsv: how likely each backbone and side-chain torsion is.

    python data/make_priors.py TOP8000 STRUCTURE...

TOP8000 holds the Richardson laboratory's `rama/rama8000-*.data.gz` and `rotamers/*.csv`. The
structures give what those lack: each residue's own preferences in loops, and how chi1 depends on
the backbone. It needs NumPy and biotite.
"""

import csv
import gzip
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import biotite.structure as struc
import numpy as np
from biotite.structure.io import pdb, pdbx
from numpy.typing import NDArray

Grid = NDArray[np.float64]

# Each class's file, and the percentile below which MolProbity calls a residue an outlier.
CLASSES = {
    "general": ("general-noGPIVpreP", 0.0005),
    "glycine": ("gly-sym", 0.001),
    "branched": ("ileval-nopreP", 0.001),
    "before-proline": ("prepro-noGP", 0.001),
    "trans-proline": ("transpro", 0.001),
    "cis-proline": ("cispro", 0.002),
}
FAVOURED = 0.02
RESIDUES = (
    "ALA ARG ASN ASP CYS GLN GLU GLY HIS ILE LEU LYS MET PHE PRO SER THR TRP TYR VAL"
)
# Nodes along an axis, for the classes and for the corrections.
FINE, COARSE = 72, 12
# One character is a step of 0.2 in -ln(probability). A correction of 0 is written as `O`.
STEP, FIRST, LAST, ZERO = 0.2, ord("$"), ord("~"), ord("O")
# The smoothing kernel's concentration (a width of 22 degrees), and how many residues' worth of
# evidence a correction needs to get half way.
CONCENTRATION, DOUBT = 7.0, 2.0
# The least share, in percent, of a rotamer that is kept.
RAREST = 0.3
CENTRES = np.arange(-179.0, 180.0, 2.0)


def percentiles(path: Path) -> Grid:
    grid = np.zeros((180, 180))
    with gzip.open(path, "rt") as lines:
        phi, psi, value = np.loadtxt(lines).T
    grid[((phi + 179) / 2).astype(int), ((psi + 179) / 2).astype(int)] = value
    return grid


def surprise(grid: Grid, outlier: float) -> tuple[Grid, list[float]]:
    """-ln(density) over the peak's, and its values at the favoured and the allowed contour.

    A percentile is the share of residues at a lower density, so the density at a contour is the
    slope of the percentile against the area within it.
    """
    edges = np.geomspace(outlier / 2, 1, 25)
    areas = np.histogram(grid, edges)[0].clip(1)
    middles = np.log(edges[1:] * edges[:-1]) / 2
    curve = np.polynomial.Polynomial.fit(middles, -np.log(np.diff(edges) / areas), 3)
    levels = np.maximum.accumulate(curve(np.log(edges))[::-1])[::-1] - curve(0)

    def at(percentile: Grid) -> Grid:
        logs = np.log(np.maximum(percentile, outlier / 8))
        return np.interp(logs, np.log(edges), levels) + (np.log(edges[0]) - logs).clip(
            0
        )

    return at(grid), list(at(np.array([FAVOURED, outlier])))


def resampled(grid: Grid, start: float, points: Grid) -> Grid:
    """A periodic grid whose first node is at `start` degrees, at other points on both axes."""
    nodes = start + np.arange(len(grid)) * 360 / len(grid)
    for _ in range(2):
        grid = np.array([np.interp(points, nodes, row, period=360) for row in grid]).T
    return grid


def safe_level(levels: Grid, allowed: NDArray[np.bool_]) -> int:
    """The highest level such that a square with no corner above it is allowed, with 2° to spare."""
    corners = np.max(
        [np.roll(levels, (-a, -b), (0, 1)) for a in (0, 1) for b in (0, 1)], axis=0
    )
    starts = np.arange(FINE) * 360 / FINE - 180
    touches = (np.abs((CENTRES - starts[:, None] - 2.5 + 180) % 360 - 180) <= 4.5) * 1.0
    return int(corners[touches @ ~allowed @ touches.T > 0].min()) - 1


def residues(paths: list[str]) -> Iterator[tuple[str, bool, float, float, float]]:
    """Each residue's name, whether it is in a loop, and phi, psi and chi1. Copies count once."""
    seen = set()
    for path in paths:
        with gzip.open(path, "rt") as text:
            if ".cif" in path:
                atoms = pdbx.get_structure(pdbx.CIFFile.read(text), model=1)
            else:
                atoms = pdb.PDBFile.read(text).get_structure(model=1)
        for chain in struc.chain_iter(atoms[struc.filter_canonical_amino_acids(atoms)]):
            names = list(struc.get_residues(chain)[1])
            if len(names) < 20:
                continue
            phi, psi, _ = struc.dihedral_backbone(chain)
            chi1, shapes = (
                struc.dihedral_side_chain(chain)[:, 0],
                struc.annotate_sse(chain),
            )
            for at in range(3, len(names) - 3):
                context = tuple(names[at - 3 : at + 4])
                if context not in seen and np.isfinite(phi[at] + psi[at]):
                    seen.add(context)
                    in_loop = shapes[at] == "c" and names[at + 1] != "PRO"
                    yield names[at], in_loop, phi[at], psi[at], chi1[at]


def kernel(angles: Grid) -> Grid:
    nodes = np.radians(np.arange(COARSE) * 360 / COARSE - 180)
    return np.exp(CONCENTRATION * (np.cos(nodes[:, None] - angles) - 1))


def counts(rows: Grid) -> Grid:
    return kernel(rows[:, 0]) @ kernel(rows[:, 1]).T


def block(title: str, levels: Grid, zero: int) -> str:
    codes = (levels + zero).clip(FIRST, LAST).astype(int)
    return "\n".join([f"> {title}", *("".join(map(chr, row)) for row in codes)])


def correction(title: str, found: Grid, expected: Grid) -> str:
    return block(
        title, np.round(-np.log((found + DOUBT) / (expected + DOUBT)) / STEP), ZERO
    )


def main(top8000: Path, paths: list[str]) -> None:
    blocks, densities = [], {}
    for name, (file, outlier) in CLASSES.items():
        grid = percentiles(top8000 / "rama" / f"rama8000-{file}.data.gz")
        energy, (favoured, allowed) = surprise(grid, outlier)
        densities[name] = np.exp(-energy) / np.exp(-energy).sum()
        levels = np.round(
            resampled(energy, -179, np.arange(FINE) * 360 / FINE - 180) / STEP
        )
        safe = safe_level(levels, grid >= outlier) * STEP
        blocks.append(
            block(f"{name} {favoured:.2f} {allowed:.2f} {safe:.2f}", levels, FIRST)
        )
        agrees = (resampled(levels * STEP, -180, CENTRES) <= allowed) == (
            grid >= outlier
        )
        print(
            f"{name}: the allowed contour agrees over {agrees.mean():.2%} of the plane"
        )

    by_name = defaultdict(list)
    for name, in_loop, *torsions in residues(paths):
        by_name[name].append([*torsions, in_loop])
    print(sum(map(len, by_name.values())), "residues")
    table = ["residue\trotamer\tpercent\tchis\tdeviations"]
    for name in RESIDUES.split():
        rows = np.array(by_name[name])
        loops = rows[rows[:, 3] > 0]
        own = {
            "GLY": "glycine",
            "ILE": "branched",
            "VAL": "branched",
            "PRO": "trans-proline",
        }
        weights = kernel(np.radians(CENTRES))
        expected = (
            weights @ densities[own.get(name, "general")] @ weights.T * len(loops)
        )
        blocks.append(correction(f"loop-{name}", counts(loops), expected))
        if name in ("ALA", "GLY"):
            continue
        with open(top8000 / "rotamers" / f"{name}.csv") as lines:
            rotamers = sorted(
                csv.DictReader(lines), key=lambda row: -float(row["frequency%"])
            )
        for row in (row for row in rotamers if float(row["frequency%"]) >= RAREST):
            # Proline's third angle follows from its ring.
            chis = [
                f"chi{n}"
                for n in range(1, 3 if name == "PRO" else 5)
                if f"chi{n}_mean" in row
            ]
            means = " ".join(row[f"{chi}_mean"] for chi in chis)
            spreads = " ".join(f"{float(row[f'{chi}_esd']):.0f}" for chi in chis)
            table.append(
                f"{name}\t{row['rotamer']}\t{row['frequency%']}\t{means}\t{spreads}"
            )
        rows = rows[np.isfinite(rows[:, 2])]
        wells = np.degrees(rows[:, 2]) % 360 // 120
        for well, letter in enumerate("" if name == "PRO" else "ptm"):
            expected = counts(rows) * np.mean(wells == well)
            blocks.append(
                correction(
                    f"chi1-{name}-{letter}", counts(rows[wells == well]), expected
                )
            )

    credit = (
        "# Written by make_priors.py, from the Top8000 data of the Richardson laboratory\n"
        "# (github.com/rlabduke/reference_data, CC BY 4.0). See README.md for the format.\n"
    )
    folder = Path(__file__).parent
    (folder / "priors.txt").write_text(credit + "\n".join(blocks) + "\n")
    (folder / "rotamers.tsv").write_text(credit + "\n".join(table) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
