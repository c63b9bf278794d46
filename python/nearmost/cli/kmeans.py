"""Cluster points by k-means."""

import argparse
import sys
from pathlib import Path
from typing import get_args

import numpy as np

import nearmost

from .._atomic import replacing
from .._binding import SEEDINGS
from .._options import Distance
from ..io.plots import draw_clusters
from ..io.points import Points
from .flags import add_device_arguments, add_output_argument, add_plot_argument
from .inputs import FILE_HELP, add_input_arguments, read_beside, reading
from .messages import naming_files, say, working
from .outputs import Result, check_output, check_plot


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("points", type=Path, metavar="POINTS", help=FILE_HELP)
    parser.add_argument("-k", type=int, required=True, help="the number of clusters")
    add_output_argument(
        parser, ".npz for everything, .npy for the centres, .csv for the labels (default: CSV on stdout)"
    )
    parser.add_argument("--init", default="k-means++", help="k-means++ (default), random, or a file of k centres")
    parser.add_argument("--weights", type=Path, metavar="FILE", help="one for each point")
    parser.add_argument("--n-init", type=int, default=1, metavar="N", help="the best of N runs is kept (default 1)")
    parser.add_argument("--max-iter", type=int, default=300, metavar="N", help="0 only labels the points (default 300)")
    parser.add_argument("--tol", type=float, default=1e-4, help="0 runs until no point moves (default 1e-4)")
    parser.add_argument("--seed", type=int, default=0, help="of the random draws (default 0)")
    parser.add_argument("--refine", action="store_true", help="then move centres to where they are most needed")
    parser.add_argument(
        "--metric", choices=get_args(Distance), default="euclidean", help="cosine clusters by direction"
    )
    add_plot_argument(parser, "the clusters")
    add_device_arguments(parser)
    add_input_arguments(parser, has_queries=False, has_ids=True)


def _check_files(options: argparse.Namespace) -> None:
    start = None if options.init in SEEDINGS else Path(options.init)
    if start and not start.exists():
        raise ValueError(f"--init must be {', '.join(SEEDINGS)} or a file of centres, and {start} is none of them")
    inputs = [options.points, options.weights, start]
    if options.output:
        check_output(options.output, [".npz", ".npy", ".csv"], inputs)
    check_plot(options, inputs)


def _result(found: nearmost.Clustering, points: Points) -> Result:
    return Result(
        vars(found),
        len(found.labels),
        lambda lines: {"point": np.arange(lines.start, lines.stop), "label": found.labels[lines]},
        {"id": (points.ids, "point")},
        "centers",
    )


def _cluster(options: argparse.Namespace, points: Points) -> nearmost.Clustering:
    weights = options.weights and read_beside(options, options.weights).values
    init = options.init if options.init in SEEDINGS else read_beside(options, Path(options.init), points).values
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
            refine=options.refine,
            metric=options.metric,
            device=options.device,
        )


def run(options: argparse.Namespace) -> None:
    _check_files(options)
    with reading(options, options.points) as (points, _, _):
        found = _cluster(options, points)
    summary = f"iterations: {found.n_iter}; inertia: {found.inertia:.10g}"
    if found.n_distinct < options.k:
        summary += f"; only {found.n_distinct} of the {options.k} centres differ"
    say(summary)
    if options.output:
        _result(found, points).save(options.output)
    else:
        _result(found, points).write_csv(sys.stdout)
    if options.plot:
        with replacing(options.plot) as draft:
            draw_clusters(draft, points.values, found, options.points.name, by_direction=options.metric == "cosine")
