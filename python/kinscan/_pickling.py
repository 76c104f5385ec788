"""Pickles that every later release can open."""

import pickle
import sys
from typing import Any

VERSION = 2


def in_loader_worker() -> bool:
    """Whether this is a worker of PyTorch's `DataLoader`. It does not import PyTorch."""
    torch = sys.modules.get("torch")
    return torch is not None and torch.utils.data.get_worker_info() is not None


def for_another_process(array: Any) -> Any:
    """In a worker, the array as a tensor: those pass in shared memory, and the rest through a pipe."""
    return sys.modules["torch"].from_numpy(array) if in_loader_worker() else array


class Versioned:
    """Pickles as plain data and a version, never as the object's private attributes.

    A release that changes any `_state` raises `VERSION`, and goes on reading the older ones.
    """

    def _state(self) -> dict[str, Any]:
        """By default, the constructor's arguments."""
        raise NotImplementedError

    def _restore(self, state: dict[str, Any]) -> None:
        type(self).__init__(self, **state)

    def __getstate__(self) -> dict[str, Any]:
        # This gives the classes their public module. A process that has only been sent objects has
        # not imported it yet.
        from . import _public  # noqa: F401

        if type(self).__module__ not in ("kinscan", "kinscan.torch"):
            raise TypeError(
                f"cannot copy or pickle {type(self).__name__} without losing its own state:"
                " hold the kinscan object in an attribute, in place of deriving from its class"
            )
        return {"version": VERSION, **self._state()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        if (version := state.pop("version")) > VERSION:
            raise pickle.UnpicklingError(
                f"this {type(self).__name__} was pickled by a later kinscan, in version {version}"
                f" of the format; upgrade kinscan to open it"
            )
        self._restore(state)
