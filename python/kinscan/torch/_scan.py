"""The segmented scan, the reduction and the linear recurrence in PyTorch."""

import torch
from torch import Tensor

from .._arrays import check_type
from .._scan import MATRIX_SHAPES, Operator, check_gates, check_operator
from ._scan_call import Call, accumulated
from ._scan_operators import scanned
from ._tensors import widened


def scan(
    values: Tensor,
    offsets: Tensor | None = None,
    operator: Operator = "sum",
    *,
    exclusive: bool = False,
    reverse: bool = False,
    initial: Tensor | float | None = None,
) -> Tensor:
    """Combines each item with those before it in its segment, along the first axis, differentiably.

    The arguments are those of `kinscan.scan`. It runs where `values` is, on the current stream.

    `offsets` is an int32 or int64 tensor on the same device, as `cu_seqlens` is. A GPU checks it
    without a wait: bad offsets make the results NaN, and the first scan on that card after the check
    has run raises `ValueError`.
    """
    kind = "exclusive" if exclusive else "inclusive"
    return _combine(values, offsets, initial, operator, kind, reverse)


def reduce(
    values: Tensor,
    offsets: Tensor | None = None,
    operator: Operator = "sum",
    *,
    reverse: bool = False,
    initial: Tensor | float | None = None,
) -> Tensor:
    """Combines each segment's items into one result. The arguments are those of `scan`.

    An empty segment gives its initial value, or else the operator's identity.
    """
    return _combine(values, offsets, initial, operator, "reduce", reverse)


def linear_recurrence(
    gates: Tensor | float,
    inputs: Tensor,
    offsets: Tensor | None = None,
    *,
    initial: Tensor | float | None = None,
    reverse: bool = False,
) -> Tensor:
    """The states `x[i] = gates[i] * x[i - 1] + inputs[i]` of each segment, differentiably.

    The arguments are those of `kinscan.linear_recurrence`, and `offsets` is as in `scan`. The result
    has the type of `gates * inputs`, or the default float type if neither has floats. Half precision is
    accumulated in float32.
    """
    check_type("inputs", inputs, Tensor)
    if isinstance(gates, int | float):
        # A gate such as 0.999 would round to 1 in half precision.
        dtype = inputs.dtype if inputs.is_floating_point() else torch.get_default_dtype()
        gates = _as_tensor(gates, inputs, accumulated(dtype))
    check_type("gates", gates, Tensor)
    if not (inputs.is_floating_point() or gates.is_floating_point()):
        gates = gates.to(torch.promote_types(gates.dtype, torch.get_default_dtype()))
    dtype = wanted = inputs.dtype
    if gates.dtype is not dtype:
        dtype = torch.promote_types(gates.dtype, dtype)
        if gates.dim() > 0 or not inputs.is_floating_point():
            wanted = dtype
        gates, inputs = gates.to(dtype), inputs.to(dtype)
    if gates.shape != inputs.shape or not inputs.shape:
        check_gates(gates.shape, inputs.shape)
        gates = gates.expand(inputs.shape)
    starts = _starts(initial, inputs, "recurrence")
    states = scanned(
        Call(inputs, gates, _offsets(offsets), starts, "recurrence", "inclusive", bool(reverse))
    )
    return states if wanted is dtype else states.to(wanted)


def _combine(
    values: Tensor,
    offsets: Tensor | None,
    initial: Tensor | float | None,
    operator: str,
    kind: str,
    reverse: bool,
) -> Tensor:
    check_type("values", values, Tensor)
    check_operator(operator)
    values = widened(values)
    starts = _starts(initial, values, operator)
    return scanned(Call(values, None, _offsets(offsets), starts, operator, kind, bool(reverse)))


def _offsets(offsets: Tensor | None) -> Tensor | None:
    if offsets is not None:
        check_type("offsets", offsets, Tensor)
    return offsets


def _as_tensor(value: Tensor | float, beside: Tensor, dtype: torch.dtype) -> Tensor:
    if isinstance(value, Tensor):
        return value.to(dtype)
    if isinstance(value, float) and torch.compiler.is_compiling():
        # The compiler keeps a factor symbolic, but compiles `new_full` again for every number.
        return beside.new_ones((), dtype=dtype) * value
    return beside.new_full((), value, dtype=dtype)


def _starts(initial: Tensor | float | None, values: Tensor, operator: str) -> Tensor | None:
    """One row of initial values, or one for each segment, in the type that is accumulated."""
    if initial is None:
        return None
    dtype = accumulated(values.dtype)
    if isinstance(initial, int | float):
        fits = dtype.is_floating_point or isinstance(initial, int)
    else:
        check_type("initial", initial, Tensor)
        fits = not initial.is_complex() and (
            dtype.is_floating_point or not initial.is_floating_point()
        )
    if not fits:
        raise TypeError(f"initial has a type that does not fit values of {values.dtype}")
    starts = _as_tensor(initial, values, dtype)
    if starts.dim() == 0 and operator not in MATRIX_SHAPES:
        return starts.expand(values.shape[1:])
    return starts
