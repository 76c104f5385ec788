"""New batches of planned forests, on arrays and tensors, and from workers."""

import pickle
import sys
from multiprocessing.reduction import ForkingPickler

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from support import random_forest, serial_frames
from torch.testing import assert_close
from torch.utils.data import DataLoader

import kinscan
from kinscan.torch import PaddedLayout, Plan

MEMBERS = [random_forest(nodes, seed) for seed, nodes in enumerate([30, 2500, 0, 700, 1])]
ORDER = [3, 1, 0, 2, 1, 4, 3]
FORESTS, ROWS = zip(*(MEMBERS[member] for member in ORDER), strict=True)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_member_has_the_same_bits_alone_and_in_a_stack_of_batches(device, dtype):
    def results(forests, rows):
        plan = kinscan.Plan(forests, device)
        positions = plan.forward(rows)
        return positions, plan.frames(rows), plan.inverse(positions), plan.gradient(rows, positions)

    batch = kinscan.Batch(FORESTS)
    stacks = [np.stack([rows, rows / 2]).astype(dtype) for rows in ROWS]
    positions, frames, measured, gradient = results(batch, batch.join(stacks))
    for member, (forest, stack) in enumerate(zip(FORESTS, stacks, strict=True)):
        nodes = slice(*batch.offsets[member : member + 2])
        own = positions[:, nodes], frames[:, nodes]
        own += batch.split(measured)[member], batch.split(gradient)[member]
        for conformer, rows in enumerate(stack):
            for found, alone in zip(own, results(forest, rows), strict=True):
                assert_array_equal(found[conformer], alone)
    expected = np.concatenate([serial_frames(*MEMBERS[member])[:, :3, 3] for member in ORDER])
    assert_allclose(positions[0], expected, atol=1e-3 if dtype is np.float32 else 1e-11)


def test_tensors_are_joined_and_split_where_they_are(device):
    batch = kinscan.Batch(FORESTS)
    rows = [torch.tensor(own, device=device, requires_grad=True) for own in ROWS]
    joined = batch.join(rows)
    assert_close(joined, torch.tensor(batch.join(ROWS), device=device), rtol=0, atol=0)
    assert_close(batch.split(joined), rows, rtol=0, atol=0)
    assert_close(batch.join([ROWS[0], *rows[1:]]), joined, rtol=0, atol=0)

    found = torch.autograd.grad(Plan(batch)(joined).square().sum(), rows)
    for forest, own, gradient in zip(FORESTS, rows, found, strict=True):
        assert torch.equal(gradient, torch.autograd.grad(Plan(forest)(own).square().sum(), own)[0])
    with pytest.raises(ValueError, match="member 1 has shape"):
        batch.join([rows[0], rows[0], *rows[2:]])


def test_joining_and_padding_have_every_derivative(peptide, device):
    batch = kinscan.Batch([peptide.forest, kinscan.Forest([-1])])
    layout = PaddedLayout([peptide, peptide]).to(device)
    sizes = (peptide.forest.row_count, 4), (2, 4), (2 * peptide.forest.node_count, 3)
    given = [
        torch.rand(size, dtype=torch.float64, device=device).requires_grad_() for size in sizes
    ]

    def function(first, second, positions):
        joined = batch.join([first, second]).sin()
        return joined, *batch.split(joined), layout.pad(positions).sin()

    options = {"fast_mode": True, "check_batched_grad": True}
    assert torch.autograd.gradcheck(function, given, check_forward_ad=True, **options)
    assert torch.autograd.gradgradcheck(function, given, **options)
    stacked = torch.vmap(function)(*(own.expand(2, -1, -1) for own in given))
    assert_close([own[1] for own in stacked], list(function(*given)), rtol=0, atol=0)


def test_indices_move_their_own_member(peptide, ubiquitin):
    proteins, mask = [peptide, ubiquitin], kinscan.MoveMask().free("placement")
    batch = kinscan.Batch(protein.forest for protein in proteins)
    own = [protein.free_indices(mask) for protein in proteins]
    base, free = batch.join(protein.internal() for protein in proteins), batch.indices(own)
    values = base.flat[free] + 0.3 * (np.arange(len(free)) < len(own[0]))
    moved = kinscan.Ensemble(batch, base, free).forward(values)
    rows = peptide.internal()
    rows.flat[own[0]] += 0.3
    expected = [kinscan.Plan(peptide.forest).forward(rows), ubiquitin.positions]
    assert_allclose(moved, np.concatenate(expected), rtol=0, atol=1e-9)
    for wrong in [-1], [4 * peptide.forest.row_count]:
        with pytest.raises(ValueError, match="member 0"):
            batch.indices([wrong, []])


def test_a_huge_batch_takes_no_memory_for_its_nodes():
    forest = kinscan.Forest(np.arange(1 << 20) - 1)
    assert "nodes=1073741824" in repr(Plan(kinscan.Batch([forest] * 1024)))
    with pytest.raises(ValueError, match="at most"):
        kinscan.Batch([forest] * 2_000_000)


def test_only_a_prepared_forest_takes_its_plans_to_another_process():
    forest, rows = random_forest(5000, seed=9)
    expected = kinscan.Plan(forest).forward(rows)
    assert len(ForkingPickler.dumps(forest)) < 5 * forest.node_count
    assert len(pickle.dumps(forest.prepare())) < 5 * forest.node_count
    assert pickle.loads(ForkingPickler.dumps(forest)) == forest
    arrived = pickle.loads(ForkingPickler.dumps(kinscan.Batch([forest] * 2)))
    assert arrived._native.is_prepared()
    assert_array_equal(kinscan.Plan(arrived).forward(arrived.join([rows] * 2))[5000:], expected)
    with pytest.raises(ValueError, match="device must be"):
        forest.prepare("tpu")


def collate(proteins):
    batch = kinscan.Batch(protein.forest for protein in proteins)
    rows = batch.join([torch.tensor(protein.internal()) for protein in proteins])
    return Plan(batch), PaddedLayout(proteins), rows


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_worker_plans_for_the_process_that_trains(device):
    proteins = [kinscan.Protein.build("ACDEFGHIK" * count) for count in (30, 2, 17, 5)]
    loader = DataLoader(proteins, 2, collate_fn=collate, num_workers=1, timeout=120)
    for first, (plan, layout, rows) in zip((0, 2), loader, strict=True):
        assert plan._own.subject.passes.batch.is_prepared()
        found = layout.to(device).pad(plan(rows.to(device)))
        own = proteins[first : first + 2]
        positions = torch.tensor(np.concatenate([protein.positions for protein in own]))
        assert_close(found.cpu(), PaddedLayout(own).pad(positions), rtol=0, atol=1e-9)
