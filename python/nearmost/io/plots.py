"""PNG quick looks at a matrix, at clusters and at resampled images, through matplotlib."""

from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .._extras import require

if TYPE_CHECKING:
    from .. import Clustering
    from ..geo import Grid

_MOST_POINTS = 20_000
_MOST_VALUES = 1 << 23
_COLOURS = 20
_MOST_PANELS = 6
_PANEL_PIXELS = 2000


def require_drawing() -> Any:
    return require("matplotlib.figure", "drawing a PNG")


def draw_matrix(
    path: Path, sample: NDArray[Any], shape: tuple[int, int], names: tuple[str, str], quantity: str
) -> None:
    """A heat map of a matrix of this shape, from evenly spaced rows and columns of it."""
    figure = require_drawing().Figure((8, 6.8), 150, layout="constrained")
    axes = figure.subplots()
    finite = sample[np.isfinite(sample)].astype(float)
    # A few outliers, or the diagonal, would otherwise take all the colours.
    low, high = np.percentile(finite, [0.5, 99.5]) if finite.size else (0, 1)
    if finite.size and low == high:
        low, high = finite.min(), finite.max()
    image = axes.imshow(
        np.minimum(sample.astype(float), 2 * high),
        extent=(-0.5, shape[1] - 0.5, shape[0] - 0.5, -0.5),
        vmin=low,
        vmax=high,
        aspect="auto",
    )
    title = f"{shape[0]:,} × {shape[1]:,}"
    if sample.shape != shape:
        title += f", sampled at {sample.shape[0]:,} × {sample.shape[1]:,}"
    axes.set_title(title)
    axes.set_ylabel(f"row of {names[0]}", parse_math=False)
    axes.set_xlabel(f"row of {names[1]}", parse_math=False)
    axes.locator_params(integer=True, min_n_ticks=1, nbins=7)
    clipped = bool((sample < low).any()) + 2 * bool((sample > high).any())
    figure.colorbar(image, ax=axes, label=quantity, extend=("neither", "min", "max", "both")[clipped])
    figure.savefig(path, format="png")


def _flatten(sample: NDArray[Any], centers: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any], list[str]]:
    """Both in two dimensions, and the names of those."""
    if sample.shape[1] <= 2:
        return sample, centers, ["column 0", "column 1"]
    mean = sample.mean(axis=0)
    # The centres span the directions in which the clusters differ, and are far fewer than the points.
    spanning = centers if len(centers) > 2 else np.concatenate([centers, sample[:: len(sample) // 100 + 1]])
    plane = np.linalg.svd(spanning - mean, full_matrices=False)[2][:2].T
    return (sample - mean) @ plane, (centers - mean) @ plane, ["first principal axis", "second principal axis"]


def draw_clusters(path: Path, points: NDArray[Any], found: "Clustering", name: str, *, by_direction: bool) -> None:
    """A sample of the points, coloured by label, and the centres. By direction, points are drawn as unit vectors."""
    n, d = points.shape
    rows = np.sort(np.random.default_rng(0).choice(n, min(n, _MOST_POINTS, _MOST_VALUES // d + 1), replace=False))
    labels = found.labels[rows]
    sample = points[rows].astype(float)
    if by_direction:
        sample /= np.linalg.norm(sample, axis=1, keepdims=True)
    sample, centers, names = _flatten(sample, found.centers.astype(float))
    if d == 1:
        sample, centers = np.c_[sample, labels], np.c_[centers, np.arange(len(centers))]
        names[1] = "label"
    figure = require_drawing().Figure((8, 7), 150, layout="constrained")
    axes = figure.subplots()
    size = np.clip(40_000 / len(rows), 2, 30)
    axes.scatter(*sample.T, size, labels % _COLOURS, cmap="tab20", vmin=-0.5, vmax=_COLOURS - 0.5, linewidths=0)
    axes.scatter(*centers.T, np.clip(3000 / len(centers), 4, 50), "black", marker="x", linewidths=1, label="centres")
    shown = f"{len(rows):,} of {n:,} points" if len(rows) < n else f"{n:,} points"
    axes.set_title(f"{name}: {shown}, k = {len(centers):,}", parse_math=False)
    axes.set(xlabel=names[0], ylabel=names[1])
    if d > 1:
        axes.set_aspect("equal", "datalim")
    axes.legend(loc="upper right")
    figure.savefig(path, format="png")


def draw_bands(path: Path, grid: "Grid", every_band: Iterable[tuple[str, str, Any]]) -> None:
    """A panel for each of the first few. A band is a name, units and an image."""
    bands = list(islice(every_band, _MOST_PANELS))
    left, bottom, right, top = grid.extent
    height = float(np.clip(5.6 * grid.shape[0] / grid.shape[1], 1.5, 9)) + 1
    figure = require_drawing().Figure((7.5, height * len(bands)), 120, layout="compressed")
    step = max(1, max(grid.shape) // _PANEL_PIXELS)
    unit = grid.crs.axis_info[0].unit_name
    for axes, (name, units, band) in zip(figure.subplots(len(bands), squeeze=False)[:, 0], bands, strict=True):
        shown = np.ma.masked_invalid(band[::step, ::step].astype(float))
        low, high = np.percentile(shown.compressed(), [1, 99]) if shown.count() else (0, 1)
        image = axes.imshow(shown, extent=(left, right, bottom, top), vmin=low, vmax=high, interpolation="nearest")
        axes.set_title(name, parse_math=False)
        axes.set(xlabel=f"x ({unit})", ylabel=f"y ({unit})", facecolor="0.92")
        figure.colorbar(image, ax=axes).set_label(units, parse_math=False)
    figure.savefig(path, format="png", bbox_inches="tight")
