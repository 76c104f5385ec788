"""Relaxes a peptide in torsion space under Amber's ff14SB in implicit water, as OpenMM computes it.

    pip install openmm
    python openmm_relax.py AEAAAKEAAAKA relaxed.pdb

Bond lengths and angles stay as they were built, so only the torsions give way.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import openmm
from numpy.typing import NDArray
from openmm import app, unit

import kinscan

KCAL = unit.kilocalorie_per_mole


def relax(sequence: str) -> kinscan.Minimum:
    force_field = app.ForceField("amber14-all.xml", "implicit/gbn2.xml")
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder) / "peptide.pdb")
        kinscan.Protein.build(sequence, phi=np.radians(-60), psi=np.radians(-45)).write(path)
        heavy = app.PDBFile(path)
        modeller = app.Modeller(heavy.topology, heavy.positions)
        modeller.addHydrogens(force_field)
        app.PDBFile.writeFile(modeller.topology, modeller.positions, path)
        # kinscan keeps the file's order, so its atoms are OpenMM's.
        peptide = kinscan.Protein.read(path)
    context = openmm.Context(
        force_field.createSystem(modeller.topology), openmm.VerletIntegrator(1)
    )

    def energy(positions: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        context.setPositions(positions * unit.angstrom)
        state = context.getState(getEnergy=True, getForces=True)
        forces = state.getForces(asNumpy=True).value_in_unit(KCAL / unit.angstrom)
        return state.getPotentialEnergy().value_in_unit(KCAL), -forces

    # The force field holds rings closed by itself.
    mask = kinscan.MoveMask().free("torsions").free("placement")
    return kinscan.minimise(peptide, energy, mask=mask, tolerance=0.05, closure_weight=0)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sequence")
    parser.add_argument("output")
    arguments = parser.parse_args()
    found = relax(arguments.sequence)
    found.protein.write(arguments.output)
    print(f"{found.energy_before:.1f} to {found.energy_after:.1f} kcal/mol: {found.outcome}")
