"""What all of kinscan's modules share."""

import copy
from typing import Any

import torch
from torch import Tensor
from typing_extensions import Self  # PyTorch depends on it.

from .._arrays import check_shape, check_type
from .._pickling import Versioned


class Module(Versioned, torch.nn.Module):
    """Its own state never changes, and is all in `_own`. It may keep what it derives in `_memo`.

    So copies and pickles can treat the rest as PyTorch does for any module: hooks, the training
    flag, and buffers and attributes that the user has added.
    """

    _own: Any

    def _rest(self) -> dict[str, Any]:
        rest: dict[str, Any] = torch.nn.Module.__getstate__(self)
        return {name: value for name, value in rest.items() if name not in ("_own", "_memo")}

    def __getstate__(self) -> dict[str, Any]:
        return {**Versioned.__getstate__(self), "module": self._rest()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Versioned.__setstate__(self, {name: state[name] for name in state if name != "module"})
        torch.nn.Module.__setstate__(self, state.get("module", {}))

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = memo[id(self)] = type(self).__new__(type(self))
        vars(twin).update(copy.deepcopy(self._rest(), memo), _own=self._own)
        return twin


class Layout(Module):
    """A module that is on a device, and moves with `.to(device)`.

    Its one buffer is empty, and only marks that device. `DistributedDataParallel` copies rank 0's
    buffers to every rank, and each rank has its own proteins.
    """

    _device_mark: Tensor

    def __init__(self, device: torch.device | None = None) -> None:
        super().__init__()
        mark = torch.empty(0, dtype=torch.uint8, device=device)
        self.register_buffer("_device_mark", mark, persistent=False)

    def _check(self, name: str, tensor: Tensor, shape: tuple[int, ...]) -> tuple[int, ...]:
        """Returns the axes before `shape`."""
        check_type(name, tensor, Tensor)
        if not tensor.is_floating_point():
            raise TypeError(f"{name} must be of a floating-point type, not {tensor.dtype}")
        if tensor.device != (own := self._device_mark.device):
            raise ValueError(
                f"{name} is on {tensor.device}, but the layout is on {own}: move it with .to()"
            )
        return check_shape(name, tensor.shape, shape, stacked=True)
