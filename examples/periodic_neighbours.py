"""The Lennard-Jones energy of a crystal from its neighbour list, and with torch its forces and stress by autograd.

The cell is skewed, and smaller than the cutoff, so each atom meets several images of every other, and of itself.
"""

import importlib.util
import itertools
from typing import Any

import numpy as np

import nearmost

SPACING = 1.55  # of the cubic cell, in units of sigma
CUTOFF = 2.05


def crystal(repeats: int) -> tuple[Any, Any]:
    """The atoms and the cell of a face-centred cubic crystal, from so many primitive cells each way."""
    primitive = SPACING / 2 * np.array([[0, 1, 1], [1, 0, 1], [1, 1, 0]])
    return np.array(list(itertools.product(range(repeats), repeat=3))) @ primitive, repeats * primitive


def pair_energy(distances: Any) -> Any:
    return 4 * (distances**-12 - distances**-6).sum()


def forces_and_stress(atoms: Any, cell: Any) -> tuple[Any, Any]:
    """For tensors on any device. The list has no gradient, so the vectors are made again from its shifts."""
    import torch

    first, second, _, shifts = nearmost.pairs(atoms, CUTOFF, cell=cell, half=True)
    atoms = atoms.detach().requires_grad_()
    strain = torch.zeros_like(cell, requires_grad=True)
    vectors = atoms[second] - atoms[first] + shifts.to(cell.dtype) @ cell
    energy = pair_energy((vectors + vectors @ strain).norm(dim=1))
    by_atoms, by_strain = torch.autograd.grad(energy, [atoms, strain])
    return -by_atoms, by_strain / cell.det().abs()


def main() -> None:
    for repeats in 1, 2, 16:
        atoms, cell = crystal(repeats)
        found = nearmost.pairs(atoms, CUTOFF, cell=cell)
        counts = np.bincount(found.first)
        energy = pair_energy(found.distances) / 2 / len(atoms)  # each pair is listed from both ends
        print(
            f"{len(atoms)} in the cell: {counts.min()} to {counts.max()} neighbours each, energy {energy:.6f} an atom"
        )

    if not importlib.util.find_spec("torch"):
        print("install torch to see the forces")
        return
    import torch

    atoms, cell = crystal(2)
    atoms += np.random.default_rng(0).normal(0, 0.01, atoms.shape)  # some leave the cell, which is allowed
    forces, stress = forces_and_stress(torch.tensor(atoms), torch.tensor(cell))
    print(f"shaken, atom 0 feels {forces[0].numpy().round(3)}, and the pressure is {-stress.trace() / 3:.3f}")


if __name__ == "__main__":
    main()
