"""What `knn` and `within` share: their flags, their inputs and their two kinds of output."""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TextIO

import numpy as np

import nearmost

from ..io.atomic import replacing
from ..io.points import READERS, read_points
from .common import add_device_arguments, check_output, naming_files, working

_LINES_AT_ONCE = 1 << 16

Found = nearmost.Neighbors | nearmost.Neighborhoods


def _lengths(text: str) -> list[float]:
    try:
        return [float(part) for part in text.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number, or numbers with commas between") from None


def add_search_arguments(parser: argparse.ArgumentParser, limit_flag: str) -> None:
    parser.add_argument("points", type=Path, metavar="POINTS", help=f"a file of points: {', '.join(READERS)}")
    parser.add_argument(
        "queries", type=Path, metavar="QUERIES", nargs="?", help="without it, each point is searched among the others"
    )
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help=".npz or .csv (default: CSV on stdout)")
    parser.add_argument("--lonlat", action="store_true", help="rows are longitude, latitude; distances are metres")
    parser.add_argument(
        "--period", type=_lengths, metavar="L[,L...]", help="of a periodic box: for all axes or for each; inf is open"
    )
    parser.add_argument("--squared", action="store_true", help=f"squared distances, for {limit_flag} too")
    parser.add_argument("--dtype", choices=["float32", "float64"], help="of the distances")
    parser.add_argument("--invalid", choices=["raise", "skip"], default="raise", help="rows with NaN or infinity")
    parser.add_argument("--method", choices=["auto", "tree", "brute"], default="auto")
    add_device_arguments(parser)


def _write_csv(found: Found, file: TextIO) -> None:
    file.write("query,rank,index,distance\n")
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
        lines = zip(queries.tolist(), ranks.tolist(), indices, distances, strict=True)
        file.write("".join(f"{query},{rank},{index},{distance}\n" for query, rank, index, distance in lines))


def _save(found: Found, path: Path) -> None:
    with replacing(path) as draft:
        if path.suffix.lower() == ".npz":
            with draft.open("wb") as binary:
                np.savez(binary, **found._asdict())
        else:
            with draft.open("w") as text:
                _write_csv(found, text)


def _read_places(path: Path, invalid: str) -> tuple[Any, Any]:
    rows = read_points(path)
    if rows.shape[1] != 2:
        raise ValueError(f"{path}: --lonlat needs two columns, longitude then latitude, not {rows.shape[1]}")
    lon, lat = rows.T
    if invalid == "raise":
        for row in np.flatnonzero(np.isnan(nearmost.geo.unit_vectors(lon, lat)[:, 0]))[:1]:
            raise ValueError(f"{path}: row {row} is invalid: no place has longitude {lon[row]} and latitude {lat[row]}")
    return lon, lat


def _search(options: argparse.Namespace, ask: Callable[..., Found]) -> Found:
    if options.lonlat:
        if options.period:
            raise ValueError("--lonlat does not go with --period")
        if options.squared or options.dtype or options.method != "auto":
            raise ValueError("--lonlat does not go with --squared, --dtype or --method")
        places = nearmost.geo.Index(*_read_places(options.points, options.invalid), device=options.device)
        return ask(places, _read_places(options.queries, options.invalid) if options.queries else (None, None))
    points = read_points(options.points)
    queries = options.queries and read_points(options.queries)
    settings = {name: getattr(options, name) for name in ("method", "period", "invalid", "device")}
    with naming_files(options, ("points", "queries")), nearmost.Index(points, copy=False, **settings) as index:
        return ask(index, (queries,), squared=options.squared, dtype=options.dtype)


def run_search(options: argparse.Namespace, ask: Callable[..., Found]) -> None:
    """`ask(index, queries, **keywords)` searches either kind of index. `queries` holds its first arguments."""
    if options.output:
        check_output(options.output, [".npz", ".csv"], [options.points, options.queries])
    with working(options, "searching"):
        found = _search(options, ask)
    if options.output:
        _save(found, options.output)
    else:
        _write_csv(found, sys.stdout)
