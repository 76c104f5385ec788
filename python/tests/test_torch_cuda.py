"""Streams, graphs and memory on a GPU."""

import gc
from collections.abc import Callable

import pytest
import torch
from test_torch import torsion_ensemble, with_gradient
from torch import Tensor
from torch.testing import assert_close

import kinscan
from kinscan.torch import PaddedLayout, Plan

pytestmark = pytest.mark.cuda
Case = tuple[Callable[[Tensor], Tensor], Tensor]
# About 50 ms of a kernel that only waits.
DELAY_CYCLES = 100_000_000


@pytest.fixture(params=["plan", "ensemble"])
def case(request: pytest.FixtureRequest, ubiquitin: kinscan.Protein) -> Case:
    """A module that has not yet been called, and its input."""
    if request.param == "ensemble":
        return torsion_ensemble(ubiquitin, "cuda")
    batch = kinscan.Batch([ubiquitin.forest] * 200)
    return Plan(batch), torch.tensor(batch.join([ubiquitin.internal()] * 200), device="cuda")


def test_the_gpu_agrees_with_the_cpu(case: Case) -> None:
    module, values = case
    found, expected = with_gradient(module, values), with_gradient(module, values.cpu())
    assert_close(found, expected, rtol=1e-9, atol=1e-9, check_device=False)


def test_work_is_queued_on_the_current_stream(case: Case) -> None:
    module, values = case
    expected, late = with_gradient(module, values), torch.zeros_like(values)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(DELAY_CYCLES)
        late.copy_(values)
        assert_close(with_gradient(module, late), expected, rtol=0, atol=0)


def test_streams_that_share_a_module_do_not_race(case: Case) -> None:
    module, values = case
    inputs = [values + step / 10 for step in range(4)]
    expected, found = [module(given) for given in inputs], []
    torch.cuda._sleep(DELAY_CYCLES)
    for given in inputs:
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.default_stream())
        with torch.cuda.stream(stream):
            found.append(module(given))
    torch.cuda.synchronize()
    assert_close(found, expected, rtol=0, atol=0)


def test_a_call_allocates_only_its_result(case: Case) -> None:
    module, values = case
    module(values)
    before = torch.cuda.memory_stats()["allocation.all.allocated"]
    module(values)
    assert torch.cuda.memory_stats()["allocation.all.allocated"] == before + 1


def test_forward_and_backward_replay_from_a_graph(case: Case) -> None:
    module, values = case
    with_gradient(module, values)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        results = with_gradient(module, values)
    for _ in range(3):
        values += 0.1
        graph.replay()
        assert_close(results, with_gradient(module, values), rtol=0, atol=0)


def test_a_graph_of_two_streams_outlives_its_module_and_runs_beside_others(ubiquitin):
    batch = kinscan.Batch([ubiquitin.forest] * 2000)
    rows = torch.tensor(batch.join([ubiquitin.internal()] * 2000), device="cuda")
    inputs, plan, side = [rows + step / 10 for step in range(3)], Plan(batch), torch.cuda.Stream()
    expected, graph = [with_gradient(plan, given) for given in inputs], torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            found = [with_gradient(plan, inputs[0])]
        found.append(with_gradient(plan, inputs[1]))
        torch.cuda.current_stream().wait_stream(side)
    for _ in range(20):
        graph.replay()
        with torch.cuda.stream(side):
            beside = with_gradient(plan, inputs[2])
    torch.cuda.synchronize()
    assert_close([*found, beside], expected, rtol=0, atol=0)

    del plan
    gc.collect()
    for count in range(1990, 2000):
        other = kinscan.Batch([ubiquitin.forest] * count)
        Plan(other)(rows[: other.row_count])
        found[0][0].zero_()
        graph.replay()
    assert_close(found, expected[:2], rtol=0, atol=0)


def test_a_first_call_can_be_captured(case):
    (module, values), graph = case, torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        found = module(values)
    graph.replay()
    assert_close(found.cpu(), module(values.cpu()))


def test_new_batches_never_wait_for_the_card():
    def step(proteins, rows):
        batch = kinscan.Batch(protein.forest for protein in proteins)
        plan, layout = Plan(batch), PaddedLayout(proteins).to("cuda")
        padded, _ = with_gradient(lambda own: layout.pad(plan(own)), batch.join(rows))
        return layout.unpad(padded * layout.mask[..., None] + 0 * layout.kinds[..., None, None])

    batches = [[kinscan.Protein.build("MKWV" * (40 * n + i)) for n in (1, 3)] * 8 for i in range(6)]
    rows = [[torch.tensor(one.internal(), device="cuda") for one in own] for own in batches]
    # Loading kernels, and growing PyTorch's pool, may wait.
    step(batches.pop(), rows.pop())
    torch.empty(1 << 28, device="cuda")
    torch.cuda._sleep(40 * DELAY_CYCLES)
    (end_of_delay := torch.cuda.Event()).record()
    found = [step(*own) for own in zip(batches, rows, strict=True)]
    assert not end_of_delay.query()
    for positions, proteins in zip(found, batches, strict=True):
        expected = torch.cat([torch.tensor(one.positions) for one in proteins])
        assert_close(torch.where(positions.isnan().cpu(), expected, positions.cpu()), expected)


def test_padding_is_one_launch(ubiquitin):
    layout = PaddedLayout([ubiquitin] * 5).to("cuda")
    positions = torch.ones(5 * len(ubiquitin.positions), 3, device="cuda")
    layout.pad(positions)
    torch.cuda.synchronize()
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        layout.pad(positions)
        torch.cuda.synchronize()
    on_card = [own.name for own in profile.events() if own.device_type.name == "CUDA"]
    assert on_card == ["gather"]


def test_the_compilers_graphs_follow_a_new_batch_of_the_same_size(ubiquitin, peptide):
    compiled = torch.compile(lambda plan, rows: plan(rows * 1) * 2, mode="reduce-overhead")
    for order in [(ubiquitin, peptide), (peptide, ubiquitin)] * 3:
        batch = kinscan.Batch(protein.forest for protein in order)
        rows = torch.tensor(batch.join(protein.internal() for protein in order), device="cuda")
        torch.compiler.cudagraph_mark_step_begin()
        assert_close(compiled(Plan(batch), rows), Plan(batch)(rows) * 2)


def test_the_compiler_makes_graphs_of_it(case: Case) -> None:
    module, values = case
    compiled = torch.compile(
        lambda given: module(given) * 2, mode="reduce-overhead", fullgraph=True
    )
    for _ in range(4):
        values += 0.1
        torch.compiler.cudagraph_mark_step_begin()
        assert_close(
            with_gradient(compiled, values), with_gradient(lambda v: module(v) * 2, values)
        )
