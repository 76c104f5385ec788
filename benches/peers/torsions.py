"""Checks a table of torsions against gemmi's, for the files that the table names.

With gemmi installed:
    kinscan torsions FOLDER -o table.csv
    python benches/peers/torsions.py table.csv

Which atoms make each torsion is worked out here, from their names. gemmi measures any four
atoms. So residues count as neighbours only if their bond is at most 1.5 times its usual length,
and a torsion is undefined if a bond is over 1.5 Å longer than its atoms' covalent radii.

Two kinds of difference are expected. kinscan also follows a backbone into a side chain or a
ligand, and its radius for carbon is 0.03 Å larger than gemmi's.
"""

import argparse
import csv
import math
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import gemmi
from reading import gemmi_read

TOLERANCE = 0.01
# A side chain's atoms after N, CA and CB.
SIDE_CHAINS = {
    "ARG": "CG CD NE CZ",
    "ASN": "CG OD1",
    "ASP": "CG OD1",
    "CYS": "SG",
    "GLN": "CG CD OE1",
    "GLU": "CG CD OE1",
    "HIS": "CG ND1",
    "ILE": "CG1 CD1",
    "LEU": "CG CD1",
    "LYS": "CG CD CE NZ",
    "MET": "CG SD CE",
    "MSE": "CG SE CE",
    "PHE": "CG CD1",
    "PRO": "CG CD",
    "SER": "OG",
    "THR": "OG1",
    "TRP": "CG CD1",
    "TYR": "CG CD1",
    "VAL": "CG1",
}
# Each torsion starts one atom further along its path; - and + mark the neighbouring residues.
PEPTIDE = ("phi psi omega", "-C N CA C +N +CA")
NUCLEIC = ("alpha beta gamma delta epsilon zeta", "-O3' P O5' C5' C4' C3' O3' +P +O5'")
BACKBONE = ("N", "CA", "C", "P", "O3'")
# The atoms of a cap within the residue itself, which stand in for a missing neighbour's.
CAPS = {"-C": "CY", "+N": "NT N1", "+CA": "CAT"}

Key = tuple[str, str, str, str]
Torsions = dict[str, float | None]


def paths(residue: gemmi.Residue) -> list[tuple[str, str]]:
    """The torsions that a residue may have, and the atoms that they run along."""
    if residue.find_atom("C4'", "*"):
        if residue.name.removeprefix("D") not in ("A", "C", "G", "T", "U"):
            return [NUCLEIC]
        return [
            NUCLEIC,
            ("chi", "O4' C1' " + ("N9 C4" if residue.name[-1] in "AG" else "N1 C2")),
        ]
    side_chain = SIDE_CHAINS.get(residue.name, "")
    if residue.name == "ILE" and residue.find_atom("CD", "*"):
        side_chain = "CG1 CD"
    names = " ".join(f"chi{chi + 1}" for chi in range(len(side_chain.split())))
    return [PEPTIDE, (names, "N CA CB " + side_chain)]


def are_bonded(one: gemmi.Atom, other: gemmi.Atom) -> bool:
    usual = one.element.covalent_r + other.element.covalent_r
    return bool(one.pos.dist(other.pos) <= usual + 1.5)


def measure(
    before: gemmi.Residue | None, own: gemmi.Residue, after: gemmi.Residue | None
) -> Torsions:
    """A residue's torsions in degrees at the first altloc, and None where they are undefined."""

    def find(name: str) -> gemmi.Atom | None:
        residue = {"-": before, "+": after}.get(name[0], own)
        if residue:
            return residue.find_atom(name.lstrip("-+"), "*")
        caps = (own.find_atom(cap, "*") for cap in CAPS.get(name, "").split())
        return next(filter(None, caps), None)

    torsions: Torsions = {}
    for names, path in paths(own):
        for start, name in enumerate(names.split()):
            atoms = [
                atom for part in path.split()[start : start + 4] if (atom := find(part))
            ]
            torsions[name] = None
            if len(atoms) == 4 and all(map(are_bonded, atoms, atoms[1:])):
                torsions[name] = math.degrees(
                    gemmi.calculate_dihedral(*(atom.pos for atom in atoms))
                )
    return torsions


def are_joined(earlier: gemmi.Residue, later: gemmi.Residue) -> bool:
    for last, first, usual in (("C", "N", 1.341), ("O3'", "P", 1.6)):
        if (one := earlier.find_atom(last, "*")) and (
            other := later.find_atom(first, "*")
        ):
            return bool(one.pos.dist(other.pos) <= 1.5 * usual)
    return False


def first_types(chain: gemmi.Chain) -> list[gemmi.Residue]:
    """A chain's residues that have a backbone, without further residue types at one position."""
    residues: list[gemmi.Residue] = []
    for own in chain:
        is_further = (
            residues and residues[-1].seqid == own.seqid and own[0].has_altloc()
        )
        has_backbone = any(own.find_atom(name, "*") for name in BACKBONE)
        if has_backbone and not is_further:
            residues.append(own)
    return residues


def gemmi_torsions(file: str) -> Iterator[tuple[Key, Torsions]]:
    for model in gemmi_read(Path(file)):
        for chain in model:
            residues = first_types(chain)
            for index, own in enumerate(residues):
                key = (
                    str(model.num),
                    str(own.seqid.num),
                    own.seqid.icode.strip(),
                    own.name,
                )
                # The nearest in the list come first. Any other may close a ring.
                others = residues[index + 1 :] + residues[:index]
                before = next((it for it in others[::-1] if are_joined(it, own)), None)
                after = next((it for it in others if are_joined(own, it)), None)
                # A free ligand, such as ADP, has no row.
                if before or after or own.het_flag != "H":
                    yield key, measure(before, own, after)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=argparse.FileType())
    # Rows that share a key are in the same order on both sides. gemmi misreads some chain ids.
    rows: dict[str, dict[Key, list[dict[str, str]]]] = defaultdict(
        lambda: defaultdict(list)
    )
    for row in csv.DictReader(parser.parse_args().table):
        key = (
            row["model"],
            row["residue_number"],
            row["insertion_code"],
            row["residue_name"],
        )
        rows[row["file"]][key].append(row)
    compared, blank, largest, faults = 0, 0, 0.0, 0
    for file, own_rows in rows.items():
        for key, torsions in gemmi_torsions(file):
            row = own_rows[key].pop(0) if own_rows[key] else {}
            for name, theirs in torsions.items():
                ours = float(row[name]) if row.get(name) else None
                if ours is None and theirs is None:
                    blank += bool(row)
                    continue
                if ours is not None and theirs is not None:
                    apart = abs(math.remainder(ours - theirs, 360))
                    if apart <= TOLERANCE:
                        compared, largest = compared + 1, max(largest, apart)
                        continue
                faults += 1
                print(
                    f"{file} {row.get('chain')} {key} {name}: kinscan {ours}, gemmi {theirs}"
                )
        for key in (key for key, left in own_rows.items() if left):
            faults += 1
            print(f"{file} {key}: gemmi has no such residue")
    print(
        f"{len(rows)} files: {compared} torsions agree to {largest:.4f}°, {blank} are blank in both"
    )
    print(f"{faults} differ")
    sys.exit(faults > 0)


if __name__ == "__main__":
    main()
