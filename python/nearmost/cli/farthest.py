"""Choose points that spread over the rest, by farthest point sampling."""

import argparse
import sys
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import nearmost

from ..io.points import Points
from ..io.table import SKIP_ROWS
from .flags import add_device_arguments, add_invalid_argument, add_output_argument
from .inputs import FILE_HELP, add_input_arguments, reading
from .messages import naming_files, say, working
from .outputs import Result, check_output
from .searching import checked_places


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("points", type=Path, metavar="POINTS", help=FILE_HELP)
    parser.add_argument("-n", "--count", type=int, required=True, metavar="N", help="how many to choose")
    parser.add_argument("--start", type=int, default=0, metavar="ROW", help="the first choice (default 0)")
    add_output_argument(parser, ".csv for the indices, .npy for the points, .npz for both (default: CSV on stdout)")
    parser.add_argument("--lonlat", action="store_true", help="rows are longitude, latitude, and spread over the globe")
    add_invalid_argument(parser)
    add_device_arguments(parser)
    add_input_arguments(parser, has_queries=False, has_ids=True)


def _result(indices: NDArray[Any], points: Points) -> Result:
    return Result(
        {"indices": indices, "points": points.values[indices]},
        len(indices),
        lambda lines: {"rank": np.arange(lines.start, lines.stop), "index": indices[lines]},
        {"id": (points.ids, "index")},
        "points",
    )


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
        result = _result(indices, points)
        if options.output:
            result.save(options.output)
    if not options.output:
        result.write_csv(sys.stdout)
