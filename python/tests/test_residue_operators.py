"""The operators on residue tensors, under PyTorch's compilers, tracers, streams and graphs."""

import subprocess
import sys
from pathlib import Path
from typing import Any

import pytest
import torch
from support import random_residues
from torch import Tensor
from torch._dynamo.testing import CompileCounterWithBackend
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing._internal.two_tensor import TwoTensor

from kinscan.torch import atoms_from_torsions, torsions_from_atoms


class RoundTrip(torch.nn.Module):
    def forward(self, kinds: Tensor, torsions: Tensor, offsets: Tensor) -> Tensor:
        positions = atoms_from_torsions(kinds, torsions, offsets=offsets)
        measured, defined = torsions_from_atoms(kinds, positions * 2, None, offsets=offsets)
        return torch.cat([positions.flatten(-2), measured * defined], dim=-1)


def packed(lengths: list[int], device: str) -> tuple[Tensor, Tensor, Tensor]:
    kinds = torch.randint(21, (sum(lengths),), device=device)
    torsions = torch.randn(sum(lengths), 7, device=device, requires_grad=True)
    return kinds, torsions, torch.tensor([0, *lengths], device=device).cumsum(0)


def step(function: Any, kinds: Tensor, torsions: Tensor, offsets: Tensor) -> Tensor:
    result = function(kinds, torsions, offsets)
    (gradient,) = torch.autograd.grad(result, torsions, result.detach())
    return torch.cat([result, gradient], dim=-1)


def test_opcheck(device: str) -> None:
    for framed in (False, True):
        given = random_residues((2, 9), device, framed)
        names = "kinds", "offsets", "mask", "torsions", "frames", "bond_lengths", "bond_angles"
        arguments = *map(given.get, names), 37, "alphafold", True
        torch.library.opcheck(torch.ops.kinscan.atoms_from_torsions.default, arguments)
    positions = torch.randn(2, 9, 37, 3, dtype=torch.float64, device=device, requires_grad=True)
    arguments = given["kinds"], None, positions[..., 0] < 1, positions, "iupac", True, 2.8
    torch.library.opcheck(torch.ops.kinscan.torsions_from_atoms.default, arguments)


def test_one_compilation_serves_all_lengths(device: str) -> None:
    counter = CompileCounterWithBackend("inductor")
    compiled = torch.compile(RoundTrip(), backend=counter, fullgraph=True, dynamic=True)
    for lengths in ([30, 41, 5], [100, 2, 3, 4], [7, 7]):
        given = packed(lengths, device)
        torch.testing.assert_close(step(compiled, *given), step(RoundTrip(), *given))
    assert counter.frame_count == 1


def test_every_option_compiles_once() -> None:
    def function(given: dict[str, Any]) -> Any:
        positions, frames = atoms_from_torsions(**given, width=37, return_frames=True)
        return frames, torsions_from_atoms(given["kinds"], positions, given["mask"], pairs=True)

    counter = CompileCounterWithBackend("aot_eager")
    compiled = torch.compile(function, backend=counter, fullgraph=True, dynamic=True)
    for shape in ((5, 20), (2, 7), (4, 37), (3, 3)):
        given = random_residues(shape, "cpu", framed=True)
        given |= {"kinds": given["kinds"].int(), "mask": given["mask"].float()}
        torch.testing.assert_close(compiled(given), function(given))
    assert counter.frame_count == 1


@pytest.mark.parametrize("mode", ["real", "fake", "symbolic"])
def test_make_fx_bakes_nothing_in(device: str, mode: str) -> None:
    traced = make_fx(lambda *given: step(RoundTrip(), *given), tracing_mode=mode)(
        *packed([30, 10], device)
    )
    given = packed([5, 35], device)
    assert torch.equal(traced(*given), step(RoundTrip(), *given))


def test_an_exported_graph_runs_in_another_process(tmp_path: Path) -> None:
    residues, chains = torch.export.Dim("residues"), torch.export.Dim("chains")
    shapes = {0: residues}, {0: residues}, {0: chains}
    program = torch.export.export(RoundTrip(), packed([30, 10], "cpu"), dynamic_shapes=shapes)
    torch.export.save(program, tmp_path / "graph.pt2")
    given = packed([5, 50, 9], "cpu")
    torch.save((given, RoundTrip()(*given)), tmp_path / "case.pt")
    script = """
import torch, kinscan.torch
given, expected = torch.load("case.pt")
assert torch.equal(torch.export.load("graph.pt2").module()(*given), expected)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


def test_tensors_with_no_memory_never_reach_a_kernel(device: str) -> None:
    kinds, torsions, offsets = packed([40], device)
    positions = atoms_from_torsions(kinds, torsions)
    for result in (positions, torsions_from_atoms(kinds, positions, None)[0]):
        assert not torch.autograd.grad(result.sgn().sum(), torsions, retain_graph=True)[0].any()

    with FakeTensorMode() as mode:
        fakes = map(mode.from_tensor, (kinds, torsions, offsets))
        assert step(RoundTrip(), *fakes).shape == (40, 56)
    assert atoms_from_torsions(kinds.to("meta"), torsions.to("meta")).shape == (40, 14, 3)
    both = atoms_from_torsions(kinds, TwoTensor(torsions.detach(), torsions.detach() + 1))
    assert torch.equal(both.a, positions)  # type: ignore[attr-defined]

    freed = torch.ones_like(torsions)
    freed.untyped_storage().resize_(0)
    with pytest.raises(ValueError, match="no memory"):
        atoms_from_torsions(kinds, freed)


def test_the_operators_check_their_own_arguments(device: str) -> None:
    kinds, torsions, _ = packed([4], device)
    operators, nothing, options = torch.ops.kinscan, [None] * 3, (14, "iupac", False)
    with pytest.raises(TypeError, match="float32 or float64"):
        operators.atoms_from_torsions(kinds, None, None, torsions.half(), *nothing, *options)
    with pytest.raises(TypeError, match="kinds must be torch.int64"):
        operators.atoms_from_torsions(kinds.int(), None, None, torsions, *nothing, *options)
    gradient, pull = operators.atoms_from_torsions_gradient, torsions.new_zeros(3, 14, 3)
    with pytest.raises(ValueError, match="position_gradient has shape"):
        gradient(kinds, None, None, torsions, *nothing, pull, None, *options)


@pytest.mark.cuda
def test_nothing_synchronises() -> None:
    given = packed([300, 10], "cuda")
    step(RoundTrip(), *given)
    torch.cuda._sleep(2_000_000_000)
    step(RoundTrip(), *given)
    assert not torch.cuda.current_stream().query()


@pytest.mark.cuda
def test_streams_in_one_graph_follow_new_inputs() -> None:
    fixed = [packed([20_000, 300, 4000], "cuda") for _ in range(2)]
    streams, graph = [torch.cuda.Stream() for _ in fixed], torch.cuda.CUDAGraph()
    results = []
    with torch.cuda.graph(graph):
        for stream, given in zip(streams, fixed, strict=True):
            stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(stream):
                results.append(step(RoundTrip(), *given).detach())
        for stream in streams:
            torch.cuda.current_stream().wait_stream(stream)
    for lengths in ([1, 24_000, 299], [8100] * 3):
        fresh = [packed(lengths, "cuda") for _ in fixed]
        with torch.no_grad():
            for target, source in zip(sum(fixed, ()), sum(fresh, ()), strict=True):
                target.copy_(source)
        graph.replay()
        for result, given in zip(results, fresh, strict=True):
            assert torch.equal(result, step(RoundTrip(), *given))
