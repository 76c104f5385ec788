"""Registers an operator so that every way of differentiating it follows from three rules.

PyTorch's own `register_autograd` covers only reverse mode, and lets forward mode pass as a derivative
of zero. So kinscan's operators take over four of the dispatcher's keys: autograd's, that of the
`torch.func` transforms, and that of the older batching behind `is_grads_batched`, besides the devices'.
The compiler sees only the operator, and meets the same rules when it traces through it.
"""

import sys
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import torch
from torch import Tensor
from torch._C._functorch import get_interpreter_stack
from torch._compile import _disable_dynamo
from torch.autograd import forward_ad

Tensors = Sequence[Tensor | None]

# PyTorch's limit on nested batching.
MOST_LEVELS = 64

_library = torch.library.Library("kinscan", "FRAGMENT")


def untraced(function: Callable[..., Any]) -> Callable[..., Any]:
    """After a graph break the compiler takes up any Python frame, even those below an operator.

    This keeps it out of `function`. Loading the compiler takes seconds, so that is left to its users.
    """
    hidden = _disable_dynamo(lambda *own: function(*own))
    return lambda *own: (hidden if "torch._dynamo" in sys.modules else function)(*own)


class Rules:
    """An operator's derivatives, written with differentiable operations, so that higher orders follow.

    `arguments` are the operator's own, and then its results if `keeps_results`. A missing cotangent or
    tangent is None, and at least one is given.
    """

    keeps_results = False

    def recorded(self, arguments: Sequence[Any]) -> Sequence[Any]:
        """The arguments as autograd is to see them."""
        return arguments

    def pull(
        self, arguments: Sequence[Any], cotangents: Tensors, needed: Sequence[bool]
    ) -> Tensors:
        """The gradient for each argument, up to the last that has one."""
        raise NotImplementedError

    def push(self, arguments: Sequence[Any], tangents: Tensors) -> Tensors:
        """The tangent of each result, from that of each argument."""
        raise NotImplementedError

    def batched(
        self, size: int, axes: Sequence[int | None], arguments: Sequence[Any]
    ) -> Sequence[Tensor]:
        """The results of `size` calls, along a first axis. `axes` says where each argument has it."""
        raise NotImplementedError


def leading(tensor: Tensor, axis: int | None, size: int) -> Tensor:
    """An argument of `Rules.batched`, with the calls along its first axis."""
    return tensor.expand(size, *tensor.shape) if axis is None else tensor.movedim(axis, 0)


class Registered:
    """`kinscan::name`, which returns a list of tensors."""

    def __init__(
        self,
        name: str,
        arguments: str,
        compute: Callable[..., list[Tensor]],
        fake: Callable[..., list[Tensor]],
        rules: Rules,
        tags: Sequence[torch.Tag] = (),
    ) -> None:
        self.rules = rules
        _library.define(
            f"{name}({arguments}) -> Tensor[]", tags=(torch.Tag.pt2_compliant_tag, *tags)
        )
        _library.impl(name, untraced(compute), "CPU")
        _library.impl(name, untraced(compute), "CUDA")
        _library.impl(name, untraced(self.record), "Autograd")
        _library.impl(name, untraced(self.transform), "FuncTorchDynamicLayerFrontMode")
        _library.impl(name, untraced(self.unbatch), "Batched")
        torch.library.register_fake(f"kinscan::{name}", fake, lib=_library)
        self.call: Callable[..., list[Tensor]] = getattr(torch.ops.kinscan, name).default

    def record(self, *arguments: Any) -> list[Tensor]:
        return list(Derived.apply(self, *self.rules.recorded(arguments)))  # type: ignore[no-untyped-call]

    def transform(self, *arguments: Any) -> list[Tensor]:
        if any(own.key().name == "Functionalize" for own in get_interpreter_stack()):
            raise NotImplementedError("kinscan does not work under torch.func.functionalize")
        return self.record(*arguments)

    def unbatch(self, *arguments: Any) -> list[Tensor]:
        """Takes off one level of the older batching, which cannot do so for a list of results."""
        is_batched = torch._C._functorch.is_legacy_batchedtensor
        chosen = [
            at for at, own in enumerate(arguments) if torch.is_tensor(own) and is_batched(own)
        ]
        level, opened = 0, dict[int, Tensor]()
        while not opened:
            level += 1
            # A tensor that lacks the level is expanded to the given size.
            found = {at: torch._remove_batch_dim(arguments[at], level, 0, 0) for at in chosen}
            opened = {at: own for at, own in found.items() if own.shape[0] > 0}
            if level > MOST_LEVELS:
                raise ValueError("kinscan cannot take a batch of no gradients")
        results = self.rules.batched(
            next(iter(opened.values())).shape[0],
            [0 if at in opened else None for at in range(len(arguments))],
            [opened.get(at, own) for at, own in enumerate(arguments)],
        )
        # Forward mode restrides a tangent, which the older batching allows only with its axis outermost.
        return [torch._add_batch_dim(own.contiguous(), 0, level) for own in results]


class Derived(torch.autograd.Function):
    """One call. `torch.func` takes off its transforms one by one, and then calls `forward`."""

    @staticmethod
    def forward(operator: Registered, *arguments: Any) -> tuple[Tensor, ...]:
        with torch._C._AutoDispatchBelowAutograd():
            return tuple(operator.call(*arguments))

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
        ctx.rules = inputs[0].rules
        kept = inputs[1:] + (output if ctx.rules.keeps_results else ())
        # A key stays as it is: a hook on saved tensors may keep only a copy, which owns no plan.
        ctx.places = [
            at for at, own in enumerate(kept) if torch.is_tensor(own) and own.dtype != torch.uint8
        ]
        ctx.others = [None if at in ctx.places else own for at, own in enumerate(kept)]
        ctx.save_for_backward(*(kept[at] for at in ctx.places))
        ctx.save_for_forward(*(kept[at] for at in ctx.places))
        ctx.set_materialize_grads(False)

    @staticmethod
    @untraced
    def backward(ctx: Any, *cotangents: Tensor | None) -> tuple[Tensor | None, ...]:
        needed = ctx.needs_input_grad[1:]
        found = []
        if any(own is not None for own in cotangents):
            found = list(ctx.rules.pull(restored(ctx, ctx.saved_tensors), cotangents, needed))
        return None, *found, *[None] * (len(needed) - len(found))

    @staticmethod
    @untraced
    def jvp(ctx: Any, _: None, *tangents: Tensor | None) -> tuple[Tensor | None, ...]:
        # PyTorch turns forward mode off here, which would give an outer `jvp` zeros. So it is turned
        # on again, and this level's own tangents are taken off the arguments.
        with forward_ad._set_fwd_grad_enabled(True):
            primals = [forward_ad.unpack_dual(own, level=0).primal for own in ctx.saved_tensors]
            return tuple(ctx.rules.push(restored(ctx, primals), tangents))

    @staticmethod
    def vmap(
        info: Any, axes: Sequence[Any], operator: Registered, *arguments: Any
    ) -> tuple[tuple[Tensor, ...], int]:
        own = [axis if isinstance(axis, int) else None for axis in axes[1:]]
        return tuple(operator.rules.batched(info.batch_size, own, arguments)), 0


def restored(ctx: Any, tensors: Sequence[Tensor]) -> list[Any]:
    arguments = list(ctx.others)
    for at, own in zip(ctx.places, tensors, strict=True):
        arguments[at] = own
    return arguments


def register_table(
    name: str,
    arguments: str,
    compute: Callable[..., Tensor],
    fake: Callable[..., Tensor],
    tags: Sequence[torch.Tag] = (),
) -> Callable[..., Tensor]:
    """An operator that gives a new tensor of constants, which no graph then has baked in."""
    _library.define(f"{name}({arguments}) -> Tensor", tags=(torch.Tag.pt2_compliant_tag, *tags))
    _library.impl(name, untraced(compute), "CompositeExplicitAutograd")
    torch.library.register_fake(f"kinscan::{name}", fake, lib=_library)
    operator: Callable[..., Tensor] = getattr(torch.ops.kinscan, name).default
    return operator


def refuse_lost_tangents(*tensors: Tensor | None) -> None:
    """The compiler does not see the tangents of a function's arguments, and its code drops them.

    An exception from here would only make it split the graph. One from an operator stops it.
    """
    if not torch.compiler.is_dynamo_compiling():
        return
    if forward_ad._current_level < 0 or torch._C._are_functorch_transforms_active():
        return
    if all(own is None or forward_ad.unpack_dual(own).tangent is None for own in tensors):
        torch.ops.kinscan.refuse(
            "kinscan was compiled in forward mode but sees no tangent, and those of a compiled"
            " function's arguments are lost: make the dual tensors inside it, or use torch.func.jvp",
        )


def refuse(cause: str) -> NoReturn:
    raise RuntimeError(cause)


_library.define("refuse(str cause) -> ()", tags=(torch.Tag.pt2_compliant_tag,))
_library.impl("refuse", refuse, "CompositeImplicitAutograd")


class Formula(Rules):
    """Rules that come from the operator's function, written again with differentiable operations."""

    def results(self, *arguments: Any) -> Sequence[Tensor]:
        """The floating-point results, which come first."""
        raise NotImplementedError

    def linearised(self, arguments: Sequence[Any], chosen: Sequence[int]) -> tuple[Any, Any]:
        def of_chosen(*values: Tensor) -> list[Tensor]:
            given = dict(zip(chosen, values, strict=True))
            return list(self.results(*(given.get(at, own) for at, own in enumerate(arguments))))

        results, pull = torch.func.vjp(of_chosen, *(arguments[at] for at in chosen))[:2]
        return results, pull

    def pull(
        self, arguments: Sequence[Any], cotangents: Tensors, needed: Sequence[bool]
    ) -> Tensors:
        chosen = [at for at, wanted in enumerate(needed) if wanted]
        results, pull = self.linearised(arguments, chosen)
        given = [
            torch.zeros_like(result) if own is None else own
            for result, own in zip(results, cotangents, strict=False)
        ]
        found = dict(zip(chosen, pull(given), strict=True))
        return [found.get(at) for at in range(len(needed))]

    def push(self, arguments: Sequence[Any], tangents: Tensors) -> Tensors:
        # Forward mode cannot be nested in `forward_ad`. But the pull is linear, so its own pull serves.
        chosen = [at for at, own in enumerate(tangents) if own is not None]
        results, pull = self.linearised(arguments, chosen)
        push = torch.func.vjp(pull, [torch.zeros_like(own) for own in results])[1]
        found: Tensors = push(tuple(tangents[at] for at in chosen))[0]
        return found
