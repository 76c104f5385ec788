"""Plans and layouts as tensors, which is how the operators take them.

A *key* is a tensor of bytes. Its header has a version and a hash of what it stands for, so equal
keys mean the same in every process. A *whole* key goes on to spell that out: the forests, say, but
never their tiles, so that it suits every card and every later release. A graph that can be saved
holds whole keys. `torch.compile` is given headers alone, which keep their subjects alive: making
one for a new batch then takes no time for each atom.
"""

import struct
import weakref
from collections import deque
from collections.abc import Sequence
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from typing_extensions import Self  # PyTorch depends on it.

Bytes = NDArray[np.uint8]
S = TypeVar("S", bound="Subject")

# The mark, the version, the subject's kind and its hash. Each piece follows, after its length.
HEADER = struct.Struct("<8sII16s")
LENGTH = struct.Struct("<Q")
MARK, VERSION = b"kinscan\0", 1

# The tags of every operator that takes a key. The compiler's own CUDA graphs would replay one
# key's kernels for another. Before PyTorch had this tag, a tensor on the CPU kept it from capturing.
KEY_TAGS = (torch.Tag.cudagraph_unsafe,) if hasattr(torch.Tag, "cudagraph_unsafe") else ()


class Subject:
    """What a key stands for. It never changes, so copies of a module share it."""

    KIND: ClassVar[int]

    def digest(self) -> bytes:
        """16 bytes that hash all of `pieces`, in a time that goes with the members alone."""
        raise NotImplementedError

    def pieces(self) -> list[NDArray[Any]]:
        """All that it is made from, little-endian."""
        raise NotImplementedError

    @classmethod
    def from_pieces(cls, pieces: Sequence[Bytes]) -> Self:
        raise NotImplementedError

    def header(self) -> bytes:
        return HEADER.pack(MARK, VERSION, self.KIND, self.digest())

    def whole(self) -> bytearray:
        whole = bytearray(self.header())
        for piece in self.pieces():
            whole += LENGTH.pack(piece.nbytes) + piece.tobytes()
        return whole


_living: "weakref.WeakValueDictionary[bytes, Subject]" = weakref.WeakValueDictionary()
# Nothing else owns a subject that was read from a whole key, and its graph will run again.
_lately_read: deque[Subject] = deque(maxlen=16)


class Owning(bytearray):
    """A key's memory, which keeps its subject alive for as long as any tensor uses it."""

    subject: Subject


def as_tensor(memory: bytearray) -> Tensor:
    return torch.frombuffer(memory, dtype=torch.uint8)


def as_sizes(*sizes: int) -> Tensor:
    """A tensor with no memory that has `sizes` in its shape.

    The compiler takes an integer in a module for a constant, but lets a shape vary.
    """
    return torch.empty((0, *sizes), device="cpu")


def sizes_of(tensor: Tensor) -> tuple[int, ...]:
    return fixed(tensor.shape[1:])


def fixed(shape: Sequence[int]) -> tuple[int, ...]:
    """`torch.jit.trace` makes sizes into tensors, which a registered operator cannot take."""
    tracing = torch.jit.is_tracing()  # type: ignore[attr-defined, no-untyped-call]
    return tuple(map(int, shape)) if tracing else tuple(shape)


class Key(Generic[S]):
    """A subject and its sizes, as the tensors that stand for them in a graph."""

    # For a batch's plan, one more than its number of members, as a size.
    members: Tensor | None = None

    def __init__(self, subject: S, *sizes: int) -> None:
        header = Owning(subject.header())
        header.subject = _living.setdefault(bytes(header), subject)
        assert isinstance(header.subject, type(subject))
        self.subject: S = header.subject
        self.header = as_tensor(header)
        self.sizes = as_sizes(*sizes)

    def shape(self) -> tuple[int, ...]:
        return sizes_of(self.sizes)

    def argument(self, beside: Tensor) -> Tensor:
        """The key for an operator whose other tensors are like `beside`."""
        if torch.compiler.is_dynamo_compiling():
            # Before PyTorch 2.10, `is_exporting()` is true here under `torch.compile` too.
            exports = getattr(torch.compiler, "_is_exporting_flag", False)
            return made_whole(self.header) if exports else self.header
        from torch.fx.experimental.proxy_tensor import get_proxy_mode

        is_recorded = get_proxy_mode() is not None or torch._C._is_tracing()
        memory = Owning(self.subject.whole() if is_recorded else self.subject.header())
        memory.subject = self.subject
        # Made here, the tensor is one that the tracer knows as a constant.
        key = torch.from_numpy(np.frombuffer(memory, np.uint8))
        fake_mode = getattr(beside, "fake_mode", None)
        return key if fake_mode is None or type(key) is not Tensor else fake_mode.from_tensor(key)

    def __deepcopy__(self, memo: dict[int, Any]) -> "Key[S]":
        return self


def made_whole(header: Tensor) -> Tensor:
    with torch.utils._python_dispatch._disable_current_modes():
        return as_tensor(_living[bytes(header.tolist())].whole())


# This is all that `torch.compiler.assume_constant_result` does, but that takes seconds to import.
made_whole._dynamo_marked_constant = True  # type: ignore[attr-defined]


def find(key: Tensor, kind: type[S], *, keep: bool = True) -> S:
    """The subject of a key. Unless this process has it, it is read from the key, and kept if asked."""
    if key.dtype != torch.uint8 or key.dim() != 1 or len(key) < HEADER.size:
        raise ValueError("this tensor is not a kinscan key")
    header = key[: HEADER.size].numpy(force=True).tobytes()
    if isinstance(subject := _living.get(header), kind):
        return subject
    mark, version, own_kind, _ = HEADER.unpack(header)
    if mark == MARK and version > VERSION:
        raise ValueError("this graph was saved by a later kinscan; upgrade kinscan to run it")
    if (mark, own_kind) != (MARK, kind.KIND):
        raise ValueError("this tensor is not the kind of kinscan key that the operator takes")
    rest, pieces = key[HEADER.size :].contiguous().numpy(force=True), []
    if not len(rest):
        raise RuntimeError(
            "this graph's kinscan module is gone: keep it until the backward pass has run,"
            " and save graphs with torch.export"
        )
    try:
        while len(rest):
            end = LENGTH.size + LENGTH.unpack_from(rest.data)[0]
            pieces.append(rest[LENGTH.size : end].copy())
            rest = rest[end:]
        subject = kind.from_pieces(pieces)
    except (IndexError, TypeError, ValueError, struct.error) as cause:
        raise ValueError(f"this kinscan key is damaged: {cause}") from cause
    if subject.header() != header:
        raise ValueError("this kinscan key is damaged: it does not match its hash")
    if keep:
        _lately_read.append(_living.setdefault(header, subject))
    return subject
