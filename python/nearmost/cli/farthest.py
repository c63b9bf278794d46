"""Choose points that spread over the rest, by farthest point sampling."""

import argparse
import sys
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import nearmost

from .._atomic import replacing, write_arrays
from ..io.points import Points
from ..io.spreadsheet import create_csv, id_cells
from ..io.table import SKIP_ROWS
from .common import add_device_arguments, add_invalid_argument, check_output, naming_files, say, working
from .inputs import FILE_HELP, add_input_arguments, reading
from .searching import checked_places

_LINES_AT_ONCE = 1 << 16


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("points", type=Path, metavar="POINTS", help=FILE_HELP)
    parser.add_argument("-n", "--count", type=int, required=True, metavar="N", help="how many to choose")
    parser.add_argument("--start", type=int, default=0, metavar="ROW", help="the first choice (default 0)")
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="FILE",
        help=".csv for the indices, .npy for the points, .npz for both (default: CSV on stdout)",
    )
    parser.add_argument("--lonlat", action="store_true", help="rows are longitude, latitude, and spread over the globe")
    add_invalid_argument(parser)
    add_device_arguments(parser)
    add_input_arguments(parser, has_queries=False, has_ids=True)


def _write_csv(indices: NDArray[Any], ids: Any, file: Any) -> None:
    file.write(f"rank,index{',id' * (ids is not None)}\n")
    for first in range(0, len(indices), _LINES_AT_ONCE):
        rows = indices[first : first + _LINES_AT_ONCE].tolist()
        ends = rows if ids is None else [f"{row},{cell}" for row, cell in zip(rows, id_cells(ids, rows), strict=True)]
        file.write("".join(f"{rank},{end}\n" for rank, end in enumerate(ends, first)))


def _save(indices: NDArray[Any], points: Points, path: Path) -> None:
    suffix = path.suffix.lower()
    with replacing(path) as draft, create_csv(draft, points.ids) if suffix == ".csv" else draft.open("wb") as file:
        if suffix == ".csv":
            _write_csv(indices, points.ids, file)
        elif suffix == ".npy":
            np.save(file, points.values[indices])
        else:
            write_arrays(file, {"indices": indices, "points": points.values[indices]})


def run(options: argparse.Namespace) -> None:
    if options.count < 1:
        raise ValueError(f"--count must be at least 1, not {options.count}")
    if options.output:
        check_output(options.output, [".csv", ".npy", ".npz"], [options.points])
    with reading(options, options.points) as (points, _, is_globe):
        labels = argparse.Namespace(points=points.label)
        with working(options, "choosing"), naming_files(labels, ("points",), SKIP_ROWS):
            rows = nearmost.geo.unit_vectors(*checked_places(points, options.invalid)) if is_globe else points.values
            settings = {name: getattr(options, name) for name in ("start", "invalid", "device")}
            indices = nearmost.farthest_points(rows, min(options.count, len(rows)), **settings)
        indices = indices[indices >= 0]
        if len(indices) < options.count:
            say(f"warning: {points.label}: it has only {len(indices)} valid rows, so all are chosen")
        if options.output:
            _save(indices, points, options.output)
    if not options.output:
        _write_csv(indices, points.ids, sys.stdout)
