"""Forests, plans, ensembles and batches on NumPy arrays."""

from typing import Any

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import random_forest, serial_frames

import kinscan


def test_forward_and_frames_match_a_serial_loop(device: str) -> None:
    forest, internal = random_forest(300, seed=1)
    plan, expected = kinscan.Plan(forest, device), serial_frames(forest, internal)
    assert_allclose(plan.frames(internal), expected, rtol=0, atol=1e-11)
    assert_allclose(plan.forward(internal), expected[:, :3, 3], rtol=0, atol=1e-11)


@pytest.mark.parametrize(("dtype", "error"), [(np.float32, 1e-3), (np.float64, 1e-11)])
def test_round_trip_keeps_the_precision(
    ubiquitin: kinscan.Protein, device: str, dtype: type, error: float
) -> None:
    plan = kinscan.Plan(ubiquitin.forest, device)
    rebuilt = plan.forward(plan.inverse(ubiquitin.positions.astype(dtype)))
    assert rebuilt.dtype == dtype
    assert_allclose(rebuilt, ubiquitin.positions, rtol=0, atol=error)


def test_gradient_matches_central_differences(device: str) -> None:
    forest, internal = random_forest(30, seed=2)
    plan, forces = kinscan.Plan(forest, device), np.random.default_rng(0).normal(size=(30, 3))
    steps = 1e-6 * np.eye(internal.size).reshape(-1, *internal.shape)
    slopes = (plan.forward(internal + steps) - plan.forward(internal - steps)) / 2e-6
    expected = (slopes * forces).sum(axis=(1, 2)).reshape(internal.shape)
    assert_allclose(plan.gradient(internal, forces), expected, rtol=0, atol=1e-6)


@pytest.mark.parametrize("stack", [(2, 3), (1,), (0,)])
def test_leading_axes_are_independent_calls(device: str, stack: tuple[int, ...]) -> None:
    forest, internal = random_forest(50, seed=3)
    plan = kinscan.Plan(forest, device)
    rows = internal + np.random.default_rng(0).normal(0, 0.1, (*stack, *internal.shape))
    positions = plan.forward(rows)
    results = plan.frames(rows), plan.inverse(positions), plan.gradient(rows, positions)
    assert positions.shape == (*stack, 50, 3)
    for place in np.ndindex(stack):
        assert_allclose(positions[place], plan.forward(rows[place]), atol=1e-11)
        assert_array_equal(results[0][place], plan.frames(rows[place]))
        assert_array_equal(results[1][place], plan.inverse(positions[place]))
        assert_allclose(results[2][place], plan.gradient(rows[place], positions[place]), atol=1e-9)


def test_a_stack_of_a_large_forest(device: str) -> None:
    forest, internal = random_forest(300_000, seed=3)
    plan, rows = kinscan.Plan(forest, device), np.stack([internal, internal + 0.1])
    positions = plan.forward(rows)
    assert_array_equal(positions[1], plan.forward(rows[1]))
    assert_array_equal(plan.gradient(rows, positions)[1], plan.gradient(rows[1], positions[1]))


def test_any_memory_layout_gives_the_same_result() -> None:
    forest, internal = random_forest(50, seed=4)
    plan = kinscan.Plan(forest)
    unaligned = np.frombuffer(b"\0" + internal.tobytes(), offset=1).reshape(internal.shape)
    strided = np.repeat(internal, 2, axis=0)[::2]
    for same in np.asfortranarray(internal), internal.astype(">f8"), unaligned, strided:
        assert_array_equal(plan.forward(same), plan.forward(internal))
    assert_array_equal(plan.forward(internal.tolist()), plan.forward(internal))


def test_an_ensemble_is_the_plan_at_its_free_indices(
    ubiquitin: kinscan.Protein, device: str
) -> None:
    forest, base = ubiquitin.forest, ubiquitin.internal()
    free = ubiquitin.free_indices(kinscan.MoveMask().free("torsions").free("placement"))[::-1]
    values = np.random.default_rng(0).uniform(-3, 3, (3, len(free)))
    ensemble, plan = kinscan.Ensemble(forest, base, free, device), kinscan.Plan(forest)
    positions = ensemble.forward(values)
    gradient = ensemble.gradient(values, positions)
    for conformer, own in enumerate(values):
        base.flat[free] = own
        assert_allclose(positions[conformer], plan.forward(base), rtol=0, atol=1e-10)
        whole = plan.gradient(base, positions[conformer])
        assert_allclose(gradient[conformer], whole.flat[free], rtol=1e-9, atol=1e-7)


def test_a_batch_is_its_members_side_by_side() -> None:
    forests, rows = zip(
        *(random_forest(nodes, seed=nodes) for nodes in (40, 0, 1, 25)), strict=True
    )
    batch = kinscan.Batch(forests)
    joined = batch.join(rows)
    positions = np.split(kinscan.Plan(batch.forest).forward(joined), batch.offsets[1:-1])
    for member, split in enumerate(batch.split(joined)):
        assert_array_equal(split, rows[member])
        assert_allclose(positions[member], kinscan.Plan(forests[member]).forward(split), atol=1e-11)
    assert kinscan.Batch([]).join([]).shape == (0, 4)


def test_a_forest_describes_itself() -> None:
    forest = kinscan.Forest([-1, 0, 1, 1, 3, 2], jumps=[5], reference_children=[2])
    assert (forest.node_count, forest.row_count) == (6, 8)
    assert forest.roots_and_jumps.tolist() == [0, 5]
    assert forest.reference_children.tolist() == [1, 2, 4]
    assert forest.index(2, "torsion") == 10
    assert forest.index([0, 5], "rotation_y").tolist() == [25, 29]
    assert forest == kinscan.Forest(
        forest.parents, forest.roots_and_jumps, forest.reference_children
    )
    assert forest != kinscan.Forest(forest.parents, forest.roots_and_jumps, reference_children=[3])


CHAIN = kinscan.Forest([-1, 0, 1])
ROWS = np.ones((4, 4))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: kinscan.Forest([1, 0, 7]), ValueError, "parent 7.*cycle"),
        (lambda: kinscan.Forest([-1.0, 0.5]), TypeError, "parents must be integers"),
        (lambda: kinscan.Forest([[-1, 0]]), ValueError, "one dimension"),
        (lambda: kinscan.Forest([-1, 0], jumps=[False, True]), TypeError, "integers, not bool"),
        (lambda: kinscan.Forest([-1, 0], jumps=[2]), ValueError, "jumps has 2"),
        (lambda: CHAIN.index(0, "torsion"), ValueError, "node 0 has no torsion"),
        (lambda: CHAIN.index(-1, "torsion"), ValueError, "there are 3 nodes"),
        (lambda: CHAIN.index(1, "twist"), ValueError, "length, angle"),
        (lambda: kinscan.Plan([-1, 0]), TypeError, "must be a Forest"),  # type: ignore[arg-type]
        (lambda: kinscan.Plan(CHAIN, "gpu"), ValueError, "not a device"),
        (lambda: kinscan.Plan(CHAIN, "cuda:99"), RuntimeError, "CUDA is unavailable"),
        (lambda: kinscan.Plan(CHAIN).forward(ROWS[:3]), ValueError, r"\(3, 4\).*\(\.\.\., 4, 4\)"),
        (lambda: kinscan.Plan(CHAIN).forward(ROWS.ravel()), ValueError, "shape"),
        (lambda: kinscan.Plan(CHAIN).forward(ROWS.astype("f2")), TypeError, "not float16"),
        (lambda: kinscan.Plan(CHAIN).forward(ROWS + 1j), TypeError, "not complex"),
        (lambda: kinscan.Plan(CHAIN).inverse(ROWS), ValueError, "positions has shape"),
        (lambda: kinscan.Plan(CHAIN).gradient(ROWS, ROWS), ValueError, "position_gradient"),
        (lambda: kinscan.Ensemble(CHAIN, ROWS * np.nan, [1]), ValueError, "not finite"),
        (lambda: kinscan.Ensemble(CHAIN, ROWS, [1, 1]), ValueError, "twice"),
        (lambda: kinscan.Ensemble(CHAIN, ROWS, [16]), ValueError, "past the last"),
        (lambda: kinscan.Ensemble(CHAIN, ROWS, [-1]), ValueError, "negative"),
        (lambda: kinscan.Ensemble(CHAIN, ROWS, [6]).forward([1.0, 2.0]), ValueError, "values"),
        (lambda: kinscan.Batch([CHAIN]).join([]), ValueError, "1 members, not 0"),
    ],
)
def test_wrong_arguments_raise(call: Any, error: type[Exception], message: str) -> None:
    with pytest.raises(error, match=message):
        call()
