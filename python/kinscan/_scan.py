"""The segmented scan and reduction with the built-in operators, and the linear recurrence."""

import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._arrays import check_shape, indices, packed, reals, spans

Operator = Literal["sum", "product", "min", "max", "logsumexp", "matrix_product", "rigid_product"]
# The operator, the kind of scan, whether it is reversed, the channels, the values' type, and the bytes
# of an offset.
Layout = tuple[str, str, bool, int, str, int]

OPERATORS = ("sum", "product", "min", "max", "logsumexp", "matrix_product", "rigid_product")
INTEGER_OPERATORS = OPERATORS[:4]
# What an item holds for each channel, where that is not one number.
MATRIX_SHAPES = {"matrix_product": (4, 4), "rigid_product": (3, 4), "matrix_recurrence": (4, 4)}


def scan(
    values: ArrayLike,
    offsets: ArrayLike | None = None,
    operator: Operator = "sum",
    *,
    exclusive: bool = False,
    reverse: bool = False,
    initial: ArrayLike | None = None,
    device: str = "cpu",
) -> NDArray[Any]:
    """Combines each item with those before it in its segment, along the first axis.

    Args:
        values: Floats, or integers of 32 or 64 bits. The result has their type. Integers wrap, and
            half precision is accumulated in float32.
        offsets: Segment `s` is `values[offsets[s]:offsets[s + 1]]`. By default there is one.
        operator: "sum", "product", "min", "max" or, for floats, "logsumexp", element by element;
            "min" and "max" pass over a NaN. Or `earlier @ later`: "matrix_product" for floats
            `(n, ..., 4, 4)`, and "rigid_product" for the first three rows `(n, ..., 3, 4)` of rigid
            transforms.
        exclusive: Leaves each item out of its own result.
        reverse: Goes from each segment's last item to its first.
        initial: What every segment starts from: one value, or one for each segment.
        device: "cpu", "cuda", "cuda:N" or "auto". A GPU must copy the arrays there and back.
    """
    kind = "exclusive" if exclusive else "inclusive"
    return _run(_items(values, operator), None, offsets, initial, operator, kind, reverse, device)


def reduce(
    values: ArrayLike,
    offsets: ArrayLike | None = None,
    operator: Operator = "sum",
    *,
    reverse: bool = False,
    initial: ArrayLike | None = None,
    device: str = "cpu",
) -> NDArray[Any]:
    """Combines each segment's items into one result. The arguments are those of `scan`.

    An empty segment gives its initial value, or else the operator's identity.
    """
    return _run(
        _items(values, operator), None, offsets, initial, operator, "reduce", reverse, device
    )


def linear_recurrence(
    gates: ArrayLike,
    inputs: ArrayLike,
    offsets: ArrayLike | None = None,
    *,
    initial: ArrayLike | None = None,
    reverse: bool = False,
    device: str = "cpu",
) -> NDArray[Any]:
    """The states `x[i] = gates[i] * x[i - 1] + inputs[i]` of each segment, along the first axis.

    Args:
        gates: Anything that broadcasts to the shape of `inputs`.
        inputs: Floats `(n, ...)`. Integers and booleans become floats.
        offsets: As in `scan`.
        initial: The state before every segment, or one for each segment. Without it, a segment's
            first state is its first input.
        reverse: Takes `x[i + 1]` for `x[i - 1]`.
        device: As in `scan`.
    """
    items, factors = _floats_or_mask("inputs", inputs), _floats_or_mask("gates", gates)
    check_gates(factors.shape, items.shape)
    wanted = items.dtype if factors.ndim == 0 else np.promote_types(items.dtype, factors.dtype)
    if wanted.kind == "b":
        wanted = np.dtype(np.float64)
    # A gate such as 0.9999 would round to 1 in half precision.
    dtype = np.promote_types(wanted, np.float32) if factors.ndim == 0 else wanted
    items, factors = packed(items, dtype), packed(np.broadcast_to(factors, items.shape), dtype)
    states = _run(items, factors, offsets, initial, "recurrence", "inclusive", reverse, device)
    return states.astype(wanted, copy=False)


def check_operator(operator: str) -> None:
    if operator not in OPERATORS:
        raise ValueError(f"{operator!r} is not an operator: those are {', '.join(OPERATORS)}")


def check_gates(gates: Sequence[int], inputs: Sequence[int]) -> None:
    if not inputs:
        raise ValueError("inputs must have at least one dimension")
    pairs = zip(gates[::-1], inputs[::-1], strict=False)
    if len(gates) > len(inputs) or any(own != other and own != 1 for own, other in pairs):
        raise ValueError(
            f"gates has shape {tuple(gates)}, which does not broadcast to that of inputs,"
            f" {tuple(inputs)}"
        )


def count_channels(shape: Sequence[int], operator: str) -> int:
    """Checks the values' shape."""
    if not shape:
        raise ValueError("values must have at least one dimension")
    if (matrix := MATRIX_SHAPES.get(operator)) is None:
        return math.prod(shape[1:])
    check_shape("values", shape, (shape[0], *shape[1:-2], *matrix))
    return math.prod(shape[1:-2])


def _run(
    items: NDArray[Any],
    gates: NDArray[Any] | None,
    offsets: ArrayLike | None,
    initial: ArrayLike | None,
    operator: str,
    kind: str,
    reverse: bool,
    device: str,
) -> NDArray[Any]:
    channels = count_channels(items.shape, operator)
    bounds = indices("offsets", [0, len(items)] if offsets is None else offsets)
    if not len(bounds) or bounds[-1] != len(items):
        raise ValueError(f"offsets must end with the number of values, which is {len(items)}")
    segments = len(bounds) - 1
    starts = None if initial is None else _starts(initial, items, segments, operator)
    output = np.empty((segments if kind == "reduce" else len(items), *items.shape[1:]), items.dtype)
    if channels:
        layout = operator, kind, bool(reverse), channels, items.dtype.name, bounds.itemsize
        _native.scan(layout, (device, None), spans(items, gates, bounds, starts, output))
    return output


def _floats_or_mask(name: str, value: ArrayLike) -> NDArray[Any]:
    array = np.asarray(value)
    if array.dtype.kind == "b":
        # A mask leaves the choice of precision to the other array.
        return array
    return packed(array, np.float16) if array.dtype.char == "e" else reals(name, array)


def _items(values: ArrayLike, operator: str) -> NDArray[Any]:
    check_operator(operator)
    items = np.asarray(values)
    if operator not in INTEGER_OPERATORS and items.dtype.kind in "iu":
        return reals("values", items)
    if items.dtype.char not in "efd" and (items.dtype.kind not in "iu" or items.itemsize < 4):
        raise TypeError(f"values must be floats, or integers of 32 or 64 bits, not {items.dtype}")
    return packed(items, items.dtype.newbyteorder("="))


def _starts(initial: ArrayLike, items: NDArray[Any], segments: int, operator: str) -> NDArray[Any]:
    """One row of initial values, or one for each segment, in the type that is accumulated."""
    given = np.asarray(initial)
    if given.dtype.kind not in ("fiu" if items.dtype.kind == "f" else "iu"):
        raise TypeError(f"initial is {given.dtype}, which does not fit values of {items.dtype}")
    starts = given.astype(np.float32 if items.dtype == np.float16 else items.dtype)
    if items.dtype.kind != "f" and (starts != given).any():
        raise ValueError(f"initial is outside the range of {items.dtype}")
    shape = items.shape[1:]
    if starts.shape == shape or (starts.ndim == 0 and operator not in MATRIX_SHAPES):
        return packed(np.broadcast_to(starts, (1, *shape)), starts.dtype)
    check_shape("initial", starts.shape, (segments, *shape))
    return packed(starts, starts.dtype)
