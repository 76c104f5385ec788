"""Residue tensors in NumPy and in eager PyTorch. The geometry itself is tested in Rust."""

from pathlib import Path
from typing import Any

import numpy as np
import pytest
import torch
from support import random_residues

import kinscan
from kinscan.torch import PaddedLayout, atoms_from_torsions, torsions_from_atoms

NAMES = ["phi", "psi", "omega", "chi1", "chi2", "chi3", "chi4"]


@pytest.mark.parametrize("width", [14, 37])
def test_numpy_measures_what_protein_does(data: Path, device: str, width: int) -> None:
    protein = kinscan.Protein.read(data / "1hsg.pdb.gz")
    layout, table = PaddedLayout(protein, width), protein.torsions()
    positions = layout.pad(torch.tensor(protein.positions))
    torsions, defined = kinscan.torsions_from_atoms(
        layout.kinds, positions, layout.mask, offsets=[0, 99, 198], device=device
    )
    expected = np.stack([table[name] for name in NAMES], axis=-1)
    np.testing.assert_allclose(np.where(defined, torsions, np.nan), expected, atol=1e-12)


def test_numpy_builds_what_protein_does(device: str) -> None:
    protein = kinscan.Protein.build("ARNDCQEGHILKMFPSTWYV", phi=-1.1, psi=2.4)
    layout = PaddedLayout(protein, 37)
    expected = layout.pad(torch.tensor(protein.positions)).numpy()
    torsions, _ = kinscan.torsions_from_atoms(range(20), expected, None, convention="alphafold")
    built = kinscan.atoms_from_torsions(
        range(20), torsions, width=37, convention="alphafold", device=device
    )
    assert not built[~layout.mask].any()
    ours, theirs = (own[layout.mask.numpy()] for own in (built, expected))
    distances = [np.linalg.norm(own[:, None] - own, axis=-1) for own in (ours, theirs)]
    np.testing.assert_allclose(distances[0], distances[1], atol=1e-11)


@pytest.mark.parametrize("framed", [False, True])
def test_torch_gives_numpys_bits(device: str, framed: bool) -> None:
    given = random_residues((2, 3, 40), device, framed)
    arrays = {name: tensor.detach().cpu().numpy() for name, tensor in given.items()}
    options: dict[str, Any] = {"width": 37, "convention": "alphafold", "return_frames": True}
    ours = atoms_from_torsions(**given, **options)
    theirs = kinscan.atoms_from_torsions(**arrays, **options, device=device)
    assert [own.shape for own in ours] == [(2, 3, 40, 37, 3), (2, 3, 40, 8, 4, 4)]
    assert all(np.array_equal(a.detach().cpu(), b) for a, b in zip(ours, theirs, strict=True))

    ours = torsions_from_atoms(given["kinds"], ours[0], given["mask"], pairs=True)
    theirs = kinscan.torsions_from_atoms(
        arrays["kinds"], theirs[0], arrays["mask"], pairs=True, device=device
    )
    assert [own.shape for own in ours] == [(2, 3, 40, 7, 2), (2, 3, 40, 7)]
    assert all(np.array_equal(a.detach().cpu(), b) for a, b in zip(ours, theirs, strict=True))


@pytest.mark.parametrize("framed", [False, True])
def test_gradcheck(device: str, framed: bool) -> None:
    given = random_residues((2, 5), device, framed)
    reals = {name: tensor for name, tensor in given.items() if tensor.requires_grad}

    def build(*values: torch.Tensor) -> Any:
        moved: dict[str, Any] = given | dict(zip(reals, values, strict=True))
        return atoms_from_torsions(**moved, width=37, convention="alphafold", return_frames=True)

    assert torch.autograd.gradcheck(build, tuple(reals.values()), fast_mode=True)
    positions = build(*reals.values())[0].detach().requires_grad_()
    assert torch.autograd.gradcheck(
        lambda own: torsions_from_atoms(given["kinds"], own, given["mask"], pairs=True)[0],
        positions,
        fast_mode=True,
    )


def test_a_loss_on_frames_alone_has_a_gradient(device: str) -> None:
    given = random_residues((40,), device)
    positions, frames = atoms_from_torsions(**given, return_frames=True)
    losses = positions[:, 1].sum(), frames[:, 0, :3, 3].sum()
    gradients = [torch.autograd.grad(own, given["torsions"], retain_graph=True) for own in losses]
    torch.testing.assert_close(gradients[0], gradients[1])


def test_saved_tensors_may_move(device: str) -> None:
    given = random_residues((40,), device)
    torsions = given["torsions"]
    expected = torch.autograd.grad(atoms_from_torsions(**given).sum(), torsions)[0]
    scaled = given | {"torsions": 2 * torsions}
    with torch.autograd.graph.saved_tensors_hooks(torch.clone, lambda copy: copy):
        positions = atoms_from_torsions(**scaled)
    scaled["torsions"].data.fill_(torch.nan)
    torch.testing.assert_close(torch.autograd.grad(positions.sum(), torsions)[0], expected)

    positions = atoms_from_torsions(**given)
    torsions.data = torsions.data.float()
    with pytest.raises(TypeError, match="float32"):
        positions.sum().backward()


def test_any_integers_masks_and_strides_will_do(device: str) -> None:
    given = random_residues((3, 40), device, framed=True)
    expected = atoms_from_torsions(**given)
    frames = given["frames"]
    shifted = torch.cat([frames.new_zeros(1), frames.flatten()])[1:].view_as(frames)
    for change in (
        {"kinds": given["kinds"].to(torch.uint8), "mask": given["mask"].float()},
        {
            name: tensor.transpose(0, 1).contiguous().transpose(0, 1)
            for name, tensor in given.items()
        },
        {"frames": shifted, "torsions": torch._neg_view(-given["torsions"])},
    ):
        assert torch.equal(atoms_from_torsions(**given | change), expected)


@pytest.mark.parametrize("half", [torch.float16, torch.bfloat16])
def test_half_precision_is_computed_in_f32(device: str, half: torch.dtype) -> None:
    kinds = torch.arange(20, device=device)
    torsions = torch.randn(20, 7, device=device).to(half).requires_grad_()
    with torch.autocast(device, half):
        positions = atoms_from_torsions(kinds, torsions)
        measured, _ = torsions_from_atoms(kinds, positions.to(half), None)
    assert positions.dtype == measured.dtype == torch.float32
    assert torch.equal(positions, atoms_from_torsions(kinds, torsions.float()))
    assert torch.autograd.grad(measured.sum(), torsions)[0].dtype == half
    assert kinscan.atoms_from_torsions([0], np.zeros((1, 7), np.float16)).dtype == np.float32


@pytest.mark.parametrize("shape", [(0,), (0, 5), (5, 0)])
def test_empty_batches(device: str, shape: tuple[int, ...]) -> None:
    given = random_residues(shape, device)
    torsions, _ = torsions_from_atoms(given["kinds"], atoms_from_torsions(**given), None)
    assert torch.autograd.grad(torsions.sum(), given["torsions"])[0].shape == (*shape, 7, 2)


@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        ({"kinds": torch.zeros(4)}, TypeError, "kinds must be integers"),
        ({"kinds": torch.tensor(0)}, ValueError, "kinds has shape"),
        ({"torsions": torch.zeros(5, 7)}, ValueError, r"\(4, 7\) or \(4, 7, 2\) is needed"),
        ({"torsions": torch.zeros(4, 7, dtype=torch.cfloat)}, TypeError, "torsions must be"),
        ({"frames": torch.zeros(4, 3, 4)}, ValueError, "frames has shape"),
        ({"mask": torch.ones(4, 14)}, ValueError, "mask has shape"),
        ({"bond_angles": torch.ones(3, 3)}, ValueError, "bond_angles has shape"),
        ({"offsets": torch.tensor([[0, 4]])}, ValueError, "one dimension each"),
        ({"offsets": torch.tensor([0, 3])}, ValueError, "3 residues in all"),
        ({"offsets": torch.tensor([0, 5, 4])}, ValueError, "offset"),
        ({"width": 15}, ValueError, "14 or 37"),
        ({"convention": "rosetta"}, ValueError, "iupac"),
    ],
)
def test_refusals(change: dict[str, Any], error: type[Exception], words: str) -> None:
    given: Any = {"kinds": torch.arange(4), "torsions": torch.zeros(4, 7)} | change
    with pytest.raises(error, match=words):
        atoms_from_torsions(**given)
    with pytest.raises(error, match=words):
        kinscan.atoms_from_torsions(**given)


def test_measuring_refusals() -> None:
    kinds = torch.arange(4)
    with pytest.raises(ValueError, match="positions has shape"):
        torsions_from_atoms(kinds, torch.zeros(4, 15, 3), None)
    with pytest.raises(ValueError, match="mask has shape"):
        torsions_from_atoms(kinds, torch.zeros(4, 14, 3), torch.ones(4, 37))
    with pytest.raises(ValueError, match="positions is on meta, but kinds is on cpu"):
        torsions_from_atoms(kinds, torch.zeros(4, 14, 3, device="meta"), None)
    with pytest.raises(TypeError, match="positions must be a Tensor"):
        torsions_from_atoms(kinds, np.zeros((4, 14, 3)), None)  # type: ignore[arg-type]
