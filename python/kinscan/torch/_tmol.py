"""tmol's layout of internal coordinates: nine columns a node."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from .._arrays import check_type
from .._forest import Forest
from ._base import Layout
from ._keys import as_sizes, sizes_of


def pi() -> float:
    """A literal, since the compiler takes a global float for an input and then traces twice."""
    return 3.141592653589793


class TmolLayout(Layout):
    """Converts a forest's internal coordinates to and from tmol's `(node_count + 1, 9)`.

    tmol's row 0 is the origin, and its row `i + 1` is node `i`. A bonded node has phi_p, theta, d
    and phi_c. A root or jump has a translation and two sets of Euler angles: a change, and the
    rotation that it changes. Both ways are differentiable. Move it with `.to(device)`.
    """

    # The number of nodes as a size, and the roots and jumps.
    _own: tuple[Tensor, Tensor]

    def __init__(self, forest: Forest) -> None:
        check_type("forest", forest, Forest)
        self._restore({"jumps": torch.tensor(forest.roots_and_jumps), "count": forest.node_count})

    def to_tmol(self, internal: Tensor) -> Tensor:
        """tmol's `(..., node_count + 1, 9)` from `(..., row_count, 4)`. The changes are zero."""
        (count,), roots_and_jumps = sizes_of(self._own[0]), self._jumps()
        self._check("internal", internal, (count + len(roots_and_jumps), 4))
        nodes, rotations = internal[..., :count, :], internal[..., count:, :3]
        length, angle, torsion, offset = nodes.unbind(-1)
        bonds = pad(torch.stack([offset, pi() - angle, length, torsion], -1), (0, 5))
        translations = nodes.index_select(-2, roots_and_jumps)[..., :3]
        angles = euler_from_quaternion(quaternion_from_vector(rotations))
        jumps = torch.cat([translations, torch.zeros_like(angles), angles], -1)
        return pad(bonds.index_copy(-2, roots_and_jumps, jumps), (0, 0, 1, 0))

    def from_tmol(self, dofs: Tensor) -> Tensor:
        """Internal coordinates `(..., row_count, 4)` from tmol's `(..., node_count + 1, 9)`."""
        self._check("dofs", dofs, (sizes_of(self._own[0])[0] + 1, 9))
        nodes, roots_and_jumps = dofs[..., 1:, :], self._jumps()
        phi_p, theta, d, phi_c = nodes[..., :4].unbind(-1)
        bonds = torch.stack([d, pi() - theta, phi_c, phi_p], -1)
        translations, changes, angles = nodes.index_select(-2, roots_and_jumps).split(3, -1)
        turn = product(quaternion_from_euler(changes), quaternion_from_euler(angles))
        rows = bonds.index_copy(-2, roots_and_jumps, pad(translations, (0, 1)))
        return torch.cat([rows, pad(vector_from_quaternion(turn), (0, 1))], -2)

    def _jumps(self) -> Tensor:
        # This copies only in a replica that `DataParallel` has made.
        return self._own[1].to(self._device_mark.device)

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> "TmolLayout":
        super()._apply(fn, recurse)  # type: ignore[no-untyped-call]
        self._own = self._own[0], self._jumps()
        return self

    def _state(self) -> dict[str, Any]:
        return {"jumps": self._own[1], "count": sizes_of(self._own[0])[0]}

    def _restore(self, state: dict[str, Any]) -> None:
        Layout.__init__(self, state["jumps"].device)
        self._own = as_sizes(state["count"]), state["jumps"]


# A quaternion is its vector part `(..., 3)` and its scalar part `(..., 1)`.
Quaternion = tuple[Tensor, Tensor]


def product(earlier: Quaternion, later: Quaternion) -> Quaternion:
    (u, a), (v, b) = earlier, later
    return a * v + b * u + torch.linalg.cross(u, v), a * b - (u * v).sum(-1, keepdim=True)


def quaternion_from_euler(angles: Tensor) -> Quaternion:
    """Rz(gamma) Ry(beta) Rx(alpha), from `[alpha, beta, gamma]`."""
    axes = torch.eye(3, dtype=angles.dtype, device=angles.device)
    halves = (angles / 2).split(1, -1)
    x, y, z = [(half.sin() * axes[i], half.cos()) for i, half in enumerate(halves)]
    return product(z, product(y, x))


def euler_from_quaternion(quaternion: Quaternion) -> Tensor:
    """By half sums and differences of the angles, which stay accurate at beta = ±90°."""
    (x, y, z), w = quaternion[0].unbind(-1), quaternion[1][..., 0]
    half_sum, half_difference = torch.atan2(x + z, w - y), torch.atan2(x - z, w + y)
    beta = 2 * torch.atan2(torch.hypot(x - z, w + y), torch.hypot(x + z, w - y)) - pi() / 2
    angles = torch.stack([half_sum + half_difference, beta, half_sum - half_difference], -1)
    return angles - 2 * pi() * torch.round(angles / (2 * pi()))


def length_of(vector: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Its square, whether that is small, and the length, which is 1 where it is.

    A length has no derivative at zero, so its callers take a series in the square there.
    """
    square = vector.square().sum(-1, keepdim=True)
    is_small = square < 1e-6
    return square, is_small, torch.where(is_small, 1, square).sqrt()


def quaternion_from_vector(vector: Tensor) -> Quaternion:
    square, is_small, angle = length_of(vector)
    scale = torch.where(
        is_small, 1 / 2 - square / 48 * (1 - square / 80), (angle / 2).sin() / angle
    )
    return vector * scale, torch.where(
        is_small, 1 - square / 8 * (1 - square / 48), (angle / 2).cos()
    )


def vector_from_quaternion(quaternion: Quaternion) -> Tensor:
    """The shorter of the two rotation vectors."""
    vector, scalar = quaternion
    sign, (square, is_small, sine) = 1 - 2 * (scalar < 0).to(scalar.dtype), length_of(vector)
    series = 1 + square / 6 * (1 + square * 9 / 20)
    return (
        2 * sign * vector * torch.where(is_small, series, torch.atan2(sine, sign * scalar) / sine)
    )
