"""Every derivative of the passes, in PyTorch and in NumPy."""

import gzip
import math
import runpy
from functools import partial

import numpy as np
import pytest
import torch
from derivatives import check_gradients, check_transforms
from support import random_forest
from torch import func
from torch.autograd import forward_ad
from torch.testing import assert_close

import kinscan
from kinscan.torch import Ensemble, PaddedLayout, Plan, TmolLayout, atoms_from_torsions

FUNCTIONS = ["forward", "frames", "inverse", "log_det"]


def argument(plan, function, rows):
    return plan(rows) if function == "inverse" else rows


def smooth(plan, function):
    """A measured angle may be at π, where differences would jump by a turn. Its sine does not."""
    if function == "inverse":
        return lambda own: (plan.inverse(own) + 0.3).sin()
    return getattr(plan, function)


@pytest.fixture(scope="module")
def crystal(data, tmp_path_factory):
    """Part of HIV protease with a gap, its inhibitor and some waters, rooted in the middle of a chain."""
    kept = {*range(1, 9), *range(30, 45), *range(300, 312), 902}
    lines = gzip.decompress((data / "1hsg.pdb.gz").read_bytes()).decode().splitlines(keepends=True)
    path = tmp_path_factory.mktemp("crystal") / "part.pdb"
    path.write_text(
        "".join(
            own for own in lines if own.startswith(("ATOM", "HETATM")) and int(own[22:26]) in kept
        )
    )
    return kinscan.Protein.read(path).with_tree(roots="A:36")


@pytest.mark.parametrize("function", FUNCTIONS)
def test_random_forests_with_jumps(device, function):
    forest, rows = random_forest(14, seed=3)
    plan = Plan(forest)
    given = argument(plan, function, torch.tensor(rows, device=device))
    check_gradients(smooth(plan, function), given, fast_mode=False)

    members = [random_forest(count, seed=count) for count in (300, 1, 2, 40)]
    batch = kinscan.Batch(own[0] for own in members)
    plan, rows = Plan(batch), torch.tensor(batch.join(own[1] for own in members), device=device)
    check_gradients(
        smooth(plan, function), argument(plan, function, torch.stack([rows, rows * 0.9]))
    )


@pytest.mark.parametrize("function", FUNCTIONS)
def test_a_real_structure(device, crystal, function):
    assert len(crystal.forest.roots_and_jumps) > 5 and "MK1" in crystal.atoms()["residue_name"]
    plan, rows = Plan(crystal.forest), torch.tensor(crystal.internal(), device=device)
    check_gradients(smooth(plan, function), argument(plan, function, rows))


@pytest.mark.parametrize("function", FUNCTIONS[:3])
def test_ensembles(device, crystal, function):
    mask = kinscan.MoveMask().free("torsions").free("placement")
    ensemble = Ensemble.from_protein(crystal, mask)
    values = torch.tensor(crystal.free_values(mask), device=device) + torch.tensor(
        [[0.0], [0.1]], device=device
    )
    check_gradients(smooth(ensemble, function), argument(ensemble, function, values))


def test_an_ensembles_inverse_gives_the_named_torsions(device, crystal):
    mask = kinscan.MoveMask().free("torsions")
    ensemble, names = kinscan.Ensemble.from_protein(crystal, mask, device), crystal.free_names(mask)
    moved = crystal.with_positions(ensemble.forward(crystal.free_values(mask) + 0.5))
    found, expected = (
        ensemble.inverse(moved.positions),
        np.array([moved.torsion(own) for own in names]),
    )
    assert "A:36:phi" in names and np.abs(np.exp(1j * found) - np.exp(1j * expected)).max() < 1e-9


@pytest.mark.parametrize("function", FUNCTIONS)
def test_transforms(device, function):
    members = [random_forest(count, seed=count) for count in (6, 3)]
    batch = kinscan.Batch(own[0] for own in members)
    plan, rows = Plan(batch), torch.tensor(batch.join(own[1] for own in members), device=device)
    everything = (
        "grad",
        "vmap",
        "vmap of grad",
        "jvp",
        "jacrev",
        "jacfwd",
        "hessian",
        "jacfwd of jvp",
    )
    compiled = everything if function == "forward" else ("jacfwd", "hessian")
    check_transforms(smooth(plan, function), argument(plan, function, rows), compiled)


def test_the_default_compiler_keeps_forward_mode(device, peptide):
    plan, layout = Plan(peptide.forest), PaddedLayout(peptide).to(device)
    rows = torch.tensor(peptide.internal(), device=device)

    def function(own):
        return layout.pad(plan(own))[:, 1]

    found = torch.compile(func.jacfwd(function), fullgraph=True)(rows)
    assert_close(found, torch.autograd.functional.jacobian(function, rows))


@pytest.mark.filterwarnings("ignore")
def test_transforms_survive_a_graph_break(device, peptide):
    batch, layout = kinscan.Batch([peptide.forest] * 2), PaddedLayout([peptide] * 2).to(device)
    plan, rows = Plan(batch), torch.tensor(peptide.internal(), device=device)

    def loss(own):
        joined = batch.join([own, own * 0.9])
        torch._dynamo.graph_break()
        return layout.pad(plan(joined)).sin().sum() + plan.log_det(joined).sum()

    def product(own):
        return func.jvp(func.grad(loss), (own,), (rows,))[1]

    for function in func.grad(loss), product:
        torch.compiler.reset()
        assert_close(torch.compile(function, backend="aot_eager")(rows), function(rows))


def test_a_compiled_hessian_fails_only_if_it_is_differentiated(device):
    forest, rows = random_forest(4, seed=1)
    plan, rows = Plan(forest), torch.tensor(rows, device=device, requires_grad=True)
    hessian = func.hessian(lambda own: plan(own).square().sum())
    torch.compiler.reset()
    found = torch.compile(hessian, backend="aot_eager", fullgraph=True)(rows)
    assert_close(found, hessian(rows))
    with pytest.raises(NotImplementedError, match="kinscan.*third derivative"):
        found.sum().backward()


def test_tangents_that_the_compiler_would_drop_are_an_error(peptide):
    rows, kinds = torch.tensor(peptide.internal()), torch.zeros(3, dtype=torch.int64)
    for function, given in (
        (Plan(peptide.forest), rows),
        (partial(atoms_from_torsions, kinds), torch.ones(3, 7)),
    ):
        torch.compiler.reset()
        compiled = torch.compile(lambda own, f=function: f(own * 2), backend="aot_eager")
        with (
            forward_ad.dual_level(),
            pytest.raises(RuntimeError, match="kinscan was compiled in forward"),
        ):
            compiled(forward_ad.make_dual(given, given))


def test_tmols_layout_has_second_derivatives_at_no_rotation(device):
    forest, rows = random_forest(9, seed=3)
    rows[9:] = 0
    layout, rows = TmolLayout(forest).to(device), torch.tensor(rows, device=device)
    for function, given in (layout.to_tmol, rows), (layout.from_tmol, layout.to_tmol(rows)):
        assert torch.autograd.gradgradcheck(function, given.requires_grad_(), fast_mode=True)


def test_torsions_have_the_gradient_of_plain_dihedrals(device, ubiquitin):
    positions = torch.tensor(ubiquitin.positions, device=device, requires_grad=True)
    names = ubiquitin.atoms()["name"]
    n, ca, c = (positions[np.flatnonzero(names == name)[:76]] for name in ("N", "CA", "C"))
    first, middle, last = ca[:-1] - n[:-1], c[:-1] - ca[:-1], n[1:] - c[:-1]
    before, after = first.cross(middle, -1), middle.cross(last, -1)
    psi = torch.atan2(middle.norm(dim=-1) * (first * after).sum(-1), (before * after).sum(-1))
    ours = (
        Plan(ubiquitin.forest).inverse(positions).flatten()[ubiquitin.torsion_indices()["psi"][:75]]
    )
    found, expected = (torch.autograd.grad(own.cos().sum(), positions)[0] for own in (ours, psi))
    assert_close(found, expected, rtol=0, atol=1e-12)


def test_a_leafs_torsion_turns_its_frame_alone(device):
    forest = kinscan.Forest([-1, 0, 1])
    plan, rows = Plan(forest), torch.ones(4, 4, dtype=torch.float64, device=device)
    assert not func.jacrev(plan)(rows)[..., 2, 2].any()
    frame, rate = plan.frames(rows, [2])[0], func.jacrev(plan.frames)(rows, [2])[0, ..., 2, 2]
    assert_close(rate[:, 1:3], torch.stack([frame[:, 2], -frame[:, 1]], 1))
    assert_close(frame.cpu(), torch.tensor(kinscan.Plan(forest).frames(rows.cpu())[2]))


def test_log_det_is_that_of_the_dense_jacobian(device, crystal, peptide):
    members = [random_forest(count, seed=count) for count in (0, 1, 2, 3, 30, 80)]
    members += [(own.forest, own.internal()) for own in (crystal, peptide)]
    batch, expected = kinscan.Batch(own[0] for own in members), [0.0]
    for forest, rows in members[1:]:
        jacobian = func.jacrev(Plan(forest), chunk_size=256)(torch.tensor(rows, device=device))
        dense = jacobian.flatten(0, 1).flatten(1)[:, forest.independent_indices.copy()]
        expected.append(torch.linalg.slogdet(dense)[1].item())
        assert Plan(forest).log_det(torch.tensor(rows, device=device)).item() == pytest.approx(
            expected[-1], abs=1e-9
        )
    rows = batch.join(own[1] for own in members)
    for found in (
        Plan(batch).log_det(torch.tensor(rows, device=device)).cpu(),
        kinscan.Plan(batch, device).log_det(rows),
    ):
        assert np.abs(np.asarray(found) - expected).max() < 1e-9


@pytest.mark.parametrize("joined", [False, True])
@pytest.mark.parametrize("function", FUNCTIONS)
def test_numpy_has_the_same_derivatives(device, function, joined):
    members = [random_forest(count, seed=count) for count in (9, 30)]
    batch = kinscan.Batch(own[0] for own in members)
    forests = batch.forest if joined else batch
    ours, module = kinscan.Plan(forests, device), getattr(Plan(forests), function)
    rows = torch.tensor(batch.join(own[1] for own in members)).expand(2, -1, -1)
    given = argument(Plan(forests), function, rows.contiguous())
    rates, pull = torch.randn_like(given), torch.randn_like(module(given))
    gradient, product = func.jvp(lambda own: func.vjp(module, own)[1](pull)[0], (given,), (rates,))
    for found, expected in [
        (getattr(ours, function)(given), module(given)),
        (ours.tangent(given, rates, of=function), func.jvp(module, (given,), (rates,))[1]),
        (ours.gradient(given, pull, of=function), gradient),
        (ours.hessian_product(given, pull, rates, of=function), product),
    ]:
        assert_close(torch.tensor(found), expected)
    with pytest.raises(ValueError, match="gradient has shape"):
        ours.gradient(given, pull[0], of=function)


def test_a_third_derivative_is_an_error_and_never_zero(device, peptide):
    plan, rows = Plan(peptide.forest), torch.tensor(peptide.internal(), device=device)

    def loss(own):
        return plan(own).square().sum()

    def along(function):
        return lambda own: func.jvp(function, (own,), (rows,))[1]

    def summed(function):
        return lambda own: func.grad(function)(own).sum()

    # PyTorch's `hvp` goes backward three times, but the third is with respect to a linear input.
    assert_close(torch.autograd.functional.hvp(loss, rows, rows)[1], along(func.grad(loss))(rows))
    for outer in along, summed:
        for inner in along, summed:
            with pytest.raises(NotImplementedError, match="kinscan.*third derivative"):
                outer(inner(inner(loss)))(rows)


def test_a_base_that_needs_a_derivative_is_refused(peptide):
    rows = torch.tensor(peptide.internal())

    def build(base):
        return Ensemble(peptide.forest, base, [5])(torch.ones(1))

    with pytest.raises(ValueError, match="kinscan.*base"):
        build(rows.clone().requires_grad_())
    with pytest.raises(ValueError, match="kinscan.*base"):
        func.jacfwd(build)(rows)
    with forward_ad.dual_level(), pytest.raises(ValueError, match="kinscan.*base"):
        build(forward_ad.make_dual(rows, rows))


def test_the_flow_example_learns(root):
    losses = runpy.run_path(root / "python/examples/flow.py")["train"](steps=60)
    assert math.isfinite(losses[0]) and losses[-1] < losses[0] - 1
