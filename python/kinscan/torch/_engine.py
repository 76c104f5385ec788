"""Runs the passes on tensors' own memory, on whichever device they are."""

import itertools
import math
import threading
import weakref
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from .. import _native
from .._forest import Forest
from .._passes import Passes, Variation, everything_free

# The kernels move a row of internal coordinates as one vector.
ROW_ALIGNMENT = 16

# One pass for tensors of one shape, type and device. The second is the position gradient, if any.
Pass = Callable[[Tensor, Tensor | None], Tensor]

_handles = itertools.count()
_engines: "weakref.WeakValueDictionary[int, Engine]" = weakref.WeakValueDictionary()


class Resident:
    """A plan or ensemble on one card. Its scratch memory serves one call at a time."""

    def __init__(self, native: _native.CudaPasses, card: int) -> None:
        self.native, self.card = native, card
        self.lock = threading.Lock()
        self.follow(torch.cuda.current_stream(card))

    def follow(self, stream: torch.cuda.Stream) -> None:
        self.stream, self.raw_stream = stream, stream.cuda_stream

    def bind(self, name: str, shape: tuple[int, ...], count: int, alignment: int) -> Pass:
        card, lock, queue = self.card, self.lock, self.native.queue
        # As in PyTorch's generated code: the public call costs more than the launch does.
        current_raw_stream = torch._C._cuda_getCurrentRawStream

        def run(given: Tensor, forces: Tensor | None) -> Tensor:
            given = given.contiguous()
            if (address := given.data_ptr()) % alignment:
                given = given.clone()
                address = given.data_ptr()
            if forces is None:
                output, force_address = given.new_empty(shape), 0
            else:
                forces = forces.contiguous()
                output, force_address = torch.empty_like(given), forces.data_ptr()
            raw_stream = current_raw_stream(card)
            with lock:
                # A graph cannot wait for work outside it, and capturing one runs nothing.
                if raw_stream != self.raw_stream and not is_capturing(card):
                    stream = torch.cuda.current_stream(card)
                    stream.wait_stream(self.stream)
                    self.follow(stream)
                queue(name, raw_stream, (address, force_address, output.data_ptr()), count)
            return output

        return run


def run_on_host(
    host: Passes, name: str, shape: tuple[int, ...], given: Tensor, forces: Tensor | None
) -> Tensor:
    given_array = given.contiguous().numpy(force=True)
    force_array = None if forces is None else forces.contiguous().numpy(force=True)
    return torch.from_numpy(host.run(name, given_array, force_array, shape))


def is_capturing(card: int) -> bool:
    with torch.cuda.device(card):
        return torch.cuda.is_current_stream_capturing()


class Engine:
    """One forest's passes, planned for each device and precision on first use."""

    def __init__(self, forest: Forest, variation: Variation | None) -> None:
        self.forest, self.variation = forest, variation
        self.host = Passes(forest, variation, "cpu")
        self.residents: dict[tuple[int, bool, bool], Resident] = {}
        # An operator's arguments can hold a number, but no object.
        self.handle = next(_handles)
        _engines[self.handle] = self

    @staticmethod
    def find(handle: int) -> "Engine":
        if (engine := _engines.get(handle)) is None:
            raise RuntimeError("the kinscan module that this graph was compiled with is gone")
        return engine

    def bind(self, name: str, given: Tensor, shape: tuple[int, ...]) -> Pass:
        """A pass for tensors like `given`, whose shape and type are checked. `shape` is the result's."""
        if not given.is_cuda:
            return partial(run_on_host, self.host, name, shape)
        if 0 in shape:
            return lambda given, forces: given.new_empty(shape)
        key = given.get_device(), given.dtype is torch.float64, self.host.stacks(name, given.dim())
        resident = self.residents.get(key) or self.plan(*key)
        gives_values = self.variation is not None and name == "gradient"
        takes_rows = self.variation is None and name != "inverse"
        count = math.prod(shape[: -1 if gives_values else -2])
        return resident.bind(name, shape, count, ROW_ALIGNMENT if takes_rows else 1)

    def plan(self, card: int, double: bool, stacked: bool) -> Resident:
        if is_capturing(card):
            raise RuntimeError(
                "call this kinscan module once with such a tensor before capturing a CUDA graph:"
                " its first call compiles kernels and allocates memory"
            )
        variation = everything_free(self.forest) if stacked else self.variation
        native = _native.CudaPasses(self.forest._native, variation, double, card)
        return self.residents.setdefault((card, double, stacked), Resident(native, card))
