"""The differentiable passes, on each device."""

import copy
import gc
from typing import Any

import numpy as np
import pytest
import torch
from support import random_forest
from torch import Tensor
from torch.testing import assert_close

import kinscan
from kinscan.torch import Ensemble, Plan


def torsion_ensemble(protein: kinscan.Protein, device: str) -> tuple[Ensemble, Tensor]:
    """The module, and three conformers."""
    base, mask = protein.internal(), kinscan.MoveMask().free("torsions").free("placement")
    free = protein.free_indices(mask)
    values = base.flat[free] + np.random.default_rng(0).normal(0, 0.3, (3, len(free)))
    return Ensemble(protein.forest, base, free), torch.tensor(values, device=device)


def with_gradient(function: Any, values: Tensor) -> tuple[Tensor, Tensor]:
    leaf = values.detach().requires_grad_()
    positions = function(leaf)
    return positions.detach(), torch.autograd.grad(positions.sin().sum(), leaf)[0]


def test_gradcheck_of_all_internal_coordinates(peptide: kinscan.Protein, device: str) -> None:
    for forest, rows in (peptide.forest, peptide.internal()), random_forest(40, seed=5):
        internal = torch.tensor(rows, device=device, requires_grad=True)
        assert torch.autograd.gradcheck(Plan(forest), internal)


@pytest.mark.parametrize("most", [0, 100], ids=["own tiles", "shared tiles"])
def test_gradcheck_of_a_stack(device: str, most: int, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr("kinscan._passes.MOST_PACKED_NODES", most)
    forest, rows = random_forest(20, seed=6)
    internal = torch.tensor(np.stack([rows, rows + 0.1]), device=device, requires_grad=True)
    assert torch.autograd.gradcheck(Plan(forest), internal)


def test_gradcheck_of_torsions_alone(peptide: kinscan.Protein, device: str) -> None:
    ensemble, values = torsion_ensemble(peptide, device)
    assert torch.autograd.gradcheck(ensemble, values.requires_grad_())


@pytest.mark.parametrize(("dtype", "error"), [(torch.float32, 1e-3), (torch.float64, 1e-11)])
def test_round_trip(
    ubiquitin: kinscan.Protein, device: str, dtype: torch.dtype, error: float
) -> None:
    plan = Plan(ubiquitin.forest)
    positions = torch.tensor(ubiquitin.positions, dtype=dtype, device=device)
    for given in positions, torch.stack([positions, positions + 1]), positions.expand(0, -1, -1):
        assert_close(plan(plan.inverse(given)), given, rtol=0, atol=error)


def test_views_give_the_same_result(ubiquitin: kinscan.Protein, device: str) -> None:
    plan = Plan(ubiquitin.forest)
    internal = torch.tensor(ubiquitin.internal(), dtype=torch.float32, device=device)
    unaligned = torch.cat([internal.new_zeros(1), internal.flatten()])[1:].view_as(internal)
    for view in unaligned, internal.T.contiguous().T:
        assert_close(with_gradient(plan, view), with_gradient(plan, internal), rtol=0, atol=0)


def test_a_broadcast_gradient_and_an_edited_result(peptide: kinscan.Protein, device: str) -> None:
    internal = torch.tensor(peptide.internal(), device=device, requires_grad=True)
    Plan(peptide.forest)(internal).add_(1).sum().backward()
    ones = np.ones_like(peptide.positions)
    expected = kinscan.Plan(peptide.forest).gradient(peptide.internal(), ones)
    assert_close(internal.grad, torch.tensor(expected, device=device))


def test_nothing_is_copied_on_the_cpu(peptide, monkeypatch):
    plan, internal = Plan(peptide.forest), torch.tensor(peptide.internal())
    seen = []

    class Spy:
        def run(self, which, double, count, inputs, output):
            seen.extend([inputs[0].ctypes.data, output.ctypes.data])

    monkeypatch.setattr(plan._own.subject.passes, "own", Spy())
    positions = plan(internal)
    assert seen == [internal.data_ptr(), positions.data_ptr()]


def test_a_conversion_before_backward_is_an_error(peptide: kinscan.Protein, device: str) -> None:
    internal = torch.tensor(peptide.internal(), device=device, requires_grad=True)
    positions = Plan(peptide.forest)(internal)
    internal.data = internal.data.float()
    with pytest.raises(RuntimeError, match="after the forward pass"):
        positions.sum().backward()


def test_compiles_as_one_graph(peptide: kinscan.Protein, device: str) -> None:
    ensemble, values = torsion_ensemble(peptide, device)
    plan = Plan(peptide.forest)

    def model(values: Tensor) -> Any:
        positions: Tensor = ensemble(values.tanh()) * 2
        return positions + plan(plan.inverse(positions.detach()) + values.mean())

    compiled = torch.compile(model, fullgraph=True)
    for given in values, values[:2]:
        assert_close(with_gradient(compiled, given), with_gradient(model, given))


def test_a_copy_outlives_its_original(peptide: kinscan.Protein) -> None:
    ensemble, values = torsion_ensemble(peptide, "cpu")
    model, expected = copy.deepcopy(torch.nn.Sequential(ensemble)), ensemble(values)
    del ensemble
    gc.collect()
    assert torch.equal(model(values), expected)
    assert not model.state_dict()


@pytest.mark.parametrize(
    ("internal", "error", "message"),
    [
        (np.ones((3, 4)), TypeError, "must be a Tensor"),
        (torch.ones(3, 4, dtype=torch.bfloat16), TypeError, "float32 or float64"),
        (torch.ones(3, 4, dtype=torch.int64), TypeError, "float32 or float64"),
        (torch.ones(3, 4, device="meta"), ValueError, "is on meta"),
        (torch.ones(2, 4), ValueError, r"\(2, 4\).*\(\.\.\., 3, 4\)"),
    ],
)
def test_wrong_tensors_raise(internal: Any, error: type[Exception], message: str) -> None:
    with pytest.raises(error, match=message):
        Plan(kinscan.Forest([-1, 0]))(internal)
