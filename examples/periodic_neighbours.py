"""The neighbour list of a crystal in a periodic box, and its Lennard-Jones energy."""

import itertools

import numpy as np

import nearmost

CELLS = 10
SPACING = 1.55  # of the cubic cell, in units of sigma
CUTOFF = 2.05


def main() -> None:
    corners = np.array(list(itertools.product(range(CELLS), repeat=3)))
    faces = np.array([[0, 0, 0], [0, 0.5, 0.5], [0.5, 0, 0.5], [0.5, 0.5, 0]])
    atoms = SPACING * (corners[:, None] + faces).reshape(-1, 3)
    atoms += np.random.default_rng(0).normal(0, 0.01, atoms.shape)  # some leave the box, which is allowed

    index = nearmost.Index(atoms, period=CELLS * SPACING)
    offsets, distances, indices = index.within(None, CUTOFF)  # None: each atom among the others

    counts = np.diff(offsets)
    print(f"{len(atoms)} atoms, with {counts.min()} to {counts.max()} neighbours each")
    print(f"the nearest to atom 0: {indices[offsets[0] : offsets[1]][:12]}")
    energy = 4 * (distances**-12 - distances**-6).sum() / 2  # each pair is listed from both ends
    print(f"energy per atom: {energy / len(atoms):.3f}")


if __name__ == "__main__":
    main()
