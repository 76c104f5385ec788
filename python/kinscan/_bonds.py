"""A protein's bonds as a table, and as the arrays that the extension takes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._arrays import Doubles, Indices, check_shape

# Each bond's first atom, second atom, order and place in `_KINDS`.
Columns = tuple[Indices, Indices, Doubles, Indices]

_KINDS = ("covalent", "metal", "virtual")


def to_table(columns: Columns) -> dict[str, NDArray[Any]]:
    first, second, orders, kinds = columns
    return {"first": first, "second": second, "order": orders, "kind": np.array(_KINDS)[kinds]}


def from_table(bonds: Mapping[str, ArrayLike] | ArrayLike) -> Columns:
    """The columns of a table as `to_table` makes it, of a data frame, or of pairs of atoms."""
    table: Any = bonds
    if not hasattr(table, "keys"):
        pairs = np.asarray(table)
        pairs = pairs.reshape(0, 2) if pairs.size == 0 else pairs
        check_shape("bonds", pairs.shape, (len(np.atleast_1d(pairs)), 2))
        table = {"first": pairs[:, 0], "second": pairs[:, 1]}
    if "first" not in table or "second" not in table:
        raise ValueError('a table of bonds needs the columns "first" and "second"')
    first, second = (_atoms(table[name]) for name in ("first", "second"))
    shape = (first.size,)
    check_shape("first", first.shape, shape)
    check_shape("second", second.shape, shape)
    orders = np.full(shape, np.nan)
    if "order" in table:
        orders = np.ascontiguousarray(table["order"], np.float64)
        check_shape("order", orders.shape, shape)
    if "kind" not in table:
        # The extension then tells metals' bonds from the others.
        return first, second, orders, np.full(shape, -1, np.int64)
    names = np.asarray(table["kind"], np.str_)
    check_shape("kind", names.shape, shape)
    if unknown := set(names.tolist()) - set(_KINDS):
        raise ValueError(f"a bond's kind is one of {', '.join(_KINDS)}, not {min(unknown)!r}")
    return first, second, orders, np.searchsorted(_KINDS, names).astype(np.int64)


def _atoms(column: ArrayLike) -> Indices:
    atoms = np.asarray(column)
    if atoms.size and atoms.dtype.kind not in "iu":
        raise TypeError(f"the atoms of bonds must be integers, not {atoms.dtype}")
    return np.ascontiguousarray(atoms, np.int64)
