"""What `knn` and `within` share: their flags, their inputs and their two kinds of output."""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import nearmost

from .._binding import METRICS
from ..io.points import Points
from ..io.table import SKIP_ROWS, blocks
from .flags import add_device_arguments, add_invalid_argument, add_output_argument, number_list
from .inputs import FILE_HELP, Inputs, add_input_arguments, reading
from .messages import naming_files, working
from .outputs import Result, check_output

_VECTOR_BYTES = 24

Found = nearmost.Neighbors | nearmost.Neighborhoods


def add_search_arguments(parser: argparse.ArgumentParser, limit_flag: str) -> None:
    parser.add_argument("points", type=Path, metavar="POINTS", help=FILE_HELP)
    parser.add_argument(
        "queries", type=Path, metavar="QUERIES", nargs="?", help="without it, each point is searched among the others"
    )
    parser.add_argument(
        "--at", action="append", metavar="POINT", help="a query: 1.5,2 or lat=48.86,lon=2.35; may be repeated"
    )
    add_output_argument(parser, ".npz or .csv (default: CSV on stdout)")
    parser.add_argument("--lonlat", action="store_true", help="rows are longitude, latitude; distances are metres")
    parser.add_argument(
        "--period",
        type=number_list,
        metavar="L[,L...]",
        help="of a periodic box: for all axes or for each; inf is open",
    )
    parser.add_argument("--squared", action="store_true", help=f"squared distances, for {limit_flag} too")
    parser.add_argument(
        "--metric", choices=list(METRICS), default="euclidean", help="inner_product's distance is minus the product"
    )
    parser.add_argument("--dtype", choices=["float32", "float64"], help="of the distances")
    add_invalid_argument(parser)
    parser.add_argument("--method", choices=["auto", "tree", "brute"], default="auto")
    add_device_arguments(parser)
    add_input_arguments(parser, has_queries=True, has_ids=True)


def _result(found: Found, inputs: Inputs) -> Result:
    indices, distances = found.indices.reshape(-1), found.distances.reshape(-1)

    def columns(lines: slice) -> dict[str, Any]:
        entries = np.arange(lines.start, lines.stop)
        if isinstance(found, nearmost.Neighbors):
            queries, ranks = np.divmod(entries, found.indices.shape[1])
        else:
            queries = np.searchsorted(found.offsets, entries, side="right") - 1
            ranks = entries - found.offsets[queries]
        return {"query": queries, "rank": ranks, "index": indices[lines], "distance": distances[lines]}

    ids = {"query_id": ((inputs.queries or inputs.points).ids, "query"), "id": (inputs.points.ids, "index")}
    return Result(found._asdict(), len(indices), columns, ids)


def checked_places(points: Points, invalid: str) -> tuple[Any, Any]:
    count, width = points.values.shape
    if width != 2:
        raise ValueError(f"{points.label}: places are two columns, longitude then latitude, not {width}; see --columns")
    lon, lat = points.values.T
    for block in blocks(count if invalid == "raise" else 0, _VECTOR_BYTES):
        for row in block.start + np.flatnonzero(np.isnan(nearmost.geo.unit_vectors(lon[block], lat[block])[:, 0]))[:1]:
            raise ValueError(
                f"{points.label}: row {row} is invalid: no place has longitude {lon[row]} and latitude {lat[row]}; "
                f"check which column is which, or {SKIP_ROWS}"
            )
    return lon, lat


def _search(options: argparse.Namespace, inputs: Inputs, ask: Callable[..., Found]) -> Found:
    points, queries, is_globe = inputs
    if is_globe:
        subject = "--lonlat" if options.lonlat else f"{points.label} holds places, and without --planar the globe"
        if options.period:
            raise ValueError(f"{subject} does not go with --period")
        if options.metric != "euclidean":
            raise ValueError(f"{subject} does not go with --metric")
        if options.squared or options.dtype or options.method != "auto":
            raise ValueError(f"{subject} does not go with --squared, --dtype or --method")
        places = nearmost.geo.Index(*checked_places(points, options.invalid), device=options.device)
        return ask(places, checked_places(queries, options.invalid) if queries else (None, None))
    settings = {name: getattr(options, name) for name in ("method", "period", "invalid", "device", "metric")}
    labels = argparse.Namespace(points=points.label, queries=(queries or points).label)
    with (
        naming_files(labels, ("points", "queries"), SKIP_ROWS),
        nearmost.Index(points.values, copy=False, **settings) as index,
    ):
        return ask(index, (queries and queries.values,), squared=options.squared, dtype=options.dtype)


def run_search(options: argparse.Namespace, ask: Callable[..., Found]) -> None:
    """`ask(index, queries, **keywords)` searches either kind of index. `queries` holds its first arguments."""
    if options.output:
        check_output(options.output, [".npz", ".csv"], [options.points, options.queries])
    with reading(options, options.points, options.queries) as inputs:
        with working(options, "searching"):
            result = _result(_search(options, inputs, ask), inputs)
        if options.output:
            result.save(options.output)
    if not options.output:
        result.write_csv(sys.stdout)
