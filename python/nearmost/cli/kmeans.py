"""Cluster points by k-means."""

import argparse
import sys
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import nearmost

from .._atomic import replacing
from .._extras import require
from ..io.points import Points
from ..io.spreadsheet import encoding_for, id_cells
from .common import add_device_arguments, check_output, naming_files, working
from .inputs import FILE_HELP, add_input_arguments, read_beside, reading

_SEEDINGS = ("k-means++", "random")
_LINES_AT_ONCE = 1 << 16
_PLOT_ROWS = 20_000
_PLOT_VALUES = 1 << 23
_COLOURS = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("points", type=Path, metavar="POINTS", help=FILE_HELP)
    parser.add_argument("-k", type=int, required=True, help="the number of clusters")
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="FILE",
        help=".npz for everything, .npy for the centres, .csv for the labels (default: CSV on stdout)",
    )
    parser.add_argument("--init", default=_SEEDINGS[0], help="k-means++ (default), random, or a file of k centres")
    parser.add_argument("--weights", type=Path, metavar="FILE", help="one for each point")
    parser.add_argument("--n-init", type=int, default=1, metavar="N", help="runs, of which the best is kept")
    parser.add_argument("--max-iter", type=int, default=300, metavar="N", help="0 only labels the points")
    parser.add_argument("--tol", type=float, default=1e-4, help="0 runs until no point moves (default 1e-4)")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--plot", type=Path, nargs="?", const=True, metavar="FILE", help="draw the clusters in this .png, or beside -o"
    )
    add_device_arguments(parser)
    add_input_arguments(parser, has_queries=False, has_ids=True)


def _check_files(options: argparse.Namespace) -> None:
    start = None if options.init in _SEEDINGS else Path(options.init)
    if start and not start.exists():
        raise ValueError(f"--init must be {', '.join(_SEEDINGS)} or a file of centres, and {start} is none of them")
    inputs = [options.points, options.weights, start]
    if options.output:
        check_output(options.output, [".npz", ".npy", ".csv"], inputs)
    if options.plot is True:
        if not options.output:
            raise ValueError("--plot needs a name, or -o to go beside")
        options.plot = options.output.with_suffix(".png")
    if options.plot:
        check_output(options.plot, [".png"], inputs)
        require("matplotlib", "drawing a PNG")


def _write_labels(labels: NDArray[Any], ids: Any, file: Any) -> None:
    file.write(f"point,label{',id' * (ids is not None)}\n")
    for first in range(0, len(labels), _LINES_AT_ONCE):
        ends = labels[first : first + _LINES_AT_ONCE].tolist()
        if ids is not None:
            cells = id_cells(ids, range(first, first + len(ends)))
            ends = [f"{label},{cell}" for label, cell in zip(ends, cells, strict=True)]
        file.write("".join(f"{point},{end}\n" for point, end in enumerate(ends, first)))


def _save(found: nearmost.Clustering, ids: Any, path: Path) -> None:
    suffix = path.suffix.lower()
    mode, encoding = ("w", encoding_for(ids)) if suffix == ".csv" else ("wb", None)
    with replacing(path) as draft, draft.open(mode, encoding=encoding) as file:
        if suffix == ".csv":
            _write_labels(found.labels, ids, file)
        elif suffix == ".npy":
            np.save(file, found.centers)
        else:
            np.savez(file, **vars(found))


def _flatten(sample: NDArray[Any], centers: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any], list[str]]:
    """Both in two dimensions, and the names of those."""
    if sample.shape[1] <= 2:
        return sample, centers, ["column 0", "column 1"]
    mean = sample.mean(axis=0)
    # The centres span the directions in which the clusters differ, and are far fewer than the points.
    spanning = centers if len(centers) > 2 else np.concatenate([centers, sample[:: len(sample) // 100 + 1]])
    plane = np.linalg.svd(spanning - mean, full_matrices=False)[2][:2].T
    return (sample - mean) @ plane, (centers - mean) @ plane, ["first principal axis", "second principal axis"]


def _plot(points: NDArray[Any], found: nearmost.Clustering, options: argparse.Namespace) -> None:
    n, d = points.shape
    rows = np.sort(np.random.default_rng(0).choice(n, min(n, _PLOT_ROWS, _PLOT_VALUES // d + 1), replace=False))
    labels = found.labels[rows]
    sample, centers, names = _flatten(points[rows].astype(float), found.centers.astype(float))
    if d == 1:
        sample, centers = np.c_[sample, labels], np.c_[centers, np.arange(len(centers))]
        names[1] = "label"
    figure = require("matplotlib.figure", "drawing a PNG").Figure((8, 7), 150, layout="constrained")
    axes = figure.subplots()
    size = np.clip(40_000 / len(rows), 2, 30)
    axes.scatter(*sample.T, size, labels % _COLOURS, cmap="tab20", vmin=-0.5, vmax=_COLOURS - 0.5, linewidths=0)
    axes.scatter(*centers.T, np.clip(3000 / len(centers), 4, 50), "black", marker="x", linewidths=1, label="centres")
    shown = f"{len(rows):,} of {n:,} points" if len(rows) < n else f"{n:,} points"
    axes.set_title(f"{options.points.name}: {shown}, k = {len(centers):,}", parse_math=False)
    axes.set(xlabel=names[0], ylabel=names[1])
    if d > 1:
        axes.set_aspect("equal", "datalim")
    axes.legend(loc="upper right")
    with replacing(options.plot) as draft:
        figure.savefig(draft, format="png")


def _cluster(options: argparse.Namespace, points: Points) -> nearmost.Clustering:
    weights = options.weights and read_beside(options, options.weights).values
    init = options.init if options.init in _SEEDINGS else read_beside(options, Path(options.init), points).values
    with working(options, "clustering"), naming_files(options, ("points", "weights", "init")):
        return nearmost.kmeans(
            points.values,
            options.k,
            init=init,
            weights=weights[:, 0] if weights is not None and weights.shape[1] == 1 else weights,
            n_init=options.n_init,
            max_iter=options.max_iter,
            tol=options.tol,
            seed=options.seed,
            device=options.device,
        )


def run(options: argparse.Namespace) -> None:
    _check_files(options)
    with reading(options, options.points) as (points, _, _):
        found = _cluster(options, points)
    summary = f"iterations: {found.n_iter}; inertia: {found.inertia:.10g}"
    if found.n_distinct < options.k:
        summary += f"; only {found.n_distinct} of the {options.k} centres differ"
    print(summary, file=sys.stderr)
    if options.output:
        _save(found, points.ids, options.output)
    else:
        _write_labels(found.labels, points.ids, sys.stdout)
    if options.plot:
        _plot(points.values, found, options)
