"""Compares the bonds that kinscan finds from coordinates with the wwPDB component dictionary's.

Each metal-free component is written with its atom names, elements and coordinates, and no bonds.
It counts as right if kinscan finds exactly the dictionary's bonds. The exit status is 1 if fewer
than 99.9% are right at the ideal coordinates.

With kinscan and biotite installed: python benches/peers/components.py [--list]
"""

import argparse
import sys
import tempfile
import warnings
from collections import defaultdict
from pathlib import Path

import biotite.structure.info
import kinscan
import numpy as np
from numpy.typing import NDArray

NON_METALS = "H D HE B C N O F NE SI P S CL AR AS SE BR KR TE I XE"
COLUMNS = (
    "type_symbol label_atom_id label_comp_id Cartn_x Cartn_y Cartn_z pdbx_PDB_model_num"
)
COORDINATES = {"ideal": "pdbx_model_Cartn_{}_ideal", "model": "model_Cartn_{}"}
GOAL = 0.999

# The names of each component's bonded atoms.
Bonds = dict[str, set[frozenset[str]]]


def column(category: str, name: str) -> NDArray[np.str_]:
    return biotite.structure.info.get_ccd()[category][name].as_array(str)


def declared_bonds() -> Bonds:
    bonds: Bonds = defaultdict(set)
    names = ("comp_id", "atom_id_1", "atom_id_2")
    for component, *ends in zip(
        *(column("chem_comp_bond", it).tolist() for it in names)
    ):
        bonds[component].add(frozenset(ends))
    return bonds


def found_bonds(rows: list[tuple[str, str, str, list[float]]]) -> Bonds:
    """Reads each component as a model of its own."""
    models: dict[str, int] = {}
    lines = [
        "data_components",
        "loop_",
        *(f"_atom_site.{it}" for it in COLUMNS.split()),
    ]
    for element, name, component, (x, y, z) in rows:
        model = models.setdefault(component, len(models) + 1)
        quote = "'" if '"' in name else '"'
        lines.append(
            f"{element} {quote}{name}{quote} {component} {x:.3f} {y:.3f} {z:.3f} {model}"
        )
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        path = Path(scratch) / "components.cif"
        path.write_text("\n".join(lines) + "\n")
        table = kinscan.Protein.read(path).bonds()
    bonds: Bonds = {component: set() for component in models}
    for first, second in zip(table["first"].tolist(), table["second"].tolist()):
        bonds[rows[first][2]].add(frozenset((rows[first][1], rows[second][1])))
    return bonds


def compare(source: str, hydrogens: bool, declared: Bonds, listing: bool) -> float:
    """Prints and returns the share of the components that are right."""
    atoms = biotite.structure.info.get_ccd()["chem_comp_atom"]
    elements, names, components = (
        column("chem_comp_atom", it) for it in ("type_symbol", "atom_id", "comp_id")
    )
    axes = [
        atoms[COORDINATES[source].format(it)].as_array(float, np.nan) for it in "xyz"
    ]
    positions = np.stack(axes, axis=1)
    chosen = hydrogens | ~np.isin(elements, ["H", "D"])
    unfit = ~np.isin(elements, NON_METALS.split()) | (
        chosen & np.isnan(positions).any(axis=1)
    )
    chosen &= ~np.isin(components, np.unique(components[unfit]))
    rows = list(
        zip(*(it[chosen].tolist() for it in (elements, names, components, positions)))
    )
    present = {(component, name) for _, name, component, _ in rows}
    found, wrong = found_bonds(rows), 0
    for component, own in found.items():
        wanted = {
            it
            for it in declared[component]
            if all((component, end) in present for end in it)
        }
        wrong += own != wanted
        if listing and own != wanted:
            missed, extra = (
                sorted("-".join(sorted(it)) for it in bonds)
                for bonds in (wanted - own, own - wanted)
            )
            print(f"  {component}: missed {missed}, extra {extra}")
    share = 1 - wrong / len(found)
    which = "all atoms" if hydrogens else "heavy atoms"
    print(
        f"{source}, {which}: {len(found) - wrong} of {len(found)} right ({share:.3%})"
    )
    return share


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--list", action="store_true", help="print each wrong component"
    )
    listing, declared = parser.parse_args().list, declared_bonds()
    shares = [
        compare("ideal", hydrogens, declared, listing) for hydrogens in (True, False)
    ]
    compare("model", False, declared, listing)
    sys.exit(min(shares) < GOAL)


if __name__ == "__main__":
    main()
