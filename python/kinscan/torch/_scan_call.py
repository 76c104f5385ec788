"""The one form that every scan of tensors takes, its checks, and its way to the native half."""

from typing import NamedTuple

import torch
from torch import Tensor

from .. import _native
from .._arrays import check_shape
from .._scan import INTEGER_OPERATORS, count_channels
from ._dispatch import target_of
from ._tensors import memory, packed

FLOATS = (torch.float32, torch.float64, torch.float16, torch.bfloat16)
INTEGERS = (torch.int32, torch.int64, torch.uint32, torch.uint64)
TYPE_NAMES = {dtype: str(dtype).removeprefix("torch.") for dtype in FLOATS + INTEGERS}


def accumulated(dtype: torch.dtype) -> torch.dtype:
    return torch.float32 if dtype is torch.float16 or dtype is torch.bfloat16 else dtype


class Call(NamedTuple):
    """The arguments of `kinscan::scan`."""

    values: Tensor
    # Shaped as the values, for the operators "recurrence" and "matrix_recurrence".
    gates: Tensor | None
    offsets: Tensor | None
    # Shaped as an item, or with a first axis of segments. Its type is the one that is accumulated.
    initial: Tensor | None
    operator: str
    # "inclusive", "exclusive" or "reduce".
    kind: str
    reverse: bool

    def segments(self) -> int:
        return 1 if self.offsets is None else self.offsets.shape[0] - 1

    def shares_initial(self) -> bool:
        return self.initial is not None and self.initial.dim() < self.values.dim()

    def check(self) -> int:
        """Returns the number of channels. It works on fake tensors too."""
        values, gates, offsets, initial, operator, _, _ = self
        dtype, shape = values.dtype, values.shape
        if dtype not in FLOATS and (operator not in INTEGER_OPERATORS or dtype not in INTEGERS):
            allowed = ", or integers of 32 or 64 bits" if operator in INTEGER_OPERATORS else ""
            raise TypeError(f"kinscan's {operator} takes floats{allowed}, not {dtype}")
        channels = count_channels(shape, operator)
        if gates is not None:
            self.check_tensor("gates", gates, dtype)
            check_shape("gates", gates.shape, tuple(shape))
        if offsets is not None:
            self.check_tensor("offsets", offsets, torch.int32, torch.int64)
            if offsets.dim() != 1 or offsets.shape[0] == 0:
                raise ValueError(
                    f"offsets has shape {tuple(offsets.shape)}, but n segments need (n + 1,)"
                )
        if initial is not None:
            self.check_tensor("initial", initial, accumulated(dtype))
            first = (self.segments(),) if initial.dim() == len(shape) else ()
            check_shape("initial", initial.shape, (*first, *shape[1:]))
        return channels

    def check_tensor(self, name: str, tensor: Tensor, *dtypes: torch.dtype) -> None:
        if tensor.dtype not in dtypes:
            raise TypeError(f"{name} must be {' or '.join(map(str, dtypes))}, not {tensor.dtype}")
        if tensor.device != self.values.device:
            raise ValueError(
                f"{name} is on {tensor.device}, but the values are on {self.values.device}"
            )

    def empty_result(self) -> Tensor:
        shape = self.values.shape
        return self.values.new_empty(
            (self.segments(), *shape[1:]) if self.kind == "reduce" else shape
        )

    def empty_gradients(self, states: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """For the values, the gates and each segment's initial values. The last may have no rows."""
        self.check_tensor("states", states, self.values.dtype)
        check_shape("states", states.shape, tuple(self.values.shape))
        rows = 0 if self.initial is None else self.segments()
        initial = states.new_empty((rows, *states.shape[1:]), dtype=accumulated(states.dtype))
        return self.empty_result(), self.empty_result(), initial

    def compute(self) -> Tensor:
        channels, result = self.check(), self.empty_result()
        self.run_native(self.kind, channels, result)
        return result

    def compute_gradients(self, states: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Of an inclusive recurrence, in one pass. This call's values are the states' gradient."""
        channels, (values, gates, initial) = self.check(), self.empty_gradients(states)
        wanted = None if self.initial is None else initial
        self.run_native("gradient", channels, packed(states), values, gates, wanted)
        return values, gates, initial

    def run_native(self, kind: str, channels: int, *rest: Tensor | None) -> None:
        if channels == 0:
            return
        values, _, offsets, _, operator, _, reverse = self
        offset_bytes = 8 if offsets is None else offsets.itemsize
        layout = operator, kind, reverse, channels, TYPE_NAMES[values.dtype], offset_bytes
        tensors = [own if own is None else packed(own) for own in self[:4]]
        spans = [None if own is None else memory(own) for own in (*tensors, *rest)]
        _native.scan(layout, target_of(values), spans)
