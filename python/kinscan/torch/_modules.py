"""Forward kinematics as modules."""

from functools import partial
from typing import Any

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from .._arrays import check_shape, check_type
from .._forest import Forest
from .._passes import checked_variation
from .._pickling import Versioned
from . import _autograd
from ._engine import Engine


def result_shape(
    name: str, shape: tuple[int, ...], result: tuple[int, ...], tensor: Tensor
) -> tuple[int, ...]:
    """Checks that `tensor` is a stack of `shape`, and returns the same stack of `result`."""
    check_type(name, tensor, Tensor)
    if tensor.dtype not in (torch.float32, torch.float64):
        raise TypeError(f"{name} must be float32 or float64, not {tensor.dtype}")
    if not (tensor.is_cuda or tensor.is_cpu):
        raise ValueError(f"{name} is on {tensor.device}, but kinscan runs on cpu and cuda")
    return check_shape(name, tensor.shape, shape, stacked=True) + result


def on_host(array: ArrayLike | Tensor) -> ArrayLike:
    return array.numpy(force=True) if isinstance(array, Tensor) else array


class Plan(Versioned, torch.nn.Module):
    """Positions from all of a forest's internal coordinates, differentiably.

    It has no parameters or buffers. Each call computes where its tensor is, in that tensor's
    precision, and on a GPU on the current stream.
    """

    def __init__(self, forest: Forest) -> None:
        super().__init__()
        check_type("forest", forest, Forest)
        self._engine = Engine(forest, None)
        self._rows, self._points = (forest.row_count, 4), (forest.node_count, 3)
        check = partial(result_shape, "internal", self._rows, self._points)
        self._forward = _autograd.Differentiable(self._engine, check)

    def forward(self, internal: Tensor) -> Tensor:
        """Positions `(..., node_count, 3)` from internal coordinates `(..., row_count, 4)`."""
        return self._forward.run(internal)

    def inverse(self, positions: Tensor) -> Tensor:
        """The internal coordinates that give `positions`. This has no derivative."""
        shape = result_shape("positions", self._points, self._rows, positions)
        return _autograd.inverse(self._engine, positions, shape)

    def extra_repr(self) -> str:
        return f"nodes={self._points[0]}, rows={self._rows[0]}"

    def _state(self) -> dict[str, Any]:
        return {"forest": self._engine.forest}


class Ensemble(Versioned, torch.nn.Module):
    """Positions from chosen internal coordinates alone, such as the torsions, differentiably.

    Like `Plan`, it computes where its tensor is.

    Args:
        forest: The topology.
        base: The internal coordinates `(row_count, 4)` that all conformers share. They are copied.
        free: The indices into the flattened rows that vary, as `Protein.free_indices` gives them.
    """

    def __init__(self, forest: Forest, base: ArrayLike | Tensor, free: ArrayLike | Tensor) -> None:
        super().__init__()
        self._variation = checked_variation(forest, on_host(base), on_host(free))
        self._engine = Engine(forest, self._variation)
        self._values, self._points = (len(self._variation[1]),), (forest.node_count, 3)
        check = partial(result_shape, "values", self._values, self._points)
        self._forward = _autograd.Differentiable(self._engine, check)

    def forward(self, values: Tensor) -> Tensor:
        """Positions `(..., node_count, 3)` from values `(..., len(free))`."""
        return self._forward.run(values)

    def extra_repr(self) -> str:
        return f"nodes={self._points[0]}, values={self._values[0]}"

    def _state(self) -> dict[str, Any]:
        base, free = self._variation
        return {"forest": self._engine.forest, "base": base, "free": free}
