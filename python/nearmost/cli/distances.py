"""Write or draw the matrix of distances, or RBF values, between two sets of points."""

import argparse
import math
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

import nearmost

from .._atomic import replacing
from .._call import memory_limit, part_of_work
from .._options import Distance
from ..io.matrices import MatrixFile, check_room, writing_matrix
from ..io.plots import draw_matrix
from ..io.table import SKIP_ROWS
from .flags import add_device_arguments, add_invalid_argument, add_output_argument, add_plot_argument
from .inputs import FILE_HELP, add_input_arguments, reading
from .messages import naming_files, working
from .outputs import check_output, check_plot

_BLOCK_BYTES = 64 << 20
_LEAST_BLOCK_ROWS = 256  # of a matrix too wide for whole rows: fewer would not repay reading the columns' points
_PLOT_ROWS = 1000

_Points = NDArray[Any]
_Measure = Callable[..., NDArray[Any]]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("x", type=Path, metavar="X", help=FILE_HELP)
    parser.add_argument("y", type=Path, metavar="Y", nargs="?", help="without it, X against itself")
    add_output_argument(parser, "the .npy to write")
    parser.add_argument("--metric", choices=get_args(Distance), default="euclidean")
    parser.add_argument("--squared", action="store_true", help="squared distances")
    parser.add_argument(
        "--rbf", type=float, nargs="?", const=True, metavar="GAMMA", help="exp(-GAMMA * squared distance)"
    )
    parser.add_argument("--gamma", type=float, help="of --rbf, which it implies (default 1 / columns)")
    parser.add_argument("--condensed", action="store_true", help="each pair of X once, in SciPy's order")
    add_invalid_argument(parser)
    add_plot_argument(parser, "a heat map")
    add_device_arguments(parser)
    add_input_arguments(parser, has_queries=True, has_ids=False)


def _check_flags(options: argparse.Namespace) -> None:
    if isinstance(options.rbf, float):
        if options.gamma is not None:
            raise ValueError("give gamma once: after --rbf or after --gamma")
        options.gamma = options.rbf
    options.rbf = options.rbf is True or options.gamma is not None
    if options.rbf and (options.squared or options.condensed):
        raise ValueError("--rbf does not go with --squared or --condensed")
    if options.rbf and options.metric != "euclidean":
        raise ValueError("--rbf does not go with --metric")
    if options.condensed and options.y:
        raise ValueError("--condensed takes one file of points, not two")
    if options.output:
        check_output(options.output, [".npy"], [options.x, options.y])
    elif options.plot in (None, True):
        raise ValueError("name an output: -o FILE.npy, --plot FILE.png, or both")
    check_plot(options, [options.x, options.y])


def _block_shape(m: int, n: int, entries: int, is_symmetric: bool) -> tuple[int, int]:
    side = math.isqrt(entries)
    columns = min(n, side if is_symmetric else entries // min(m, side, _LEAST_BLOCK_ROWS))
    return columns if is_symmetric else min(m, entries // columns), columns


def _blocks(measure: _Measure, x: _Points, y: _Points | None, dtype: np.dtype[Any]) -> Iterator[tuple[int, int, Any]]:
    """(row, column, block). With no `y`, only the blocks from the diagonal up. Each overwrites the one before."""
    other = x if y is None else y
    limit = memory_limit()
    entries = max(1, min(_BLOCK_BYTES, limit // 2 if limit else _BLOCK_BYTES) // dtype.itemsize)
    height, width = _block_shape(len(x), len(other), entries, y is None)
    buffer = np.empty(height * width, dtype)
    strips = [(row, range(row if y is None else 0, len(other), width)) for row in range(0, len(x), height)]
    done, total = 0, sum(min(height, len(x) - row) * len(columns) for row, columns in strips)
    for row, columns in strips:
        for column in columns:
            left, right = x[row : row + height], other[column : column + width]
            block = buffer[: len(left) * len(right)].reshape(len(left), len(right))
            with part_of_work(done, total), nearmost.limits(memory=limit and max(1, limit - buffer.nbytes)):
                measure(left, None if y is None and row == column else right, out=block)
            done += len(left)
            yield row, column, block


def _write(file: MatrixFile, blocks: Iterator[tuple[int, int, Any]], n: int, options: argparse.Namespace) -> None:
    for row, column, block in blocks:
        if options.condensed:
            file.write_condensed(n, row, column, block)
            continue
        file.write_block(row, column, block)
        if not options.y and row != column:
            file.write_mirror(row, column, block)


def _plot(path: Path, measure: _Measure, x: _Points, y: _Points | None, options: argparse.Namespace) -> None:
    def sample(points: _Points) -> Any:
        return points[np.linspace(0, len(points) - 1, min(len(points), _PLOT_ROWS)).round().astype(int)]

    quantity = (
        "squared distance" if options.squared else "cosine distance" if options.metric == "cosine" else "distance"
    )
    gamma = f"1/{x.shape[1]}" if options.gamma is None else f"{options.gamma:g}"
    draw_matrix(
        path,
        measure(sample(x), None if y is None else sample(y)),
        (len(x), len(x if y is None else y)),
        (options.x.name, (options.y or options.x).name),
        f"RBF, gamma = {gamma}" if options.rbf else quantity,
    )


def _measure(options: argparse.Namespace, x: _Points, y: _Points | None) -> None:
    other = x if y is None else y
    measure: _Measure = partial(
        nearmost.cdist, squared=options.squared, metric=options.metric, device=options.device, invalid=options.invalid
    )
    if options.rbf:
        measure = partial(nearmost.rbf, gamma=options.gamma, device=options.device, invalid=options.invalid)
    shape = (math.comb(len(x), 2),) if options.condensed else (len(x), len(other))
    if options.plot and not (len(x) and len(other)):
        raise ValueError(f"{options.y if len(x) else options.x}: there are no points to draw")
    with working(options, "measuring"):
        # A matrix with no entries checks the arguments. The rows are checked whole, so that a bad one has its number.
        with naming_files(options, ("x", "y"), SKIP_ROWS), nearmost.progress(None):
            dtype = measure(x[:0], other[:0]).dtype
            if options.output:
                check_room(options.output, shape, dtype)
            measure(x, x[:0])
            if y is not None:
                measure(x[:0], y)
        if options.output:
            with writing_matrix(options.output, shape, dtype) as file:
                if 0 not in shape:
                    _write(file, _blocks(measure, x, y, dtype), len(x), options)
        if options.plot:
            with nearmost.progress(None), replacing(options.plot) as draft:
                _plot(draft, measure, x, y, options)


def run(options: argparse.Namespace) -> None:
    _check_flags(options)
    with reading(options, options.x, options.y) as (x, y, _):
        _measure(options, x.values, y.values if y else None)
