"""Trains a small graph network to take the noise off point clouds, with a Chamfer loss."""

import torch
from torch import Tensor, nn

import nearmost.torch


def draw_spheres(count: int, rows: int, device: str) -> Tensor:
    """Points on spheres of various sizes, as a batch of shape (count, rows, 3)."""
    directions = nn.functional.normalize(torch.randn(count, rows, 3, device=device), dim=-1)
    return directions * (0.7 + 0.6 * torch.rand(count, 1, 1, device=device))


class Denoiser(nn.Module):
    """Moves each point by a weighted mean of the ways to its nearest neighbours."""

    def __init__(self, k: int = 16, width: int = 16) -> None:
        super().__init__()
        self.k = k
        self.weigh = nn.Sequential(nn.Linear(2, width), nn.ReLU(), nn.Linear(width, 1))

    def forward(self, clouds: Tensor) -> Tensor:
        count, rows, _ = clouds.shape
        points = clouds.flatten(0, 1)
        batch = torch.arange(count, device=points.device).repeat_interleave(rows)
        neighbours, centres = nearmost.torch.knn_graph(points, self.k, batch)
        ways = points[neighbours] - points[centres]
        drift = torch.zeros_like(points).index_add(0, centres, ways) / self.k
        features = torch.stack([ways.norm(dim=-1), (ways * drift[centres]).sum(-1)], -1) * 5
        moves = torch.zeros_like(points).index_add(0, centres, self.weigh(features) * ways) / self.k
        return clouds + moves.view_as(clouds)


def train(steps: int, device: str, noise: float = 0.1) -> tuple[float, float]:
    """Returns the Chamfer distance from fresh noisy clouds to the clean ones, before denoising and after."""
    model = Denoiser().to(device)
    optimiser = torch.optim.Adam(model.parameters(), 0.03)
    for _ in range(steps):
        clean = draw_spheres(4, 1024, device)
        loss = nearmost.torch.chamfer(model(clean + noise * torch.randn_like(clean)), clean)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    clean = draw_spheres(8, 1024, device)
    noisy = clean + noise * torch.randn_like(clean)
    with torch.no_grad():
        return float(nearmost.torch.chamfer(noisy, clean)), float(nearmost.torch.chamfer(model(noisy), clean))


if __name__ == "__main__":
    before, after = train(200, "cuda" if torch.cuda.is_available() else "cpu")
    print(f"Chamfer distance to the clean clouds: {before:.4f} with the noise, and {after:.4f} after denoising")
