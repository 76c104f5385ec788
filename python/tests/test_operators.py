"""The operators stand on their arguments: under the compiler, tracers and other tensors."""

import copy
import gc
import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch
from support import random_forest
from test_torch import torsion_ensemble, with_gradient
from torch._dynamo.testing import CompileCounterWithBackend
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close
from torch.testing._internal.two_tensor import TwoTensor

import kinscan
from kinscan.torch import PaddedLayout, Plan, TmolLayout

OPERATORS = torch.ops.kinscan


def passed(function, derivative, given, second, key, shape=()):
    """The arguments of the operator that runs every pass."""
    return OPERATORS.run, given, second, None, key, function, derivative, 2, list(shape)


class Model(torch.nn.Module):
    """It uses every operator."""

    def __init__(self, protein):
        super().__init__()
        self.ensemble, self.values = torsion_ensemble(protein, "cpu")
        self.plan = Plan(kinscan.Batch([protein.forest] * 3))
        self.layout = PaddedLayout([protein] * 3)

    def forward(self, values):
        positions = self.ensemble(values).flatten(0, 1)
        rebuilt = self.plan(self.plan.inverse(positions.detach()) + values.mean() / 10)
        return self.layout.pad(positions + rebuilt) + self.layout.kinds[..., None, None]


# The other modules have the same sizes, and come first.
LOAD = """
import sys, torch, kinscan, kinscan.torch
forest = kinscan.Protein.build("ASKG:GV").forest
others = [kinscan.torch.Plan(kinscan.Batch([forest] * 3)) for _ in range(50)]
values, expected = torch.load(sys.argv[1])
for path in sys.argv[2:]:
    leaf = values.clone().requires_grad_()
    found = torch.export.load(path).module()(leaf)
    torch.testing.assert_close((found, torch.autograd.grad(found.sin().sum(), leaf)[0]), expected)
"""


def test_an_exported_graph_gives_its_own_result_in_another_process(peptide, device, tmp_path):
    model = Model(peptide).to(device)
    values, paths = (
        model.values.to(device),
        [tmp_path / name for name in ("in.pt", "a.pt2", "b.pt2")],
    )
    torch.save((values + 0.1, with_gradient(model, values + 0.1)), paths[0])
    for path, strict in zip(paths[1:], (False, True), strict=True):
        torch.export.save(torch.export.export(model, (values,), strict=strict), path)
    subprocess.run([sys.executable, "-c", LOAD, *paths], check=True, timeout=300)


@pytest.mark.parametrize("mode", ["real", "fake", "symbolic"])
def test_make_fx_records_the_passes_and_not_their_results(peptide, device, mode):
    ensemble, values = torsion_ensemble(peptide, device)
    modules, expected = [ensemble], with_gradient(ensemble, values + 1)
    graph = make_fx(lambda given: with_gradient(modules[0], given), tracing_mode=mode)(values)
    del ensemble, modules[0]
    graph = copy.deepcopy(graph)
    gc.collect()
    assert_close(graph(values + 1), expected, rtol=0, atol=0)


@pytest.mark.parametrize(("dynamic", "most"), [(True, 1), (None, 2)])
def test_one_compiled_function_serves_every_batch(device, dynamic, most):
    proteins = [kinscan.Protein.build("ACDEFGHIKW"[:count] * 2) for count in range(3, 11)]
    backend = CompileCounterWithBackend("aot_eager")
    torch.compiler.reset()

    def model(plan, layout, tmol, rows):
        padded = layout.pad(plan(rows)) * layout.mask[..., None] + layout.kinds[..., None, None]
        return padded + tmol.to_tmol(rows)[1, 0]

    compiled = torch.compile(model, fullgraph=True, backend=backend, dynamic=dynamic)
    for order in [0, 1], [2, 3, 4, 5, 5], [1, 0], [7] * 9, [6, 0, 3], [3, 6, 0]:
        chosen = [proteins[member] for member in order]
        batch = kinscan.Batch(protein.forest for protein in chosen)
        rows = torch.tensor(batch.join(protein.internal() for protein in chosen), device=device)

        def step(function, batch=batch, chosen=chosen, rows=rows):
            # The modules are gone by the time of the backward pass.
            tmol = TmolLayout(batch.forest).to(device)
            return with_gradient(
                lambda own: function(Plan(batch), PaddedLayout(chosen).to(device), tmol, own), rows
            )

        assert_close(step(compiled), step(model), rtol=0, atol=0)
    assert backend.frame_count <= most


def test_the_operators_are_well_formed(peptide, device):
    plan, layout = Plan(peptide.forest), PaddedLayout(peptide)
    internal = torch.tensor(peptide.internal(), device=device, requires_grad=True)
    positions, key = torch.tensor(peptide.positions, device=device), plan._own.header
    for operator, *arguments in [
        passed("forward", "value", internal, None, key, positions.shape),
        passed("inverse", "value", positions, None, key, internal.shape),
        passed("forward", "gradient", internal, positions, key, positions.shape),
        (OPERATORS.member_offsets, positions, key, 2),
        (OPERATORS.layout_indices, positions, layout._own.header, 1, len(positions)),
    ]:
        checks = "test_schema", "test_autograd_registration", "test_faketensor"
        outcomes = torch.library.opcheck(operator.default, arguments, test_utils=checks)
        assert set(outcomes.values()) == {"SUCCESS"}


def test_the_operators_check_their_arguments(peptide, device):
    plan = Plan(peptide.forest)
    rows = torch.tensor(peptide.internal(), device=device)
    points, key = torch.tensor(peptide.positions, device=device), plan._own.header
    other = Plan(random_forest(9, seed=77)[0])._own.subject.whole()
    gc.collect()

    def changed(place, value, end=None):
        own = torch.tensor(list(other[:end]), dtype=torch.uint8)
        own[place] = value
        return own

    for message, operator, *arguments in [
        ("has shape", *passed("forward", "value", rows[:5], None, key, points.shape)),
        ("float32 or float64", *passed("forward", "value", rows.half(), None, key, points.shape)),
        ("the result", *passed("forward", "value", rows, None, key, (5, 3))),
        ("has shape", *passed("inverse", "value", points[:5], None, key, rows.shape)),
        ("has shape", *passed("forward", "gradient", rows, points[:5], key)),
        ("position_gradient is", *passed("forward", "gradient", rows, points.float(), key)),
        ("not a kinscan key", *passed("forward", "gradient", rows, points, rows)),
        (
            "not the kind",
            *passed("forward", "gradient", rows, points, PaddedLayout(peptide)._own.header),
        ),
        ("later kinscan", *passed("forward", "gradient", rows, points, changed(8, 99))),
        ("damaged", *passed("forward", "gradient", rows, points, changed(20, other[20] ^ 1))),
        ("damaged", *passed("forward", "gradient", rows, points, changed(70, 200))),
        ("damaged", *passed("forward", "gradient", rows, points, changed(0, other[0], 60))),
        ("is gone", *passed("forward", "gradient", rows, points, changed(0, other[0], 32))),
    ]:
        with pytest.raises((TypeError, ValueError, RuntimeError), match=message):
            operator(*arguments)


def test_tensors_without_plain_memory(peptide, device):
    plan, layout = Plan(peptide.forest), PaddedLayout(peptide).to(device)
    rows = torch.tensor(peptide.internal(), device=device)
    expected = layout.pad(plan(rows))

    for model in plan, lambda own: layout.pad(plan(own)):
        leaf = rows.clone().requires_grad_()
        model(leaf).sgn().sum().backward()
        assert not leaf.grad.any()
    negated = torch.complex(rows, -rows).conj().imag
    assert negated.is_neg() and torch.equal(layout.pad(plan(negated)), expected)
    both = layout.pad(plan(TwoTensor(rows, rows + 1)))
    assert_close((both.a, both.b), (expected, layout.pad(plan(rows + 1))), rtol=0, atol=0)
    with FakeTensorMode() as mode:
        fake = mode.from_tensor(rows)
        assert plan(fake).shape == peptide.positions.shape
    assert plan.inverse(plan(fake)).shape == rows.shape

    emptied = rows.clone()
    emptied.untyped_storage().resize_(0)
    with pytest.raises((ValueError, RuntimeError), match="no memory"):
        plan(emptied)
    with pytest.raises(TypeError, match="dense"):
        plan(rows.to_sparse())


@pytest.mark.filterwarnings("ignore")
def test_modes_hooks_and_tracers_change_nothing(peptide, tmp_path):
    rows, layout = torch.tensor(peptide.internal()), PaddedLayout(peptide)
    expected = with_gradient(Plan(peptide.forest), rows)
    with torch.device("cpu"):
        with torch.autograd.graph.saved_tensors_hooks(torch.clone, lambda own: own):
            found = with_gradient(lambda own: Plan(kinscan.Batch([peptide.forest]))(own), rows)
        with forward_ad.dual_level():
            moved = forward_ad.unpack_dual(Plan(peptide.forest)(forward_ad.make_dual(rows, rows)))
    assert_close(found, expected, rtol=0, atol=0)
    assert np.array_equal(moved.tangent, kinscan.Plan(peptide.forest).tangent(rows, rows))

    plan = Plan(peptide.forest)
    traced = torch.jit.trace(lambda own: layout.pad(plan(own)), rows + 1, check_trace=False)
    assert torch.equal(traced(rows), layout.pad(expected[0]))
    torch.save([plan, layout], tmp_path / "modules.pt")
    plan, layout = torch.load(tmp_path / "modules.pt", map_location="meta", weights_only=False)
    assert torch.equal(plan(rows), expected[0]) and layout.mask.is_meta


def test_autocast_computes_half_precision_in_float32(peptide, device):
    ensemble, values = torsion_ensemble(peptide, device)
    half = values.bfloat16()
    with torch.autocast(device, torch.bfloat16):
        found, gradient = with_gradient(ensemble, half)
    expected = with_gradient(ensemble, half.float())
    assert_close((found, gradient), (expected[0], expected[1].bfloat16()), rtol=0, atol=0)


def doubled(module, inputs, output):
    return 2 * output


@pytest.mark.parametrize("twin_of", [copy.deepcopy, lambda own: pickle.loads(pickle.dumps(own))])
def test_a_copy_keeps_hooks_buffers_and_its_mode(peptide, twin_of):
    ensemble, values = torsion_ensemble(peptide, "cpu")
    expected = 2 * ensemble(values)
    ensemble.register_forward_hook(doubled)
    for module in ensemble, Plan(peptide.forest), PaddedLayout(peptide), TmolLayout(peptide.forest):
        module.register_buffer("weights", torch.ones(3))
        twin = twin_of(module.eval())
        module.weights.zero_()
        assert not twin.training and twin.state_dict()["weights"].all()
    assert torch.equal(twin_of(ensemble)(values), expected)


RANK = """
import sys, torch, kinscan, kinscan.torch
rank = int(sys.argv[1])
torch.distributed.init_process_group("gloo", f"file://{sys.argv[2]}", rank=rank, world_size=2)
protein = kinscan.Protein.build(["GAS:W", "W:SAG"][rank])

class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.scale = torch.nn.Parameter(torch.ones(1))
        self.layout = kinscan.torch.PaddedLayout(protein)
        self.tmol = kinscan.torch.TmolLayout(protein.forest)

    def forward(self, positions, rows):
        return self.layout.pad(positions) * self.scale, self.layout.kinds, self.tmol.to_tmol(rows)

given = torch.tensor(protein.positions), torch.tensor(protein.internal())
torch.testing.assert_close(torch.nn.parallel.DistributedDataParallel(Model())(*given), Model()(*given))
torch.distributed.destroy_process_group()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")
def test_each_rank_keeps_its_own_layouts(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    ranks = [
        subprocess.Popen([sys.executable, "-c", RANK, rank, tmp_path / "store"]) for rank in "01"
    ]
    try:
        assert [rank.wait(300) for rank in ranks] == [0, 0]
    finally:
        for rank in ranks:
            rank.kill()


def test_layouts_pad_any_floating_type(ubiquitin, peptide, device):
    layout = PaddedLayout([peptide, ubiquitin, peptide], 37).to(device)
    positions = np.concatenate([peptide.positions, ubiquitin.positions, peptide.positions])
    expected = torch.zeros(3, 76, 37, 3, dtype=torch.float64)
    for row, protein in enumerate([peptide, ubiquitin, peptide]):
        atoms = protein._native.padded(True)[0].reshape(-1, 37)
        expected[row, : len(atoms)] = torch.tensor(
            protein.positions[atoms] * (atoms >= 0)[..., None]
        )
    for dtype in torch.float16, torch.float32, torch.float64:
        given = torch.tensor(np.stack([positions, -positions]), dtype=dtype, device=device)
        assert torch.equal(layout.pad(given).cpu(), torch.stack([expected, -expected]).to(dtype))
    assert torch.equal(layout.mask, layout.pad(torch.ones_like(given[0]))[..., 0] == 1)
