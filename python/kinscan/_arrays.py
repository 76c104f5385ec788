"""Turns arguments into the arrays that the native half takes, or says what is wrong with them."""

from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

Reals = NDArray[np.floating[Any]]
Doubles = NDArray[np.float64]
Indices = NDArray[np.int64]
T = TypeVar("T")


class cached(Generic[T]):
    """`functools.cached_property` without the lock that it takes before Python 3.12.

    A forked child would inherit that lock held, if another thread was computing any object's value.
    """

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self.compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, owner: object, kind: type | None = None) -> T:
        if owner is None:
            return self  # type: ignore[return-value]
        value: T = vars(owner).setdefault(self.compute.__name__, self.compute(owner))
        return value


def check_shape(
    name: str, shape: Sequence[int], wanted: tuple[int, ...], *, stacked: bool = False
) -> tuple[int, ...]:
    """Returns the axes before `wanted`. There may be some only if `stacked`."""
    count = len(shape) - len(wanted)
    if count < 0 or tuple(shape[count:]) != wanted or (count and not stacked):
        needed = f"(..., {', '.join(map(str, wanted))})" if stacked else wanted
        raise ValueError(f"{name} has shape {tuple(shape)}, but {needed} is needed")
    return tuple(shape[:count])


def packed(array: ArrayLike, dtype: DTypeLike) -> NDArray[Any]:
    """The array, contiguous and aligned. It is copied only if it must be."""
    result = np.asarray(array, dtype, order="C")
    return result if result.flags.aligned else result.copy()


def reals(name: str, value: ArrayLike) -> Reals:
    """A float32 or float64 array. Integers become float64."""
    array = np.asarray(value)
    if array.dtype.char == "f":
        return packed(array, np.float32)
    if array.dtype.char == "d" or array.dtype.kind in "iu":
        return packed(array, np.float64)
    raise TypeError(f"{name} must be float32 or float64, not {array.dtype}")


def doubles(name: str, value: ArrayLike, shape: tuple[int, ...], stacked: bool = False) -> Doubles:
    """A float64 array of this shape, all finite."""
    array = packed(reals(name, value), np.float64)
    check_shape(name, array.shape, shape, stacked=stacked)
    if not np.isfinite(array).all():
        raise ValueError(f"{name} has a number that is not finite")
    return array


def indices(name: str, value: ArrayLike) -> Indices:
    """A one-dimensional int64 array."""
    array = np.asarray(value)
    # An empty list comes as float64.
    if array.dtype.kind not in "iu" and array.size:
        raise TypeError(f"{name} must be integers, not {array.dtype}")
    if array.ndim != 1:
        raise ValueError(f"{name} has shape {array.shape}, but one dimension is needed")
    if array.dtype == np.uint64 and array.max(initial=0) > np.iinfo(np.int64).max:
        raise ValueError(f"{name} has {array.max()}, which is too large")
    return packed(array, np.int64)


def frozen(array: NDArray[Any]) -> NDArray[Any]:
    """The array, made read-only, so that a write that could have no effect is an error."""
    array.flags.writeable = False
    return array


def check_type(name: str, value: object, wanted: type) -> None:
    if not isinstance(value, wanted):
        raise TypeError(f"{name} must be a {wanted.__name__}, not {type(value).__name__}")


def as_table(table: dict[str, Any]) -> dict[str, NDArray[Any]]:
    """Text comes as lists. Its type is given, so that an empty column has it too."""
    return {
        name: np.array(column, np.str_) if isinstance(column, list) else column
        for name, column in table.items()
    }


def memory(array: NDArray[Any]) -> tuple[int, int]:
    """The address and the size in bytes of a packed array."""
    return array.ctypes.data, array.nbytes


def spans(*arrays: NDArray[Any] | None) -> list[tuple[int, int] | None]:
    """The `memory` of each array that is given."""
    return [None if array is None else memory(array) for array in arrays]
