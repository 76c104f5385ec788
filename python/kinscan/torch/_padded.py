"""The atom14 and atom37 layouts of AlphaFold and the models that follow it."""

import math
from collections.abc import Callable, Iterable, Sequence
from hashlib import blake2b
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from .. import _native
from .._arrays import cached, check_type
from .._pickling import in_loader_worker
from .._protein import Protein
from ._base import Layout
from ._derivatives import register_table
from ._gather import rearrange, scatter, sources
from ._keys import KEY_TAGS, Bytes, Key, Subject, as_tensor, find
from ._tensors import are_ordinary, current_queue, is_plain

# The lists of indices that a padding gives: each place's atom, each atom's place, each residue's kind.
ATOMS, PLACES, KINDS = range(3)


class Padding(Subject):
    """Where each atom of some proteins goes. Making one takes no time for each atom.

    Args:
        members: Each protein's places.
        width: The places of a residue.
        axes: The axes before the residues'. The members' residues, padded alike, fill them all.
    """

    KIND = 2

    def __init__(self, members: list[_native.Places], width: int, axes: tuple[int, ...]) -> None:
        self.members, self.width, self.axes = members, width, axes
        self.native = _native.Padding(members, width)

    @property
    def shape(self) -> tuple[int, ...]:
        residues = len(self.members) * self.native.residues // max(math.prod(self.axes), 1)
        return (*self.axes, residues, self.width)

    @cached
    def gather(self) -> _native.Gather:
        return self.native.gather()

    def indices(self, which: int, device: torch.device) -> Tensor:
        """A new tensor of `ATOMS`, `PLACES` or `KINDS`. One past the last stands for none."""
        return sources(
            self.native.kinds() if which == KINDS else self.gather, which == PLACES, device
        )

    def digest(self) -> bytes:
        return blake2b(
            self.native.digests() + repr((self.width, self.axes)).encode(), digest_size=16
        ).digest()

    def pieces(self) -> list[NDArray[Any]]:
        """The width and axes; each member's place among those that differ; and those members."""
        distinct = {own.digest: own for own in self.members}
        numbers = {digest: number for number, digest in enumerate(distinct)}
        contents = [own.contents() for own in distinct.values()]
        lists = (
            [self.width, *self.axes],
            [numbers[own.digest] for own in self.members],
            [size for count, _, kinds in contents for size in (count, len(kinds))],
            np.concatenate([np.empty(0, "<i4"), *(own for _, *both in contents for own in both)]),
        )
        return [np.asarray(own, "<i4") for own in lists]

    @classmethod
    def from_pieces(cls, pieces: Sequence[Bytes]) -> "Padding":
        head, numbers, sizes, entries = (piece.view("<i4") for piece in pieces)
        (width, *axes), distinct = head.tolist(), []
        for count, residues in sizes.reshape(-1, 2).tolist():
            atoms, kinds = entries[: residues * width], entries[residues * width :][:residues]
            distinct.append(_native.Places(atoms, kinds, count))
            entries = entries[residues * (width + 1) :]
        return cls([distinct[number] for number in numbers], width, tuple(axes))


def layout_indices(like: Tensor, layout: Tensor, which: int, count: int) -> Tensor:
    """`Padding.indices`, of which there are `count`, on the device of `like`."""
    if which not in (ATOMS, PLACES, KINDS):
        raise ValueError(f"a layout has no list {which}")
    return find(layout, Padding).indices(which, like.device).view(count)


indices_operator = register_table(
    "layout_indices",
    "Tensor like, Tensor layout, SymInt which, SymInt count",
    layout_indices,
    lambda like, layout, which, count: like.new_empty(count, dtype=torch.int64),
    KEY_TAGS,
)


class PaddedLayout(Layout):
    """Converts positions to and from a row of 14 or 37 places for each amino acid.

    Both ways are differentiable. Move it with `.to(device)`. A protein keeps its own places, on the
    host and on each card, so a layout for a new batch of known proteins takes microseconds.

    Args:
        proteins: One protein, for a layout `(residues, width)`. Or several, for a layout
            `(proteins, most residues, width)` of positions that follow one another as in a `Batch`.
        width: 14 or 37.
    """

    _own: Key[Padding]
    # For each protein, its `residues` as 32-bit numbers. Pickles hold it under this name, among the
    # module's attributes; those of version 1 lack it.
    _rows: list[bytes] | None = None

    def __init__(self, proteins: Protein | Iterable[Protein], width: int = 14) -> None:
        if width not in (14, 37):
            raise ValueError(f"width must be 14 or 37, not {width!r}")
        members = [proteins] if isinstance(proteins, Protein) else list(proteins)
        if set(map(type, members)) != {Protein}:
            for member in members:
                check_type("each protein", member, Protein)
        own = [one._atom14 for one in members] if width == 14 else [one._atom37 for one in members]
        self._hold(Padding(own, int(width), () if isinstance(proteins, Protein) else (len(own),)))
        self._rows = [one._padded_rows for one in members]

    def _hold(self, padding: Padding, device: torch.device | None = None) -> None:
        Layout.__init__(self, device)
        self._own = Key(padding, padding.native.atom_count, *padding.shape)

    @property
    def mask(self) -> Tensor:
        """Whether each place has an atom. It takes an atom's first altloc."""
        count, *shape = self._own.shape()
        return self._kept("mask", lambda: (self._indices(ATOMS, shape) < count).view(shape))

    @property
    def kinds(self) -> Tensor:
        """Each residue's place in "ARNDCQEGHILKMFPSTWYV", or 20 for any other and for padding."""
        shape = self._own.shape()[1:-1]
        return self._kept("kinds", lambda: self._indices(KINDS, shape).view(shape))

    @property
    def residues(self) -> Tensor:
        """Each residue's row in its protein's `torsions()`, which has its labels; -1 for padding.

        The two differ where there are nucleotides, which the table has and the layout lacks.
        """
        if self._rows is None:
            raise ValueError("this layout's pickle does not name its residues; make it anew")
        shape = self._own.shape()[1:-1]
        rows = np.full((len(self._rows), shape[-1]), -1)
        for row, own in zip(rows, self._rows, strict=True):
            row[: len(own) // 4] = np.frombuffer(own, "<i4")
        return torch.from_numpy(rows).view(shape).to(self._device_mark.device)

    def pad(self, positions: Tensor) -> Tensor:
        """`(..., *mask.shape, 3)` from positions `(..., atoms, 3)`, with zero in empty places."""
        count, *shape = self._own.shape()
        self._check("positions", positions, (count, 3))
        if are_ordinary(positions):
            padded = rearrange(positions, self._own.subject.gather)
        else:
            padded = scatter(positions, self._indices(PLACES, [count]), math.prod(shape))
        return torch.unflatten(padded, -2, shape)

    def unpad(self, padded: Tensor, others: Tensor | None = None) -> Tensor:
        """Positions `(..., atoms, 3)` from `(..., *mask.shape, 3)`.

        Atoms that the layout has no place for, such as hydrogens and ligands, are taken from the
        positions `others`, or else are NaN.
        """
        count, *shape = self._own.shape()
        self._check("padded", padded, (*shape, 3))
        if others is None:
            others = padded.new_full((count, 3), torch.nan)
        self._check("others", others, (count, 3))
        flat = padded.flatten(-1 - len(shape), -2)
        atoms = self._kept("atoms", lambda: self._indices(ATOMS, shape))
        return scatter(flat, atoms, count, others.to(padded.dtype))

    def _kept(self, name: str, make: Callable[[], Tensor]) -> Tensor:
        """What `make` gives, made once for each stream. A graph or a tracer must see it made."""
        mark = self._device_mark
        if not is_plain(mark) or (mark.is_cuda and torch.cuda.is_current_stream_capturing()):
            return make()
        kept: dict[object, Tensor] = vars(self).setdefault("_memo", {})
        if (key := (name, current_queue(mark) if mark.is_cuda else mark.device)) not in kept:
            with torch.inference_mode(False):
                kept[key] = make()
        return kept[key]

    def _indices(self, which: int, shape: Sequence[int]) -> Tensor:
        mark = self._device_mark
        if is_plain(mark):
            return self._own.subject.indices(which, mark.device)
        found: Tensor = indices_operator(mark, self._own.argument(mark), which, math.prod(shape))
        return found

    def _state(self) -> dict[str, Any]:
        # A tensor passes between processes in shared memory, but `torch.load` may move it.
        whole = self._own.subject.whole()
        return {"whole": as_tensor(whole) if in_loader_worker() else bytes(whole)}

    def _restore(self, state: dict[str, Any]) -> None:
        if "whole" in state:
            whole = state["whole"]
            key = whole if isinstance(whole, Tensor) else as_tensor(bytearray(whole))
            return self._hold(find(key, Padding, keep=False))
        # Version 1 has the padded lists themselves, which serve as one protein's.
        atoms, kinds = (
            state[name].numpy(force=True).astype(np.int32) for name in ("atoms", "kinds")
        )
        only = _native.Places(atoms.ravel(), kinds.ravel(), state["count"])
        return self._hold(Padding([only], atoms.shape[-1], atoms.shape[:-2]), state["atoms"].device)
