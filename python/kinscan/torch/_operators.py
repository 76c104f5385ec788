"""The passes as autograd and the compiler see them.

One operator runs them all. Compilers, tracers, transforms and tensor subclasses need it. Dispatching it
from Python takes longer than the kernels do on a batch of proteins, so plain tensors go through an
`autograd.Function` instead. Both ways end in `Engine.run`, which checks every tensor.
"""

from collections.abc import Sequence
from typing import Any, NoReturn

import torch
from torch import Tensor

from .._arrays import check_shape
from .._passes import LAYOUTS
from ._derivatives import Registered, Rules, Tensors, leading, refuse_lost_tangents, register_table
from ._engine import Engine
from ._keys import KEY_TAGS, Key, find, fixed
from ._tensors import check_reals, is_plain, widened

# The function takes the last `axes` axes of `given`, and gives `shape` for them.
ARGUMENTS = (
    "Tensor given, Tensor? second, Tensor? direction, Tensor plan, str function, str derivative,"
    " int axes, SymInt[] shape"
)

SECOND_ORDER = {"tangent": "second_tangent", "gradient": "hessian_product"}


def result_shape(
    given: Tensor, derivative: str, axes: int, shape: Sequence[int]
) -> tuple[int, ...]:
    return (*given.shape[:-axes], *shape) if LAYOUTS[derivative][-1] else tuple(given.shape)


def compute(*arguments: Any) -> list[Tensor]:
    *inputs, plan, function, derivative, axes, shape = arguments
    result = find(plan, Engine).run(
        function, derivative, *(own for own in inputs if own is not None)
    )
    check_shape("the result", result.shape, result_shape(inputs[0], derivative, axes, shape))
    return [result]


def fake(given: Tensor, *arguments: Any) -> list[Tensor]:
    return [given.new_empty(result_shape(given, *arguments[-3:]))]


def refuse(_: Tensor) -> NoReturn:
    raise NotImplementedError("kinscan's plans and ensembles have no third derivative")


# The compiler traces a backward pass that may never run, so the error waits in an operator.
third_derivative = register_table("third_derivative", "Tensor like", refuse, torch.empty_like)


class SecondOrderPoint(torch.autograd.Function):
    """The point of a second-order pass, which has no derivative with respect to it.

    The pass is linear in its other two inputs, and autograd cannot tell it which derivatives are wanted.
    But autograd comes here only if it wants this one.
    """

    generate_vmap_rule = True

    @staticmethod
    def forward(given: Tensor) -> Tensor:
        return given.view_as(given)

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        pass

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        return third_derivative(gradient)

    @staticmethod
    def jvp(ctx: Any, tangent: Tensor) -> NoReturn:
        refuse(tangent)


def apply(arguments: Sequence[Any], derivative: str, *others: Tensor | None) -> Tensor:
    """Another pass of the same function, at the same point."""
    given, _, _, plan, function, _, *sizes = arguments
    second, direction = (*others, None)[:2]
    return operator(given, second, direction, plan, function, derivative, *sizes)[0]


class PassRules(Rules):
    """Each pass's derivatives are other passes."""

    def recorded(self, arguments: Sequence[Any]) -> Sequence[Any]:
        if arguments[2] is None:
            return arguments
        return SecondOrderPoint.apply(arguments[0]), *arguments[1:]  # type: ignore[no-untyped-call]

    def pull(
        self, arguments: Sequence[Any], cotangents: Tensors, needed: Sequence[bool]
    ) -> Tensors:
        (pull,), second, direction = cotangents, arguments[1], arguments[2]
        assert pull is not None
        passes: list[tuple[Any, ...] | None] = {  # type: ignore[assignment]
            "value": [("gradient", pull)],
            "tangent": [("hessian_product", pull, second), ("gradient", pull)],
            "gradient": [("hessian_product", second, pull), ("tangent", pull)],
            "second_tangent": [
                None,
                ("hessian_product", pull, direction),
                ("hessian_product", pull, second),
            ],
            "hessian_product": [
                None,
                ("second_tangent", direction, pull),
                ("hessian_product", second, pull),
            ],
        }[arguments[5]]
        found = [
            apply(arguments, *own) if own and wanted else None
            for own, wanted in zip(passes, needed, strict=False)
        ]
        if direction is not None and needed[0]:
            # Only `SecondOrderPoint` sees this. It depends on `pull`, so it stays in the backward pass.
            found[0] = pull.reshape(-1)[:1].sum().expand(arguments[0].shape)
        return found

    def push(self, arguments: Sequence[Any], tangents: Tensors) -> Tensors:
        derivative, others = arguments[5], [own for own in arguments[1:3] if own is not None]
        terms = [
            apply(arguments, derivative, *others[:at], rate, *others[at + 1 :])
            for at, rate in enumerate(tangents[1:3])
            if rate is not None
        ]
        if tangents[0] is not None:
            higher = "tangent" if derivative == "value" else SECOND_ORDER[derivative]
            terms.append(apply(arguments, higher, *others, tangents[0]))
        return [sum(terms[1:], terms[0])]

    def batched(
        self, size: int, axes: Sequence[int | None], arguments: Sequence[Any]
    ) -> Sequence[Tensor]:
        inputs = zip(arguments[:3], axes, strict=False)
        stacked = [own if own is None else leading(own, axis, size) for own, axis in inputs]
        return operator(*stacked, *arguments[3:])


RULES = PassRules()
operator = Registered("run", ARGUMENTS, compute, fake, RULES, KEY_TAGS).call

member_offsets = register_table(
    "member_offsets",
    "Tensor like, Tensor plan, SymInt count",
    lambda like, plan, count: find(plan, Engine).offsets(like.device),
    lambda like, plan, count: like.new_empty(count, dtype=torch.int64),
    KEY_TAGS,
)


class Direct(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, given: Tensor, call: tuple[Key[Engine], str, Any]) -> Tensor:
        ctx.call, ctx.kind = call, (given.shape, given.dtype, given.device)
        ctx.save_for_backward(given)
        return call[0].subject.run(call[1], "value", given)

    @staticmethod
    def backward(ctx: Any, pull: Tensor) -> tuple[Tensor, None]:
        (given,), (key, function, shapes) = ctx.saved_tensors, ctx.call
        # Converting a module swaps its parameters' memory without autograd noticing.
        if (given.shape, given.dtype, given.device) != ctx.kind:
            raise RuntimeError("a tensor changed its shape, type or device after the forward pass")
        if torch.is_grad_enabled() or not is_plain(pull):
            options = function, "gradient", len(shapes[0]), shapes[1]
            return operator(given, pull, None, key.argument(given), *options)[0], None
        return key.subject.run(function, "gradient", given, pull), None


def run(
    function: str, key: Key[Engine], name: str, given: Tensor, shapes: Sequence[tuple[int, ...]]
) -> Tensor:
    """A function, from a stack of the first shape to one of the second."""
    given = widened(given)
    if isinstance(given, Tensor) and is_plain(given):
        result: Tensor = Direct.apply(given, (key, function, shapes))  # type: ignore[no-untyped-call]
        return result
    check_reals(name, given)
    check_shape(name, given.shape, shapes[0], stacked=True)
    refuse_lost_tangents(given)
    options = function, "value", len(shapes[0]), fixed(shapes[1])
    return operator(given, None, None, key.argument(given), *options)[0]
