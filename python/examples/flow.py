"""A normalising flow over a peptide's internal coordinates, trained as a Boltzmann generator.

The flow here is a shift and a scale, and the energy is a toy. Any invertible network and any energy
can take their places: `log_det` turns a density of internal coordinates into one of positions.
"""

import torch
from torch import Tensor

import kinscan
import kinscan.torch


def train(steps: int = 300) -> list[float]:
    peptide = kinscan.Protein.build("AGA")
    plan, start = kinscan.torch.Plan(peptide.forest), torch.tensor(peptide.internal())
    independent = torch.tensor(peptide.forest.independent_indices)
    shift = start.flatten()[independent].requires_grad_()
    log_scale = torch.full_like(shift, -5, requires_grad=True)

    def sample(count: int) -> tuple[Tensor, Tensor]:
        """Positions, and the logarithm of their density, up to a constant."""
        noise = torch.randn(count, len(independent), dtype=start.dtype)
        rows = start.flatten().repeat(count, 1)
        rows[:, independent] = shift + noise * log_scale.exp()
        internal = rows.view(count, -1, 4)
        log_density = -noise.square().sum(1) / 2 - log_scale.sum() - plan.log_det(internal)
        return plan(internal), log_density

    def energy(positions: Tensor) -> Tensor:
        return 50 * (positions - torch.tensor(peptide.positions)).square().sum((1, 2))

    optimiser, losses = torch.optim.Adam([log_scale], lr=0.02), []
    optimiser.add_param_group({"params": shift, "lr": 1e-4})
    for _ in range(steps):
        positions, log_density = sample(256)
        # The divergence from the Boltzmann distribution, up to a constant.
        loss = (log_density + energy(positions)).mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
    return losses


if __name__ == "__main__":
    found = train()
    print(f"The loss fell from {found[0]:.1f} to {found[-1]:.1f}.")
