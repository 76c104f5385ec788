"""Checks loops, filled proteins and side chains with other people's code: biotite and OpenMM.

    python benches/peers/check_loops.py loops LOOPS OUT TOP8000
    python benches/peers/check_loops.py fill KINSCAN TOP8000 STRUCTURE...
    python benches/peers/check_loops.py sides LOOPS

`loops` reads what `cargo bench --bench loops -- LOOPS out=OUT` wrote, and judges every conformation:
its RMSD, clashes, hands, torsions by the Top8000 contours themselves, and backbone geometry by Engh and
Huber (1991). `fill` runs the binary KINSCAN, and has OpenMM add hydrogens and make a system. `sides` takes
each buried side chain out of ten entries in turn, and has the Python package put it back.
"""

import csv
import gzip
import subprocess
import sys
import tempfile
import warnings
from itertools import pairwise
from pathlib import Path
from typing import Any

import biotite.structure as struc
import numpy as np
from biotite.structure.io import pdb, pdbx
from numpy.typing import NDArray
from scipy.spatial import cKDTree

Array = NDArray[Any]

BACKBONE = ["N", "CA", "C", "O"]
# Atoms, of the next residue if marked +, with their mean and deviation: in general, and where the
# residue named is a glycine or a proline. Lengths are in angstroms and angles in degrees.
GEOMETRY = {
    "N CA": (0, (1.458, 0.019), (1.451, 0.016), (1.466, 0.015)),
    "CA C": (0, (1.525, 0.021), (1.516, 0.018), None),
    "C O": (0, (1.231, 0.020), None, None),
    "CA CB": (0, (1.530, 0.020), None, None),
    "C +N": (1, (1.329, 0.014), None, (1.341, 0.016)),
    "N CA C": (0, (111.2, 2.8), (112.5, 2.9), (111.8, 2.5)),
    "N CA CB": (0, (110.5, 1.7), None, (103.0, 1.1)),
    "C CA CB": (0, (110.1, 1.9), None, None),
    "CA C O": (0, (120.8, 1.7), (120.8, 2.1), None),
    "CA C +N": (1, (116.2, 2.0), None, (116.9, 1.5)),
    "O C +N": (1, (123.0, 1.6), None, (122.0, 1.4)),
    "C +N +CA": (1, (121.7, 1.8), (120.6, 1.7), (122.6, 5.0)),
}
OUTLIERS = {"general-noGPIVpreP": 0.0005, "cispro": 0.002}


def read(path: Path) -> struc.AtomArray:
    with gzip.open(path, "rt") if path.suffix == ".gz" else open(path) as text:
        if ".cif" in path.suffixes:
            atoms = pdbx.get_structure(
                pdbx.CIFFile.read(text), 1, extra_fields=["occupancy"]
            )
        else:
            atoms = pdb.PDBFile.read(text).get_structure(1, extra_fields=["occupancy"])
    return atoms[~struc.filter_solvent(atoms) & (atoms.element != "H")]


def clashes(atoms: struc.AtomArray, new: Array, models: Array) -> Array:
    """For each model of the `new` atoms, the pairs within 2.5 Å that are over three bonds apart."""
    bonds, near = struc.connect_via_residue_names(atoms), set()
    for atom in new:
        reached = {atom}
        for _ in range(3):
            reached |= {other for one in reached for other in bonds.get_bonds(one)[0]}
        near |= {(atom, other) for other in reached}
    fixed = np.setdiff1d(np.arange(len(atoms)), new)
    tree, counts = cKDTree(atoms.coord[fixed]), []
    for own in map(cKDTree, models):
        pairs = [(new[a], new[b]) for a, b in own.query_pairs(2.5)]
        found = own.sparse_distance_matrix(tree, 2.5, output_type="ndarray")
        pairs += [(new[a], fixed[b]) for a, b, _ in found]
        counts.append(sum(pair not in near for pair in pairs))
    return np.array(counts)


def judge(
    atoms: struc.AtomArray, new: Array, models: Array, grids: dict[str, Array]
) -> dict[str, float]:
    """The worst deviation, and the counts of wrong hands and of outliers, wherever an atom is new."""
    starts = struc.get_residue_starts(atoms, add_exclusive_stop=True)
    ranks = dict(zip(new, range(len(new)), strict=True))
    names = atoms.res_name[starts[:-1]]

    def points(residue: int, words: str) -> list[Array]:
        """Each atom in each model, if all are there, in one chain, and one is new."""
        found = []
        for word in words.split():
            own = residue + {"+": 1, "-": -1}.get(word[0], 0)
            span = range(starts[own], starts[own + 1]) if 0 <= own < len(names) else []
            found += [at for at in span if atoms.atom_name[at] == word.lstrip("+-")]
        if len(found) < len(words.split()) or len(set(atoms.chain_id[found])) > 1:
            return []
        still = np.ones((len(models), 1))
        each = [
            models[:, ranks[at]] if at in ranks else still * atoms.coord[at]
            for at in found
        ]
        return each if ranks.keys() & found else []

    worst, hands, outliers, cis, twist = 0.0, 0, 0, 0, 0.0
    own = struc.get_residue_positions(atoms, new)
    for residue in sorted({*own, *(own - 1), *(own + 1)} & {*range(len(names))}):
        for words, (whose, general, glycine, proline) in GEOMETRY.items():
            if found := points(residue, words):
                mean, deviation = {"GLY": glycine, "PRO": proline}.get(
                    names[residue + whose]
                ) or general
                values = (
                    struc.distance(*found)
                    if len(found) == 2
                    else np.degrees(struc.angle(*found))
                )
                worst = max(worst, np.abs(values - mean).max() / deviation)
        side = {"ILE": "CB CA CG1 CG2", "THR": "CB CA OG1 CG2"}.get(names[residue])
        for words in filter(None, ["CA N C CB", side]):
            if found := points(residue, words):
                one, two, three = (point - found[0] for point in found[1:])
                hands += ((np.cross(one, two) * three).sum(axis=1) < 1.5).sum()
        is_cis = np.zeros(len(models), bool)
        if found := points(residue, "-CA -C N CA"):
            omega = np.abs(np.degrees(struc.dihedral(*found)))
            is_cis, twist = omega < 90, max(twist, np.minimum(omega, 180 - omega).max())
            cis += is_cis.sum() * (names[residue] != "PRO")
        if found := points(residue, "-C N CA C +N"):
            phi, psi = (
                np.degrees(struc.dihedral(*found[at : at + 4])) for at in (0, 1)
            )
            cell = tuple(((angle + 180) // 2).astype(int) % 180 for angle in (phi, psi))
            kind = (
                "ileval-nopreP"
                if names[residue] in ("ILE", "VAL")
                else "general-noGPIVpreP"
            )
            kind = "prepro-noGP" if names[residue + 1] == "PRO" else kind
            kind = {"GLY": "gly-sym", "PRO": "transpro"}.get(names[residue], kind)
            is_out = {
                name: grids[name][cell] < OUTLIERS.get(name, 0.001)
                for name in (kind, "cispro")
            }
            outliers += np.where(
                is_cis & (kind == "transpro"), is_out["cispro"], is_out[kind]
            ).sum()
    return {
        "sigma": worst,
        "twist": twist,
        "hands": hands,
        "outliers": outliers,
        "cis": cis,
    }


def contours(top8000: Path) -> dict[str, Array]:
    grids = {}
    for path in (top8000 / "rama").glob("rama8000-*.data.gz"):
        phi, psi, value = np.loadtxt(path).T
        grid = grids[path.name[9:-8]] = np.zeros((180, 180))
        grid[((phi + 179) / 2).astype(int), ((psi + 179) / 2).astype(int)] = value
    return grids


def rows_of(folder: Path) -> list[dict[str, str]]:
    with open(folder / "loops.tsv") as lines:
        return list(csv.DictReader(lines, delimiter="\t"))


def loops(folder: Path, out: Path, top8000: Path) -> None:
    grids, table = contours(top8000), []
    for row in (row for row in rows_of(folder) if (out / f"{row['id']}.npy").exists()):
        crystal, filled = (
            read(folder / f"{row['id']}.pdb.gz"),
            read(out / f"{row['id']}.pdb"),
        )
        numbers = range(int(row["first"]), int(row["last"]) + 1)
        known, new = (
            np.flatnonzero(
                (own.chain_id == row["chain"]) & np.isin(own.res_id, numbers)
            )
            for own in (crystal, filled)
        )
        assert (
            np.delete(crystal.coord, known, 0) == np.delete(filled.coord, new, 0)
        ).all()
        models = np.load(out / f"{row['id']}.npy").astype(np.float64)
        main = models[:, np.isin(filled.atom_name[new], BACKBONE)]
        misses = (
            main - crystal.coord[known[np.isin(crystal.atom_name[known], BACKBONE)]]
        )
        rmsd = np.sqrt((misses**2).sum(axis=2).mean(axis=1))
        own = {"best": rmsd.min(), "first": rmsd[0], "count": len(models)}
        own |= {"clashing": (clashes(filled, new, models) > 0).sum()}
        table.append(own | judge(filled, new, models, grids))
        print(row["id"], *(f"{name} {value:.4g}" for name, value in table[-1].items()))
    for name in table[0]:
        values = np.array([own[name] for own in table])
        print(
            f"{name}: mean {values.mean():.2f}, median {np.median(values):.2f}, most {values.max():.2f}"
        )
    print(
        sum(own["clashing"] == 0 for own in table),
        "of",
        len(table),
        "loops have no clash at all",
    )


def fill(kinscan: str, top8000: Path, paths: list[Path]) -> None:
    from openmm import app

    for path in paths:
        with tempfile.TemporaryDirectory() as folder:
            out = Path(folder) / "filled.pdb"
            subprocess.run(
                [kinscan, "fill", path, "--altloc=first", "--termini", "-o", out],
                check=True,
            )
            filled, file = read(out), app.PDBFile(str(out))
        old = {tuple(point) for point in read(path).coord}
        new = np.flatnonzero([tuple(point) not in old for point in filled.coord])
        main = new[np.isin(filled.atom_name[new], [*BACKBONE, "CB"])]
        counts = [
            clashes(filled, own, filled.coord[None, own])[0] for own in (main, new)
        ]
        chains = list(struc.chain_iter(filled[struc.filter_amino_acids(filled)]))
        breaks = sum(len(struc.check_backbone_continuity(chain)) for chain in chains)
        print(
            f"{path.name}: {len(new)} new atoms, {breaks} breaks left, clashes (backbone, all) {counts}"
        )
        print(judge(filled, new, filled.coord[None, new], contours(top8000)))
        model = app.Modeller(file.topology, file.positions)
        standard = set(struc.info.amino_acid_names())
        model.delete(
            [own for own in model.topology.residues() if own.name not in standard]
        )
        field = app.ForceField("amber14-all.xml")
        model.addHydrogens(field)
        print(
            "OpenMM's system has",
            field.createSystem(model.topology).getNumParticles(),
            "atoms",
        )


def sides(folder: Path) -> None:
    import kinscan

    right: list[bool] = []
    for row in rows_of(folder)[::4][:10]:
        atoms = read(folder / f"{row['id']}.pdb.gz")
        areas = np.nan_to_num(struc.sasa(atoms, point_number=100))
        lines = (
            gzip.decompress((folder / f"{row['id']}.pdb.gz").read_bytes())
            .decode()
            .splitlines()
        )
        starts, before = (
            struc.get_residue_starts(atoms, add_exclusive_stop=True),
            len(right),
        )
        for start, stop in pairwise(starts):
            own = atoms[start:stop]
            is_side = ~np.isin(own.atom_name, [*BACKBONE, "OXT"])
            # Buried: under 20 square angstroms of the side chain are exposed.
            if (
                not struc.filter_canonical_amino_acids(own).all()
                or areas[start:stop][is_side].sum() > 20
            ):
                continue
            if np.isnan(chi := struc.dihedral_side_chain(own)[0, 0]):
                continue
            label, gone = (
                f"{own.chain_id[0]}{own.res_id[0]:4}",
                set(own.atom_name[is_side]),
            )
            kept = [
                it
                for it in lines
                if it[21:26] != label or it[12:16].strip() not in gone
            ]
            with tempfile.NamedTemporaryFile("w", suffix=".pdb") as file:
                print(*kept, sep="\n", file=file, flush=True)
                name = f"{own.chain_id[0]}:{own.res_id[0]}{own.ins_code[0]}"
                filled = kinscan.fill(kinscan.Protein.read(file.name), name)
            names = filled.protein.atoms()["name"][filled.new_atoms]
            for atom, position in zip(names, filled.new_positions[0], strict=True):
                own.coord[own.atom_name == atom] = position
            assert gone <= set(names)
            right.append(
                np.cos(struc.dihedral_side_chain(own)[0, 0] - chi)
                > np.cos(np.radians(40))
            )
        print(row["id"], sum(right[before:]), "of", len(right) - before)
    print(
        f"chi1 is within 40° for {np.mean(right):.1%} of {len(right)} buried residues"
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    match sys.argv[1:]:
        case ["loops", *folders]:
            loops(*map(Path, folders))
        case ["fill", binary, reference, *files]:
            fill(binary, Path(reference), list(map(Path, files)))
        case ["sides", entries]:
            sides(Path(entries))
        case _:
            sys.exit(__doc__)
