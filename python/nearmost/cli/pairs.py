"""List the pairs of points within a radius, with their periodic images."""

import argparse
import sys
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import nearmost

from ..io.names import SPACE
from ..io.points import Points
from .flags import add_device_arguments, add_output_argument, number_list
from .inputs import FILE_HELP, add_input_arguments, read_beside, reading
from .messages import naming_files, working
from .outputs import Result, check_output

_ANSWERS = dict.fromkeys(["yes", "y", "true", "t", "1"], True) | dict.fromkeys(["no", "n", "false", "f", "0"], False)


def _truths(text: str) -> list[bool]:
    try:
        return [_ANSWERS[word] for word in text.lower().replace(",", " ").split() or [""]]
    except KeyError:
        raise argparse.ArgumentTypeError(f"{text!r} is not yes or no for each vector, as in yes,yes,no") from None


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("points", type=Path, metavar="POINTS", help=FILE_HELP)
    parser.add_argument("-r", "--radius", type=float, required=True, metavar="R", help="inclusive")
    cell = parser.add_mutually_exclusive_group()
    cell.add_argument(
        "--cell",
        type=number_list,
        metavar="L[,L...]",
        help="a cube's side, a box's sides, or the vectors one after another (default: the file's, or open space)",
    )
    cell.add_argument("--cell-file", type=Path, metavar="FILE", help="the vectors, one to a row")
    parser.add_argument(
        "--periodic",
        type=_truths,
        metavar="LIST",
        help="which vectors repeat, as in yes,yes,no (default: the file's pbc, or all)",
    )
    parser.add_argument("--half", action="store_true", help="list each pair once, and not from both ends")
    add_output_argument(parser, ".npz or .csv (default: CSV on stdout)")
    add_device_arguments(parser)
    add_input_arguments(parser, has_queries=False, has_ids=True)


def _cell(options: argparse.Namespace, points: Points) -> NDArray[Any] | None:
    d = points.values.shape[1]
    if options.cell_file:
        vectors = read_beside(options, options.cell_file)
        if vectors.values.shape != (d, d):
            rows, columns = vectors.values.shape
            raise ValueError(f"{vectors.label}: a cell is {d} rows of {d} numbers, not {rows} of {columns}")
        return np.asarray(vectors.values, np.float64)
    if options.cell is None:
        if points.cell and (d != 3 or points.keys not in (None, SPACE)):
            raise ValueError(f"{points.label}: its Lattice is for x, y and z; give --cell for other columns")
        return points.cell.vectors if points.cell else None
    if len(options.cell) not in (1, d, d * d):
        cure = "; give the vectors, and not lengths and angles" * (len(options.cell) == 2 * d)
        raise ValueError(
            f"--cell takes 1, {d} or {d * d} numbers for points of {d} columns, not {len(options.cell)}{cure}"
        )
    return np.reshape(options.cell, (d, d)) if len(options.cell) == d * d else np.diag(np.broadcast_to(options.cell, d))


def _find(options: argparse.Namespace, points: Points) -> nearmost.Pairs:
    d = points.values.shape[1]
    if d not in (2, 3):
        raise ValueError(
            f"{points.label}: pairs takes 2 or 3 columns, not {d}; choose them with --columns, or use within"
        )
    cell = _cell(options, points)
    if cell is None and any(options.periodic or ()):
        raise ValueError("--periodic needs --cell or --cell-file")
    stated = points.cell.periodic if points.cell and d == 3 else [True]
    is_overruled = not any(stated) and (options.cell or options.cell_file)  # or that flag would do nothing
    periodic = options.periodic or ([True] if is_overruled else stated)
    if len(periodic) not in (1, d):
        raise ValueError(f"--periodic takes 1 or {d} answers for points of {d} columns, not {len(periodic)}")
    settings = {"cell": cell, "periodic": np.broadcast_to(periodic, d), "half": options.half}
    labels = argparse.Namespace(
        points=points.label, cell=options.cell_file or ("--cell" if options.cell else "Lattice")
    )
    with working(options, "listing"), naming_files(labels, ("points", "cell")):
        return nearmost.pairs(points.values, options.radius, device=options.device, **settings)


def _result(found: nearmost.Pairs, points: Points) -> Result:
    shifts = {f"shift_{axis}": column for axis, column in zip("abc", found.shifts.T, strict=False)}
    columns = {"first": found.first, "second": found.second, "distance": found.distances, **shifts}
    return Result(
        found._asdict(),
        len(found.first),
        lambda lines: {heading: column[lines] for heading, column in columns.items()},
        {"first_id": (points.ids, "first"), "second_id": (points.ids, "second")},
    )


def run(options: argparse.Namespace) -> None:
    if options.output:
        check_output(options.output, [".npz", ".csv"], [options.points, options.cell_file])
    with reading(options, options.points) as (points, _, _):
        result = _result(_find(options, points), points)
        if options.output:
            result.save(options.output)
    if not options.output:
        result.write_csv(sys.stdout)
