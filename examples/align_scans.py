"""Aligns two scans of one surface by iterated closest points."""

import numpy as np
from numpy.typing import NDArray

import nearmost

Array = NDArray[np.float64]


def best_motion(source: Array, target: Array) -> tuple[Array, Array]:
    """The rotation and shift that bring each source row nearest to its target row, in least squares."""
    source_centre, target_centre = source.mean(axis=0), target.mean(axis=0)
    left, _, right = np.linalg.svd((target - target_centre).T @ (source - source_centre))
    left[:, -1] *= np.linalg.det(left @ right)  # never a reflection
    rotation = left @ right
    return rotation, target_centre - rotation @ source_centre


def align(moving: Array, fixed: Array, reach: float = 0.3, steps: int = 100) -> tuple[Array, Array]:
    """The motion that lays `moving` on `fixed`. Points with no partner within `reach` are ignored."""
    rotation, shift = np.eye(3), np.zeros(3)
    previous = None
    with nearmost.Index(fixed) as index:  # built once, and queried at every step
        for _ in range(steps):
            partners = index.query(moving @ rotation.T + shift, max_distance=reach).indices[:, 0]
            if previous is not None and np.array_equal(partners, previous):
                break
            paired = partners >= 0
            rotation, shift = best_motion(moving[paired], fixed[partners[paired]])
            previous = partners
    return rotation, shift


def two_scans(random: np.random.Generator) -> tuple[Array, Array, Array]:
    """A scan of some hills; a smaller one from a scanner that has moved; and where the second's points truly lie."""

    def scan(count: int, half_width: float) -> Array:
        x, y = random.uniform(-half_width, half_width, (2, count))
        return np.column_stack([x, y, 0.3 * np.sin(4 * x) * np.cos(3 * y) + 0.2 * x * y])

    fixed, truth = scan(40_000, 1.0), scan(4_000, 0.8)
    cosine, sine = np.cos(0.15), np.sin(0.15)
    turn = np.array([[cosine, -sine, 0], [sine, cosine, 0], [0, 0, 1]])
    return fixed, truth @ turn + [0.05, -0.08, 0.04], truth


def main() -> None:
    fixed, moving, truth = two_scans(np.random.default_rng(0))
    rotation, shift = align(moving, fixed)
    for name, points in [("before", moving), ("after", moving @ rotation.T + shift)]:
        print(f"mean error {name}: {np.linalg.norm(points - truth, axis=1).mean():.5f}")


if __name__ == "__main__":
    main()
