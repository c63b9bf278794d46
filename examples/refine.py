"""Draws what `refine=True` does to a fit of 100 blobs.

python examples/refine.py refine.png
"""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import nearmost

SIDE = 10
SPACING = 6.0  # in standard deviations


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("picture", type=Path, help="a .png file")
    options = parser.parse_args()
    blobs = SPACING * np.indices((SIDE, SIDE)).reshape(2, -1).T
    points = blobs.repeat(100, axis=0) + np.random.default_rng(0).normal(size=(100 * len(blobs), 2))

    figure = Figure((9, 4.9), 100, layout="constrained")
    for axes, refine in zip(figure.subplots(1, 2), (False, True), strict=True):
        found = nearmost.kmeans(points, len(blobs), refine=refine)
        offsets = nearmost.knn(found.centers, blobs).distances[:, 0]
        is_misplaced = nearmost.knn(blobs, found.centers).distances[:, 0] > SPACING / 10
        missed = blobs[offsets > SPACING / 3]
        title = f"refine={refine}: inertia {found.inertia:,.0f}, and {len(missed)} blobs with no centre"
        print(title)
        axes.scatter(*points.T, 3, "0.65", linewidths=0)
        axes.scatter(*found.centers.T, 14, np.where(is_misplaced, "tab:red", "black"))
        axes.scatter(*missed.T, 450, "none", edgecolors="tab:red")
        axes.set(xticks=[], yticks=[], aspect="equal")
        axes.set_title(title, fontsize=10)
    figure.savefig(options.picture)


if __name__ == "__main__":
    main()
