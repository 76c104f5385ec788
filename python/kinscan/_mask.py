"""Move masks: which of a protein's internal coordinates are free to change."""

from typing import Any

from ._arrays import check_type
from ._pickling import Versioned


class MoveMask(Versioned):
    """Rules that free and fix internal coordinates. At first nothing is free; a later rule wins.

    A rule names one torsion, such as "A:30:psi" or "B:902:C1-C2-C3-C4", or a kind of number:

    - a torsion's name: "phi", "psi", "omega", "chi1" to "chi4", "alpha" to "zeta", or "chi";
    - "backbone", "side_chains", or "torsions": all with IUPAC names;
    - "rotatable" or "amides": those bonds of ligands, glycans and modified residues;
    - "hydrogens": the rotors of hydroxyl, thiol, methyl and amino groups;
    - "rings": the torsions about a ring's bond, in proline and in a ligand alike;
    - "end_carbonyls": the torsion of the oxygens of a residue that has no psi;
    - "lengths" or "angles";
    - "placement" for the roots, and "jumps" for the other rigid transforms;
    - "everything".
    """

    def __init__(self) -> None:
        self._rules: list[tuple[str, str | None, bool]] = []

    def free(self, what: str, residues: str | None = None) -> "MoveMask":
        """A mask that also frees `what`, everywhere or in residues such as "A:10-20" or "A"."""
        return self._with(what, residues, True)

    def fix(self, what: str, residues: str | None = None) -> "MoveMask":
        """A mask that also fixes `what`, everywhere or in `residues`."""
        return self._with(what, residues, False)

    def _with(self, what: str, residues: str | None, free: bool) -> "MoveMask":
        check_type("what", what, str)
        if residues is not None:
            check_type("residues", residues, str)
        mask = MoveMask()
        mask._rules = [*self._rules, (what, residues, free)]
        return mask

    def __repr__(self) -> str:
        text = "MoveMask()"
        for what, residues, free in self._rules:
            where = "" if residues is None else f", {residues!r}"
            text += f".{'free' if free else 'fix'}({what!r}{where})"
        return text

    def _state(self) -> dict[str, Any]:
        return {"rules": self._rules}

    def _restore(self, state: dict[str, Any]) -> None:
        self._rules = state["rules"]
