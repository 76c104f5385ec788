"""The atom14, atom37 and tmol layouts."""

from pathlib import Path

import numpy as np
import pytest
import torch
from support import Doubles, random_forest, shift, turn
from torch.testing import assert_close

import kinscan
from kinscan.torch import PaddedLayout, Plan, TmolLayout

X, Y, Z = [1, 0, 0], [0, 1, 0], [0, 0, 1]


@pytest.mark.parametrize(
    ("width", "places"),
    [
        (14, {"N": 0, "CA": 1, "C": 2, "O": 3, "CB": 4, "CG1": 5, "CG2": 6, "CD1": 7}),
        (37, {"N": 0, "CA": 1, "C": 2, "CB": 3, "O": 4, "CG1": 6, "CG2": 7, "CD1": 12}),
    ],
)
def test_an_isoleucine_has_alphafolds_places(
    ubiquitin: kinscan.Protein, device: str, width: int, places: dict[str, int]
) -> None:
    layout, atoms = PaddedLayout(ubiquitin, width).to(device), ubiquitin.atoms()
    positions = torch.tensor(ubiquitin.positions, device=device)
    padded = layout.pad(positions)
    assert padded.shape == (76, width, 3)
    assert "".join("ARNDCQEGHILKMFPSTWYV"[kind] for kind in layout.kinds[:6]) == "MQIFVK"
    assert layout.mask[2].nonzero().flatten().tolist() == sorted(places.values())
    for atom in np.flatnonzero(atoms["residue_number"] == 3):
        assert torch.equal(padded[2, places[atoms["name"][atom]]], positions[atom])
    assert not padded[~layout.mask].any()


def test_unpad_fills_in_what_has_no_place(ubiquitin: kinscan.Protein) -> None:
    layout, positions = PaddedLayout(ubiquitin, 37), torch.tensor(ubiquitin.positions)
    stack = torch.stack([positions, positions + 1])
    water = torch.tensor(ubiquitin.atoms()["residue_name"] == "HOH")
    assert torch.equal(layout.unpad(layout.pad(stack), stack), stack)
    assert torch.equal(layout.unpad(layout.pad(stack), positions)[1, water], positions[water])
    assert torch.equal(layout.unpad(layout.pad(positions)).isnan().all(-1), water)


def test_several_proteins_are_padded_to_the_longest(ubiquitin: kinscan.Protein, data: Path) -> None:
    proteins = [ubiquitin, kinscan.Protein.read(data / "1crn.cif.gz")]
    layout, positions = PaddedLayout(proteins), [torch.tensor(one.positions) for one in proteins]
    padded = layout.pad(torch.cat(positions))
    assert padded.shape == (2, 76, 14, 3)
    assert torch.equal(padded[1, :46], PaddedLayout(proteins[1]).pad(positions[1]))
    assert not layout.mask[1, 46:].any()
    assert (layout.kinds[1, 46:] == 20).all()


def test_padding_is_differentiable(peptide: kinscan.Protein) -> None:
    layout, positions = PaddedLayout(peptide), torch.tensor(peptide.positions, requires_grad=True)
    assert torch.autograd.gradcheck(lambda own: layout.unpad(2 * layout.pad(own), own), positions)


def test_a_layout_checks_its_operands(peptide: kinscan.Protein) -> None:
    with pytest.raises(ValueError, match="14 or 37"):
        PaddedLayout(peptide, 15)
    with pytest.raises(ValueError, match="positions has shape"):
        PaddedLayout(peptide).pad(torch.ones(3, 3))
    with pytest.raises(ValueError, match="move it"):
        TmolLayout(peptide.forest).to_tmol(torch.tensor(peptide.internal(), device="meta"))


def tmol_positions(forest: kinscan.Forest, dofs: Doubles) -> torch.Tensor:
    """The forward pass in tmol's conventions, as a serial loop."""
    frames = [np.eye(4)]
    for node, row in enumerate(dofs[1:]):
        if node in forest.roots_and_jumps:
            local = shift(row[:3])
            for alpha, beta, gamma in row[3:6], row[6:]:
                local = local @ turn(Z, gamma) @ turn(Y, beta) @ turn(X, alpha)
        else:
            local = turn(X, row[0]) @ turn(Z, row[1]) @ shift([row[2], 0, 0]) @ turn(X, row[3])
        frames.append(frames[forest.parents[node] + 1] @ local)
    return torch.tensor(np.array(frames)[1:, :3, 3])


@pytest.mark.parametrize("angles", [None, [0, 0, 0], [1, np.pi / 2, 2], [np.pi, 0, 0]])
def test_tmols_columns_mean_the_same(device: str, angles: list[float] | None) -> None:
    forest, _ = random_forest(100, seed=7)
    dofs = np.random.default_rng(0).uniform(-3, 3, (101, 9))
    if angles:
        dofs[forest.roots_and_jumps + 1, 3:] = [0, 0, 0, *angles]
    layout, expected = TmolLayout(forest).to(device), tmol_positions(forest, dofs)
    internal = layout.from_tmol(torch.tensor(dofs, device=device))
    assert_close(Plan(forest)(internal).cpu(), expected, rtol=0, atol=1e-11)
    back = layout.to_tmol(internal.expand(2, -1, -1))[1].cpu().numpy()
    assert_close(tmol_positions(forest, back), expected, rtol=0, atol=1e-11)


def test_tmols_layout_is_differentiable_also_at_no_rotation() -> None:
    forest = kinscan.Forest([-1, 0, 1, 2], jumps=[2])
    layout = TmolLayout(forest)
    dofs = torch.linspace(-1, 1, 45, dtype=torch.float64).reshape(5, 9)
    dofs[1, 3:] = 0
    assert torch.autograd.gradcheck(layout.from_tmol, dofs.requires_grad_())
    assert torch.autograd.gradcheck(
        layout.to_tmol, layout.from_tmol(dofs).detach().requires_grad_()
    )
