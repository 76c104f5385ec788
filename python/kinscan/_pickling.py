"""Pickles that every later release can open."""

import pickle
from typing import Any

VERSION = 2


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
