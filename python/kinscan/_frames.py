"""Stacks of frames: their boxes and their files."""

import operator
import os
import warnings
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._arrays import Doubles, Indices, Reals, check_shape, packed, reals
from ._forest import has_tensor
from ._pickling import Versioned

Path = str | os.PathLike[str]

# In ångströms, as in the extension.
LEAST_BOX_WIDTH = 10.0


def on_host(value: Any) -> Any:
    """A tensor as an array, wherever it is and whatever it tracks. Anything else stays as it is."""
    if not has_tensor([value]):
        return value
    is_half = value.is_floating_point() and value.itemsize < 4
    return (value.float() if is_half else value).numpy(force=True)


def box_vectors(box: ArrayLike) -> Doubles:
    """The edges `(..., 3, 3)` of boxes that are given in any of the three forms."""
    given = packed(reals("box", on_host(box)), np.float64)
    if given.shape == (3,):
        given = np.diag(given)
    elif given.shape[-1:] == (6,):
        if ((given[..., 3:] < 2 * np.pi).all(-1) & given[..., :3].any(-1)).any():
            raise ValueError("a box's angles are in degrees, and come after its three lengths")
        given = _native.box_vectors(given).reshape(*given.shape[:-1], 3, 3)
    if given.shape[-2:] != (3, 3):
        raise ValueError(
            f"box has shape {given.shape}, but is three edges (..., 3, 3), three lengths and three"
            " angles in degrees (..., 6), or the three lengths (3,) of one rectangular box"
        )
    if not np.isfinite(given).all():
        raise ValueError("box has a number that is not finite, or angles that make no box")
    # Files have a cube of 1 Å for no box.
    shortest = np.linalg.norm(given, axis=-1).min(-1)
    if ((shortest > 1.01) & (shortest < LEAST_BOX_WIDTH)).any():
        warnings.warn(
            f"a box under {LEAST_BOX_WIDTH:g} Å wide counts as none; is it in nanometres?",
            stacklevel=2,
        )
    return given.copy()


def check_boxes(shape: tuple[int, ...], stack: tuple[int, ...]) -> None:
    if shape[:-2] not in ((), (1,), stack):
        raise ValueError(f"there are boxes of shape {shape[:-2]} for frames of shape {stack}")


def stack_and_boxes(positions: ArrayLike, box: ArrayLike | None, atoms: int) -> tuple[Reals, Reals]:
    """Checked frames, and none, one or all of their boxes in the same precision."""
    points = reals("positions", on_host(positions))
    stack = check_shape("positions", points.shape, (atoms, 3), stacked=True)
    if box is None:
        return points, np.empty((0, 3, 3), points.dtype)
    boxes = packed(box_vectors(box), points.dtype)
    check_boxes(boxes.shape, stack)
    return points, boxes


class Frames(NamedTuple):
    """Frames of a trajectory."""

    positions: NDArray[np.float32]
    """`(frames, atoms, 3)`, in ångströms."""
    box: NDArray[np.float32]
    """Each frame's edges `(frames, 3, 3)`, all zero where the file gives none."""
    time: Doubles
    """In picoseconds."""
    number: Indices
    """Counted from 0, and on through the files."""


class Trajectory(Versioned):
    """The frames of XTC or DCD files, one file after another.

    It only names them: each use reads the files anew. `Protein.torsions` takes it as it takes a
    stack, and then never holds more than a few frames.

    Args:
        paths: One file or several, all with the same atoms. The contents decide the format.
        start: The first frame. Frames count from 0, and on through the files.
        stop: The frame to stop before.
        stride: Takes only every so many frames.
    """

    def __init__(
        self,
        paths: Path | Iterable[Path],
        *,
        start: int = 0,
        stop: int | None = None,
        stride: int = 1,
    ) -> None:
        listed = [paths] if isinstance(paths, str | bytes | os.PathLike) else paths
        self._paths = [os.fsdecode(path) for path in listed]
        start, stride = operator.index(start), operator.index(stride)
        stop = None if stop is None else operator.index(stop)
        if start < 0 or (stop or 0) < 0 or stride < 1:
            raise ValueError("start and stop cannot be negative, and stride must be at least 1")
        self._frames = start, stop, stride

    def read(self) -> Frames:
        """All the chosen frames."""
        return self._next(self._open(), None)

    def chunks(self, size: int) -> Iterator[Frames]:
        """The chosen frames, `size` at a time. Only the last chunk may have fewer."""
        if size < 1:
            raise ValueError(f"a chunk cannot have {size} frames")
        native = self._open()
        while len((frames := self._next(native, size)).number):
            yield frames

    def _open(self) -> _native.Trajectory:
        return _native.Trajectory(self._paths, self._frames)

    @staticmethod
    def _next(native: _native.Trajectory, most: int | None) -> Frames:
        positions, boxes, times, numbers = native.read(most)
        for warning in native.take_warnings():
            warnings.warn(warning, stacklevel=3)
        positions = positions.reshape(-1, native.atom_count(), 3)
        return Frames(positions, boxes.reshape(-1, 3, 3), times, numbers)

    def __repr__(self) -> str:
        return f"<Trajectory of {', '.join(self._paths)}>"

    def _state(self) -> dict[str, Any]:
        start, stop, stride = self._frames
        return {"paths": self._paths, "start": start, "stop": stop, "stride": stride}
