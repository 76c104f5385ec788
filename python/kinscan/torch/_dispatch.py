"""An operator on raw memory, with a short cut past the dispatcher for ordinary tensors.

Compilers, exporters and tensor subclasses need an operator. But on a batch of crops a call is nearly
all host time, and dispatching from Python would double it. So an eager call on ordinary tensors goes
straight to the native half, and is checked once for each set of shapes, types and devices. Its backward
pass matters most: PyTorch runs that on another thread, where each line costs several times as much.
"""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import torch
from torch import Tensor

from ._derivatives import Registered, Rules, Tensors, refuse_lost_tangents
from ._tensors import PLAIN_TYPES, current_queue, is_watched, memory, packed

# Each tensor's address, and its size in bytes.
Spans = list[tuple[int, int] | None]

# Packed batches have new shapes at every step, so an operator remembers only this many.
MOST_SHORT_CUTS = 256


class Operator:
    """`kinscan::name`, which takes `tensors`, then `options`, and returns a list of tensors.

    Args:
        tensors: Their part of the schema. The first is not optional, and decides the device.
        options: Likewise, the arguments that are no tensors.
        prepare: Checks the arguments, and returns a layout and empty results. It must work on fake
            tensors too.
        native: Takes that layout, a target, and the spans of the tensors and then of the results. It
            refuses a span of the wrong size.
        rules: Its derivatives.
        gradient: What `rules.pull` calls, which the short cut runs directly. It takes the tensors, the results' gradients and the options. Those of
            the results after the first may be None. It has the same layout, and returns a gradient
            for each floating-point tensor.
    """

    def __init__(
        self,
        name: str,
        tensors: str,
        options: str,
        prepare: Callable[..., tuple[Any, list[Tensor]]],
        native: Callable[[Any, Any, Spans], None],
        rules: Rules,
        gradient: "Operator | None" = None,
    ) -> None:
        self.tensor_count = tensors.count("Tensor")
        self.prepare, self.native, self.rules, self.gradient = prepare, native, rules, gradient
        self.short_cuts: dict[Hashable, ShortCut] = {}
        self.registered = Registered(
            name, f"{tensors}, {options}", self.compute, lambda *own: prepare(*own)[1], rules
        ).call

    def __call__(self, tensors: Tensors, options: tuple[Any, ...]) -> Sequence[Tensor]:
        if is_watched() or (spans := ordinary_spans(tensors)) is None:
            refuse_lost_tangents(*[own for own in tensors if is_real(own)])
            return self.registered(*tensors, *options)
        key = (
            options,
            *[own if own is None else (own.shape, own.dtype, own.device) for own in tensors],
        )
        if (short_cut := self.short_cuts.get(key)) is None:
            if len(self.short_cuts) >= MOST_SHORT_CUTS:
                self.short_cuts.clear()
            short_cut = self.short_cuts[key] = ShortCut(self, tensors, options)
        reals = [tensors[at] for at in short_cut.reals]
        return apply_recorded((tensors, (self, options, short_cut, spans)), *reals)

    def compute(self, *arguments: Any) -> list[Tensor]:
        layout, results = self.prepare(*arguments)
        tensors = [own if own is None else packed(own) for own in arguments[: self.tensor_count]]
        spans = [None if own is None else memory(own) for own in tensors + results]
        self.native(layout, target_of(results[0]), spans)
        return results


def target_of(tensor: Tensor) -> tuple[None, Any]:
    """Where the native half is to run. Each call takes new scratch, so that none is ever shared."""
    if not tensor.is_cuda:
        return None, None
    return None, (current_queue(tensor), lambda size: tensor.new_empty(size, dtype=torch.uint8))


class ShortCut:
    """What an operator has found out about arguments of one set of shapes, types and devices."""

    def __init__(self, operator: Operator, tensors: Tensors, options: tuple[Any, ...]) -> None:
        self.layout, results = operator.prepare(*tensors, *options)
        if not (results[0].is_cuda or results[0].is_cpu):
            raise ValueError(f"kinscan runs on cpu and cuda, but not on {results[0].device}")
        self.results = [(tuple(own.shape), own.dtype, own.nbytes) for own in results]
        self.given = [at for at, own in enumerate(tensors) if own is not None]
        self.reals = [at for at, own in enumerate(tensors) if is_real(own)]

    def forward(self, operator: Operator, first: Tensor, spans: Spans) -> tuple[Tensor, ...]:
        results, spans = [], spans.copy()
        for shape, dtype, size in self.results:
            results.append(result := first.new_empty(shape, dtype=dtype))
            spans.append((result.data_ptr(), size))
        operator.native(self.layout, target_of(first), spans)
        return tuple(results)

    def backward(
        self, gradient: Operator, saved: Sequence[Any], spans: list[Any], pulls: Tensors
    ) -> list[Tensor] | None:
        """None unless the saved tensors are where they were, and the results' gradients are ordinary.

        Hooks can move saved tensors, and converting a module swaps its parameters' memory. Autograd
        itself has checked each gradient's shape, type and device.
        """
        for at in self.given:
            if saved[at].data_ptr() != spans[at][0]:
                return None
        if (pulled := ordinary_spans(pulls)) is None:
            return None
        gradients, spans = [], spans + pulled
        for at in self.reals:
            gradients.append(own := torch.empty_like(saved[at]))
            spans.append((own.data_ptr(), own.nbytes))
        gradient.native(self.layout, target_of(saved[0]), spans)
        return gradients


def is_real(tensor: Tensor | None) -> bool:
    return tensor is not None and tensor.is_floating_point()


def ordinary_spans(tensors: Tensors) -> Spans | None:
    """None if any tensor is more than the numbers in its memory, one after another."""
    spans: Spans = []
    try:
        for tensor in tensors:
            if tensor is None:
                spans.append(None)
            elif (
                type(tensor) in PLAIN_TYPES
                and tensor.is_contiguous()
                and not tensor.is_neg()
                # Meta tensors have no memory, and nor have the zeros that autograd makes for `sgn`.
                and (address := tensor.data_ptr())
            ):
                spans.append((address, tensor.nbytes))
            else:
                return None
    except RuntimeError:
        # Sparse and batched tensors have no address at all.
        return None
    return spans


class Recorded(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, call: tuple[Any, Any], *reals: Tensor) -> tuple[Tensor, ...]:
        """`call` holds all the tensors. Autograd is shown only the `reals` among them, which is quicker."""
        tensors, ctx.call = call
        operator, _, short_cut, spans = call[1]
        results: tuple[Tensor, ...] = short_cut.forward(operator, tensors[0], spans)
        ctx.save_for_backward(*tensors)
        if len(results) > 1:
            ctx.set_materialize_grads(False)
        return results

    @staticmethod
    def backward(ctx: Any, pull: Tensor | None, *others: Tensor | None) -> tuple[Any, ...]:
        operator, options, short_cut, spans = ctx.call
        saved, gradient = ctx.saved_tensors, operator.gradient
        # Whatever could trace or differentiate this pass must meet the operator.
        if not (pull is None or gradient is None or torch.is_grad_enabled() or is_watched()):
            pulls = (pull.contiguous(), *others, None)[: gradient.tensor_count - len(saved)]
            if gradients := short_cut.backward(gradient, saved, spans, pulls):
                return None, *gradients
        needed = [at in short_cut.reals for at in range(len(saved))]
        found = operator.rules.pull((*saved, *options), (pull, *others), needed)
        return None, *(found[at] for at in short_cut.reals)


# `Function.apply` itself only adds the handling of torch.func, which the caller has ruled out.
apply_recorded: Callable[..., tuple[Tensor, ...]] = super(torch.autograd.Function, Recorded).apply
