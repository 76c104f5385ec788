"""Closing loops, and changing atoms: filling gaps, mutating residues and listing rotamers."""

import os
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._arrays import Doubles, Indices, cached, check_type, packed
from ._pickling import Versioned
from ._protein import Protein, StrainWarning
from ._solve import _count

Rows = ArrayLike | slice | None


def _placed(protein: Protein, atoms: Indices, moved: Doubles) -> Doubles:
    whole = np.tile(protein.positions, (*moved.shape[:-2], 1, 1))
    whole[..., atoms, :] = moved
    return whole


def _alone(protein: Protein, atoms: Indices) -> Protein:
    return protein._derive(_native.select_atoms(protein._native, atoms.tolist()))


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Conformations(Versioned):
    """What `close_loop` found, with a row of each array for each conformation, the best first.

    Attributes:
        protein: The protein that was given.
        residues: The loop.
        names: The torsions that change, such as "A:20:phi": phi and psi, then omegas, then chis.
        torsions: Their values `(count, len(names))`.
        closure_errors: The RMS distance, in ångströms, by which the loop misses the next residue.
        closed: Whether that is within the tolerance.
        clashes: The pairs of heavy atoms that are too near.
        scores: What they are ranked by. Lower is better.
    """

    protein: Protein
    residues: str
    names: list[str]
    torsions: Doubles
    closure_errors: Doubles
    closed: NDArray[np.bool_]
    clashes: Indices
    scores: Doubles

    @cached
    def _loop(self) -> _native.Loop:
        return _native.Loop(self.protein._native, self.residues)

    @property
    def atoms(self) -> Indices:
        """The atoms that move, as indices into the protein's."""
        return self._loop.atoms()

    def positions(self, rows: Rows = None, *, loop_only: bool = False) -> Doubles:
        """The whole protein's positions `(..., atoms, 3)` for `rows`; by default the closed ones.

        `rows` is anything that indexes the arrays: a number, a slice, indices or a mask. With
        `loop_only` they are the positions of `atoms` alone.
        """
        chosen: Any = self.closed if rows is None else rows
        given, loop = self.torsions[chosen], self._loop
        stack, atoms, own = given.shape[:-1], loop.atoms(), loop.torsions(self.protein._native)
        # A pickle of version 1 names only phi and psi, which come first.
        torsions = np.tile([value for _, value in own], (*stack, 1))
        torsions[..., : len(self.names)] = given
        moved = loop.positions(packed(torsions, np.float64)).reshape(*stack, len(atoms), 3)
        return moved if loop_only else _placed(self.protein, atoms, moved)

    def write(
        self, path: str | os.PathLike[str], rows: Rows = None, *, loop_only: bool = False
    ) -> None:
        """Writes those `positions`, in any format that `Protein.write` has."""
        protein = _alone(self.protein, self.atoms) if loop_only else self.protein
        protein.write(path, self.positions(rows, loop_only=loop_only))

    def __repr__(self) -> str:
        return (
            f"<Conformations of {self.residues}: {self.closed.sum()} of {len(self.closed)} closed>"
        )

    def _state(self) -> dict[str, Any]:
        return {own.name: getattr(self, own.name) for own in fields(self)}

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore({"scores": np.full(len(state["closed"]), np.nan), **state})


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Rebuilt(Versioned):
    """A protein whose atoms `fill` or `mutate` has changed. The atoms that stay have not moved.

    Attributes:
        protein: The new protein, in its best conformation. Its new atoms have an occupancy of 0.
        map: For each atom of the old protein, its index in the new one, or -1 if it was taken out.
        new_atoms: The indices of the atoms that were built.
        new_positions: Their positions `(conformations, len(new_atoms), 3)`, the best first.
        scores: For each conformation, the sum of its loops' scores. Lower is better.
        clashes: For each, the pairs of heavy atoms within 2.5 Å of which one or both are new.
    """

    protein: Protein
    map: Indices
    new_atoms: Indices
    new_positions: Doubles
    scores: Doubles
    clashes: Indices

    def positions(self, rows: Rows = None, *, loop_only: bool = False) -> Doubles:
        """The whole protein's positions `(..., atoms, 3)` for `rows`; by default all of them.

        With `loop_only` they are the positions of `new_atoms` alone.
        """
        chosen: Any = slice(None) if rows is None else rows
        moved: Doubles = self.new_positions[chosen]
        return moved if loop_only else _placed(self.protein, self.new_atoms, moved)

    def write(
        self, path: str | os.PathLike[str], rows: Rows = None, *, loop_only: bool = False
    ) -> None:
        """Writes those `positions`, in any format that `Protein.write` has."""
        protein = _alone(self.protein, self.new_atoms) if loop_only else self.protein
        protein.write(path, self.positions(rows, loop_only=loop_only))

    def __repr__(self) -> str:
        return (
            f"<Rebuilt with {len(self.new_atoms)} new atoms, in {len(self.scores)} conformations>"
        )

    def _state(self) -> dict[str, Any]:
        return vars(self)


def _rebuilt(found: dict[str, Any]) -> Rebuilt:
    for warning in found.pop("warnings"):
        warnings.warn(warning, stacklevel=3)
    shape = len(found["scores"]), len(found["new_atoms"]), 3
    found["new_positions"] = found["new_positions"].reshape(shape)
    found["protein"] = Protein._wrap(found["protein"])
    return Rebuilt(**found)


def close_loop(
    protein: Protein,
    residues: str,
    count: int,
    *,
    seed: int = 0,
    effort: float = 1.0,
    tolerance: float | None = None,
    max_attempts: int | None = None,
    clash_distance: float | None = None,
    device: str = "cpu",
) -> Conformations:
    """Searches for `count` conformations of a loop that could be real, and gives the best first.

    Phi and psi stay allowed, side chains take rotamers, and disulfides stay closed. It warns if it
    finds too few that are free of clashes, and if it takes the first of the backbone's altlocs.
    Each other link of the loop's side chains, which is not kept, gives a `StrainWarning`.

    Args:
        protein: Its first model is used.
        residues: The loop, such as "A:20-31". It needs a bonded residue on either side. In a
            head-to-tail ring it may be all of it, or run across the junction, as "A:12-3" does.
        count: The number of conformations. Only a hopeless loop gets fewer.
        seed: Decides the random choices.
        effort: Multiplies the number of attempts. With 0 each conformation is drawn by itself, and
            they are not ranked.
        tolerance: The largest error that counts as closed.
        max_attempts: With no effort, the most attempts at one conformation.
        clash_distance: Heavy atoms nearer than this clash.
        device: "cpu", "cuda", "cuda:N" or "auto".
    """
    check_type("protein", protein, Protein)
    loop = _native.Loop(protein._native, residues)
    for first, second in loop.broken_bonds(protein._native):
        warnings.warn(f"the bond from {first} to {second} is not kept", StrainWarning, stacklevel=2)
    if loop.has_backbone_altlocs():
        message = "the loop's backbone has altlocs: the first is used, and the others are put on it"
        warnings.warn(message, stacklevel=2)
    arguments = {
        "seed": _count("seed", seed),
        "effort": effort,
        "tolerance": tolerance,
        "max_attempts": None if max_attempts is None else _count("max_attempts", max_attempts),
        "clash_distance": clash_distance,
        "device": device,
    }
    found = loop.close(_count("count", count), arguments)
    names = [name for name, _ in loop.torsions(protein._native)]
    found["torsions"] = found["torsions"].reshape(-1, len(names))
    if (sound := (found["closed"] & (found["clashes"] == 0)).sum()) < count:
        message = f"only {sound} of the {count} conformations are closed and have no clash"
        warnings.warn(message, stacklevel=2)
    return Conformations(protein=protein, residues=residues, names=names, **found)


def fill(
    protein: Protein,
    residues: str | Iterable[str] = (),
    *,
    sequence: str | None = None,
    tails: bool = False,
    termini: bool = False,
    count: int = 1,
    seed: int = 0,
    effort: float = 1.0,
    device: str = "cpu",
) -> Rebuilt:
    """Builds the heavy atoms that amino acids lack, and the residues that are missing between them.

    It warns of what it leaves undone, and of clashes.

    Args:
        protein: It must have one model.
        residues: Where to build, as in "A:20-31" or "B"; everywhere by default.
        sequence: FASTA text or one-letter codes, which outrank the file's sequence: of whole chains,
            or of the one range of `residues`.
        tails: Whether to build the residues that are missing before and after each chain.
        termini: Whether a chain that stops short of its sequence's end gets an OXT too, as a force
            field needs.
        count: How many conformations to make of the gaps.
        seed: As for `close_loop`, like `effort` and `device`.
    """
    check_type("protein", protein, Protein)
    ranges = [residues] if isinstance(residues, str) else list(residues)
    arguments: dict[str, Any] = {"seed": _count("seed", seed), "effort": effort, "device": device}
    arguments |= dict.fromkeys(["tolerance", "max_attempts", "clash_distance"])
    request = ranges, sequence, [tails, termini], _count("count", count)
    return _rebuilt(_native.fill(protein._native, request, arguments))


def mutate(protein: Protein, mutations: Mapping[str, str]) -> Rebuilt:
    """Puts other amino acids on the same backbone, each in the rotamer that clashes least.

    It warns of bonds that are lost, and of clashes.

    Args:
        protein: Every model is changed.
        mutations: Such as `{"A:30": "TRP"}`. A value is a name or a one-letter code, and may name
            one of the `rotamers` too: "TRP/m100".
    """
    check_type("protein", protein, Protein)
    if not isinstance(mutations, Mapping):
        raise TypeError('mutations must be a mapping, such as {"A:30": "TRP"}')
    listed = [f"{residue}={name}" for residue, name in mutations.items()]
    return _rebuilt(_native.mutate(protein._native, listed))


def rotamers(protein: Protein, residue: str) -> dict[str, NDArray[Any]]:
    """A table of the rotamers that a residue's side chain could take, the fewest clashes first.

    Its columns are name; share, from 0 to 1; chi1 to chi4, which are NaN where there is none;
    clashes; and score. Glycine, alanine, proline and modified residues have no rows.
    """
    check_type("protein", protein, Protein)
    rows = _native.rotamers(protein._native, residue)
    chis = np.array([[*row[2], *[np.nan] * 4][:4] for row in rows]).reshape(-1, 4)
    return {
        "name": np.array([row[0] for row in rows], np.str_),
        "share": np.array([row[1] for row in rows], np.float64),
        **{f"chi{number}": column for number, column in enumerate(chis.T, 1)},
        "clashes": np.array([row[3] for row in rows], np.int64),
        "score": np.array([row[4] for row in rows], np.float64),
    }
