"""Find each query's k nearest points."""

import argparse
import math
import sys
from pathlib import Path
from typing import Any, TextIO

import numpy as np

import nearmost

from ..io.atomic import replacing
from ..io.points import READERS, read_points
from .common import add_device_arguments, check_output, naming_files, working

_LINES_AT_ONCE = 1 << 16


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("points", type=Path, metavar="POINTS", help=f"a file of points: {', '.join(READERS)}")
    parser.add_argument(
        "queries", type=Path, metavar="QUERIES", nargs="?", help="without it, each point is searched among the others"
    )
    parser.add_argument("-k", type=int, default=1, help="neighbours for each query (default 1)")
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help=".npz or .csv (default: CSV on stdout)")
    parser.add_argument("--lonlat", action="store_true", help="rows are longitude, latitude; distances are metres")
    parser.add_argument("--max-distance", type=float, default=math.inf, metavar="R", help="inclusive")
    parser.add_argument("--squared", action="store_true", help="squared distances, for --max-distance too")
    parser.add_argument("--dtype", choices=["float32", "float64"], help="of the distances")
    parser.add_argument("--invalid", choices=["raise", "skip"], default="raise", help="rows with NaN or infinity")
    parser.add_argument("--method", choices=["auto", "tree", "brute"], default="auto")
    add_device_arguments(parser)


def _write_csv(found: nearmost.Neighbors, file: TextIO) -> None:
    file.write("query,rank,index,distance\n")
    k = found.indices.shape[1]
    for first in range(0, found.indices.size, _LINES_AT_ONCE):
        block = slice(first, first + _LINES_AT_ONCE)
        indices = found.indices.reshape(-1)[block].tolist()
        # NumPy's text is the shortest that reads back as the same number of the distances' own type.
        distances = found.distances.reshape(-1)[block].astype(str).tolist()
        lines = enumerate(zip(indices, distances, strict=True), first)
        file.write("".join(f"{line // k},{line % k},{index},{distance}\n" for line, (index, distance) in lines))


def _save(found: nearmost.Neighbors, path: Path) -> None:
    with replacing(path) as draft:
        if path.suffix.lower() == ".npz":
            with draft.open("wb") as binary:
                np.savez(binary, distances=found.distances, indices=found.indices)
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


def _search_places(options: argparse.Namespace) -> nearmost.Neighbors:
    if options.squared or options.dtype or options.method != "auto":
        raise ValueError("--lonlat does not go with --squared, --dtype or --method")
    index = nearmost.geo.Index(*_read_places(options.points, options.invalid), device=options.device)
    lon, lat = _read_places(options.queries, options.invalid) if options.queries else (None, None)
    return index.query(lon, lat, options.k, max_distance=options.max_distance)


def _search(options: argparse.Namespace) -> nearmost.Neighbors:
    points = read_points(options.points)
    queries = options.queries and read_points(options.queries)
    with naming_files(options, ("points", "queries")):
        return nearmost.knn(
            points,
            queries,
            options.k,
            method=options.method,
            invalid=options.invalid,
            device=options.device,
            max_distance=options.max_distance,
            squared=options.squared,
            dtype=options.dtype,
        )


def run(options: argparse.Namespace) -> None:
    if options.output:
        check_output(options.output, [".npz", ".csv"], [options.points, options.queries])
    with working(options, "searching"):
        found = _search_places(options) if options.lonlat else _search(options)
    if options.output:
        _save(found, options.output)
    else:
        _write_csv(found, sys.stdout)
