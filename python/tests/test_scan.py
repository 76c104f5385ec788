"""The scan and the reduction against serial loops."""

from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import kinscan

OFFSETS = np.array([0, 0, 1, 700, 700, 703, 9000, 9000])
UFUNCS: dict[Any, np.ufunc] = {
    "sum": np.add,
    "product": np.multiply,
    "min": np.minimum,
    "max": np.maximum,
}


@pytest.mark.parametrize("operator", UFUNCS)
@pytest.mark.parametrize("dtype", ["i4", "i8", "u4", "u8", "f4", "f8"])
def test_each_operator_and_type(operator: Any, dtype: str) -> None:
    choices = [-1, 1] if dtype[0] == "f" else [1, 3, 5, 7]
    values = np.random.default_rng(0).choice(choices, 9000).astype(dtype)
    pieces = [UFUNCS[operator].accumulate(values[a:b], dtype=dtype) for a, b in pairwise(OFFSETS)]
    result = kinscan.scan(values, OFFSETS, operator)
    assert result.dtype == dtype
    assert_array_equal(result, np.concatenate(pieces))


def test_the_kinds_of_scan(device: str) -> None:
    values, offsets = [1, 2, 3, 4, 5], [0, 3, 3, 5]

    def scan(**options: Any) -> Any:
        return kinscan.scan(values, offsets, device=device, **options).tolist()

    assert scan(exclusive=True) == [0, 1, 3, 0, 4]
    assert scan(reverse=True) == [6, 5, 3, 9, 5]
    assert scan(initial=10) == [11, 13, 16, 14, 19]
    assert scan(initial=[10, 20, 30], exclusive=True) == [10, 11, 13, 30, 34]
    assert kinscan.reduce(values, offsets, device=device).tolist() == [6, 0, 9]
    assert kinscan.scan(values, device=device).tolist() == [1, 3, 6, 10, 15]
    assert kinscan.reduce([], [0], device=device).shape == (0,)


def test_further_axes_go_element_by_element() -> None:
    points = np.arange(15.0).reshape(5, 3)
    expected = np.array([points[:2].sum(axis=0), points[2:].sum(axis=0)])
    assert_array_equal(kinscan.reduce(points, [0, 2, 5], initial=1), expected + 1)
    assert_array_equal(kinscan.reduce(points, [0, 2, 5], initial=expected), 2 * expected)


def test_logsumexp_and_half_precision(device: str) -> None:
    logs = np.random.default_rng(0).normal(0, 300, (9000, 3))
    pieces = [np.logaddexp.accumulate(logs[a:b]) for a, b in pairwise(OFFSETS)]
    assert_allclose(kinscan.scan(logs, OFFSETS, "logsumexp", device=device), np.concatenate(pieces))
    counts = kinscan.scan(np.ones(9000, np.float16), device=device)
    assert_array_equal(counts, np.arange(1, 9001).astype(np.float16), strict=True)


def test_the_recurrence_discounts_rewards(device: str) -> None:
    rewards = np.array([1, 2, 4, 8, 16], np.float32)
    returns = kinscan.linear_recurrence(0.5, rewards, [0, 3, 5], reverse=True, device=device)
    assert_array_equal(returns, np.array([3, 4, 4, 16, 16], np.float32), strict=True)
    states = kinscan.linear_recurrence([0, 2], [[1, 1], [1, 1]], initial=[5, 5], device=device)
    assert states.tolist() == [[1, 11], [1, 23]]


@pytest.mark.parametrize(("given", "wanted"), [("f2", "f2"), ("?", "f8"), ("i4", "f8")])
def test_a_number_as_gate_is_not_rounded_to_half_precision(given: str, wanted: str) -> None:
    states = kinscan.linear_recurrence(0.9999, np.ones(5000, given))
    assert states.dtype == wanted
    assert float(states[-1]) == pytest.approx((1 - 0.9999**5000) / 0.0001, rel=0.001)


def test_masks_alone_count_exactly() -> None:
    mask = np.ones(5001, bool)
    assert_array_equal(kinscan.linear_recurrence(mask, mask), np.arange(1.0, 5002), strict=True)
    assert kinscan.linear_recurrence(mask, mask.astype("f4")).dtype == "f4"


@pytest.mark.parametrize(("operator", "rows"), [("matrix_product", 4), ("rigid_product", 3)])
def test_matrices_multiply_earlier_by_later(device: str, operator: Any, rows: int) -> None:
    matrices = np.tile(np.eye(4), (41, 1, 1))
    matrices[:, :rows] += np.random.default_rng(0).normal(0, 0.2, (41, rows, 4))
    start, items = matrices[0], matrices[1:]
    expected = [
        product
        for segment in (items[:25], items[25:])
        for product in list(accumulate(segment, np.matmul, initial=start))[1:]
    ]
    found = kinscan.scan(
        items[:, :rows], [0, 25, 40], operator, initial=start[:rows], device=device
    )
    assert_allclose(found, np.array(expected)[:, :rows], rtol=0, atol=1e-11)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"values": 3}, ValueError, "one dimension"),
        ({"values": [True, False, True]}, TypeError, "not bool"),
        ({"offsets": [0, 2]}, ValueError, "which is 3"),
        ({"offsets": []}, ValueError, "which is 3"),
        ({"offsets": [1, 3]}, ValueError, "must be 0"),
        ({"offsets": [0, 5, 3]}, ValueError, "not sorted"),
        ({"operator": "mean"}, ValueError, "sum, product"),
        ({"operator": "matrix_product"}, ValueError, r"\(3, 4, 4\)"),
        ({"initial": 0.5}, TypeError, "does not fit"),
        ({"initial": [1, 2]}, ValueError, "initial has shape"),
        ({"values": np.ones(3, "u4"), "initial": -1}, ValueError, "range"),
        ({"device": "tpu"}, ValueError, "not a device"),
    ],
)
def test_wrong_arguments_raise(arguments: Any, error: type[Exception], message: str) -> None:
    with pytest.raises(error, match=message):
        kinscan.scan(**{"values": [1, 2, 3], **arguments})
