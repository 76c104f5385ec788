"""The torsions of stacks of frames, as arrays and as tensors."""

import numpy as np
import pytest
import torch

import kinscan

EDGES = np.array([[21.0, 0, 0], [9, 22, 0], [-4, 6, 23]])
GROWTH = np.linspace(1, 1.2, 6).reshape(2, 3, 1, 1)
NAMES = ["phi", "psi", "omega", "chi1", "chi2", "chi3", "chi4", "alpha"]


@pytest.fixture(scope="module")
def stack(ubiquitin: kinscan.Protein) -> np.ndarray:
    return np.random.default_rng(0).normal(ubiquitin.positions, 0.1, (2, 3, 660, 3))


def wrapped(stack: np.ndarray, edges: np.ndarray) -> np.ndarray:
    return stack @ np.linalg.inv(edges) % 1 @ edges


def test_a_stack_gives_what_each_frame_does(ubiquitin: kinscan.Protein, stack: np.ndarray) -> None:
    expected = ubiquitin.with_positions(stack[1, 2]).torsions()
    cube = np.diag([20.0, 25, 30])
    for positions, box in [
        (stack, None),
        (np.asfortranarray(stack), None),
        (wrapped(stack, EDGES * GROWTH), EDGES * GROWTH),
        (wrapped(stack, EDGES), EDGES),
        (wrapped(stack, cube), [20, 25, 30]),
        (wrapped(stack, cube), [20, 25, 30, 90, 90, 90]),
    ]:
        table = ubiquitin.torsions(positions, box=box)
        assert list(table) == list(expected) and table["psi"].shape == (2, 3, 76)
        for name in NAMES:
            np.testing.assert_allclose(table[name][1, 2], expected[name], atol=1e-12)
        np.testing.assert_array_equal(table["residue_name"], expected["residue_name"])
    assert ubiquitin.torsions(stack.astype(np.float32))["phi"].dtype == np.float32
    assert ubiquitin.torsions(stack[0, 0])["phi"].shape == (76,)
    assert ubiquitin.torsions(stack[:0])["phi"].shape == (0, 3, 76)


def test_only_what_is_asked_for(ubiquitin: kinscan.Protein, stack: np.ndarray) -> None:
    table = ubiquitin.torsions(stack)
    assert list(ubiquitin.torsions(stack, names=["chi1", "psi"]))[5:] == ["chi1", "psi"]
    assert list(ubiquitin.torsions(names="psi"))[5:] == ["psi"]
    assert np.isnan(ubiquitin.torsions(stack, names="zeta")["zeta"]).all()
    np.testing.assert_array_equal(ubiquitin.torsion("A:30:psi", stack), table["psi"][..., 29])
    both = ubiquitin.torsion(["A:1:chi1", "A:30:psi"], stack)
    np.testing.assert_array_equal(both[..., 0], table["chi1"][..., 0])
    assert ubiquitin.torsion([0, 1, 4, 5]) == pytest.approx(ubiquitin.torsion("A:1:chi1"))
    assert ubiquitin.torsion([], stack).shape == (2, 3, 0)

    # Atoms that are not bonded may be any distance apart.
    trace = np.flatnonzero(ubiquitin.atoms()["name"] == "CA")
    found = ubiquitin.torsion(np.lib.stride_tricks.sliding_window_view(trace, 4), stack)
    assert found.shape == (2, 3, 73) and np.abs(np.degrees(found[..., 23:29]) - 50).max() < 25

    ligand = kinscan.Protein.from_arrays({"element": ["O"]}, [[0, 0, 0]])
    assert ligand.torsions(np.zeros((2, 1, 3)))["phi"].shape == (2, 0)


def test_mistakes_are_named(ubiquitin: kinscan.Protein, stack: np.ndarray) -> None:
    for arguments, words in [
        ({"positions": stack[..., 1:, :]}, r"\(\.\.\., 660, 3\) is needed"),
        ({"positions": stack, "box": np.stack([EDGES] * 3)}, "boxes of shape"),
        ({"positions": stack, "box": [20, 25, 30, 1.57, 1.57, 1.57]}, "in degrees"),
        ({"positions": stack, "box": [20, 25, 30, 10, 10, 170]}, "make no box"),
        ({"positions": stack, "box": [20, 25]}, "box has shape"),
        ({"names": ["Phi"]}, "not one of the torsions"),
    ]:
        with pytest.raises(ValueError, match=words):
            ubiquitin.torsions(**arguments)
    for atoms, words in [([0, 1, 2, 660], "past the last"), ([0, 1, 2, -1], "atom -1")]:
        with pytest.raises(ValueError, match=words):
            ubiquitin.torsion(atoms, stack)
    with pytest.warns(UserWarning, match="nanometres"):
        ubiquitin.torsions(stack, box=[6, 6, 6])
    with pytest.warns(UserWarning, match="another order"):
        ubiquitin.torsions(stack[..., ::-1, :])


@pytest.mark.filterwarnings("ignore:some torsions are undefined")
@pytest.mark.parametrize("tracked", [False, True])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_tensors_are_measured_where_they_are(
    ubiquitin: kinscan.Protein, stack: np.ndarray, device: str, dtype: torch.dtype, tracked: bool
) -> None:
    edges = EDGES * GROWTH
    positions = wrapped(stack, edges)
    edges[0, 1], edges[0, 2], positions[1, 0, 1] = 0, np.eye(3), positions[1, 0, 0]
    given = torch.tensor(positions, dtype=dtype, device=device, requires_grad=tracked)
    for box in edges, edges[1, 1]:
        expected = ubiquitin.torsions(positions, box=box)
        for table in (ubiquitin.torsions(given, box=own) for own in (box, given.new_tensor(box))):
            for name in NAMES:
                assert (table[name].device, table[name].dtype) == (given.device, dtype)
                found = np.exp(1j * table[name].numpy(force=True))
                np.testing.assert_allclose(found, np.exp(1j * expected[name]), atol=1e-4)
    if tracked:
        sum(table[name].nansum() for name in NAMES).backward()
        assert given.grad.isfinite().all() and given.grad.any()


def test_derivatives_and_transforms(peptide: kinscan.Protein, device: str) -> None:
    positions = torch.tensor(wrapped(peptide.positions, EDGES), device=device, requires_grad=True)

    def measure(points: torch.Tensor) -> torch.Tensor:
        return peptide.torsion(["A:2:psi", "A:3:phi"], points, box=EDGES)

    assert torch.autograd.gradcheck(measure, positions, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(measure, positions, nondet_tol=1e-12)
    frames = torch.stack([positions, positions + 1]).detach()
    torch.testing.assert_close(torch.vmap(measure)(frames), measure(frames))
    torch.testing.assert_close(torch.compile(measure, backend="eager")(frames), measure(frames))


@pytest.mark.cuda
def test_a_graph_can_capture_a_stack(ubiquitin: kinscan.Protein, stack: np.ndarray) -> None:
    positions, box = torch.zeros(stack.shape, device="cuda"), torch.tensor(EDGES).float().cuda()
    ubiquitin.torsions(positions, box=box)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        table = ubiquitin.torsions(positions, box=box)
    positions.copy_(torch.tensor(wrapped(stack, EDGES)))
    graph.replay()
    np.testing.assert_allclose(table["psi"].cpu(), ubiquitin.torsions(stack)["psi"], atol=1e-4)
