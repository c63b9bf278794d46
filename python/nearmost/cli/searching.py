"""What `knn` and `within` share: their flags, their inputs and their two kinds of output."""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

import numpy as np

import nearmost

from .._atomic import replacing, write_arrays
from .._binding import METRICS
from ..io.points import Points
from ..io.spreadsheet import create_csv, id_cells
from ..io.table import SKIP_ROWS, blocks
from .common import add_device_arguments, add_invalid_argument, check_output, naming_files, number_list, working
from .inputs import FILE_HELP, Inputs, add_input_arguments, reading

_LINES_AT_ONCE = 1 << 16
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
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help=".npz or .csv (default: CSV on stdout)")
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


def _write_csv(found: Found, inputs: Inputs, file: IO[str]) -> None:
    query_ids, ids = (inputs.queries or inputs.points).ids, inputs.points.ids
    file.write(f"query,rank,index,distance{',query_id' * (query_ids is not None)}{',id' * (ids is not None)}\n")
    for first in range(0, found.indices.size, _LINES_AT_ONCE):
        block = slice(first, first + _LINES_AT_ONCE)
        indices = found.indices.reshape(-1)[block].tolist()
        # NumPy's text is the shortest that reads back as the same number of the distances' own type.
        distances = found.distances.reshape(-1)[block].astype(str).tolist()
        entries = np.arange(first, first + len(indices))
        if isinstance(found, nearmost.Neighbors):
            queries, ranks = np.divmod(entries, found.indices.shape[1])
        else:
            queries = np.searchsorted(found.offsets, entries, side="right") - 1
            ranks = entries - found.offsets[queries]
        cells = [id_cells(each, rows) for each, rows in ((query_ids, queries), (ids, indices)) if each is not None]
        ends = map(",".join, zip(distances, *cells, strict=True)) if cells else distances
        lines = zip(queries.tolist(), ranks.tolist(), indices, ends, strict=True)
        file.write("".join(f"{query},{rank},{index},{end}\n" for query, rank, index, end in lines))


def _save(found: Found, inputs: Inputs, path: Path) -> None:
    with replacing(path) as draft:
        if path.suffix.lower() == ".npz":
            with draft.open("wb") as binary:
                write_arrays(binary, found._asdict())
        else:
            with create_csv(draft, inputs.points.ids, (inputs.queries or inputs.points).ids) as text:
                _write_csv(found, inputs, text)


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
            found = _search(options, inputs, ask)
        if options.output:
            _save(found, inputs, options.output)
    if not options.output:
        _write_csv(found, inputs, sys.stdout)
