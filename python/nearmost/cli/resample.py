"""Resample a swath onto a grid, or make one product of many."""

import argparse
import hashlib
import warnings
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from .. import _options, geo
from .._atomic import check_writable
from .._extras import require
from ..geo import _plan_file
from ..geo._cells import STATISTICS
from ..geo._composite import RULES
from ..geo._geometry import geometry
from ..geo._labels import count_attributes
from ..geo._methods import USUAL_NEIGHBORS, USUAL_POWER, Method
from ..geo._stream import Job
from ..geo._variables import WAYS, Way, choose_way, resample_all, usual_radius
from ..io.images import WRITERS, Layer, write_images
from ..io.swath import Swath
from .flags import add_device_arguments, add_output_argument, expanded
from .footprint import Footprint
from .granules import Footprints, Granules
from .messages import holding_messages, say, working
from .outputs import check_output
from .products import combine, ways_of
from .targets import choose_grid

_DEFAULTS = {"--power": USUAL_POWER, "--rule": "last"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("swath", type=Path, metavar="SWATH", help="a NetCDF, HDF5 or GeoTIFF file")
    parser.add_argument("more", type=Path, nargs="*", default=(), metavar="MORE", help="others, to make one product")
    parser.add_argument("--var", action="append", metavar="NAME", help="a variable or a band; may be repeated")
    parser.add_argument("--where", action="append", metavar="TEST", help="keep only pixels that pass: 'quality>=4'")
    parser.add_argument("--lon", metavar="NAME", help="the longitude variable, if it cannot be found")
    parser.add_argument("--lat", metavar="NAME", help="the latitude variable, if it cannot be found")
    parser.add_argument("--geolocation", type=Path, metavar="FILE", help="the file that holds them, if another does")
    parser.add_argument("--ignore-valid-range", action="store_true", help="keep values outside the stated range")
    add_output_argument(parser, ", ".join(WRITERS), required=True)
    target = parser.add_mutually_exclusive_group(required=True)
    target.add_argument("--crs", help="such as EPSG:3413, or a PROJ string")
    target.add_argument("--area", type=Path, metavar="FILE", help="a pyresample area file, or the name of a Satpy area")
    parser.add_argument("--area-id", metavar="NAME", help="which area of the file")
    parser.add_argument("--resolution", type=float, metavar="R", help="in the CRS's units (default: the swath's)")
    parser.add_argument(
        "--extent", type=float, nargs=4, metavar=("XMIN", "YMIN", "XMAX", "YMAX"), help="default: around the swath"
    )
    parser.add_argument("--radius", type=float, metavar="METRES", help="default: about one source pixel")
    parser.add_argument("--method", choices=WAYS, help="default: nearest; the last five take all the pixels of a cell")
    parser.add_argument("--sigma", type=float, metavar="METRES", help="take a Gaussian mean, not the nearest pixel")
    parser.add_argument("-k", type=int, help=f"neighbours in a weighted mean (default {USUAL_NEIGHBORS})")
    parser.add_argument(
        "--power", type=float, default=USUAL_POWER, metavar="P", help=f"of the inverse distance (default {USUAL_POWER})"
    )
    parser.add_argument("--rule", choices=RULES, default="last", help="where several files have data (default: last)")
    parser.add_argument("--score", metavar="NAME", help="the variable for --rule lowest, such as a zenith angle")
    parser.add_argument("--skip-bad", action="store_true", help="name the files that cannot be used, and go on")
    parser.add_argument("--fill-value", type=float, metavar="V", help="default: NaN, or a value that the data lacks")
    search = parser.add_mutually_exclusive_group()
    search.add_argument("--skip-missing", action="store_true", help="take the nearest pixels that have data")
    search.add_argument("--plan", type=Path, metavar="FILE", help="keep the search here, and reuse it while it fits")
    add_device_arguments(parser)


def _check_flags(options: argparse.Namespace) -> None:
    method = options.method or ("nearest" if options.sigma is None else "gauss")
    needs = [
        ("--extent", options.crs, "--crs"),
        ("--area-id", options.area, "--area"),
        ("--sigma", method == "gauss", "--method gauss"),
        ("-k", method in ("gauss", "inverse_distance"), "--sigma or --method inverse_distance"),
        ("--power", method == "inverse_distance", "--method inverse_distance"),
        ("--score", options.rule == "lowest", "--rule lowest"),
        ("--plan", not (options.more or options.score), "one file, and no --score"),
    ]
    for flag in ("--radius", "--rule", "--plan", "--skip-missing"):
        needs.append(
            (flag, method not in STATISTICS, f"a method that searches; {method} takes all the pixels of a cell")
        )
    for flag, is_met, needed in needs:
        value = getattr(options, flag.lstrip("-").replace("-", "_"))
        if not (is_met or value is None or value is False or value == _DEFAULTS.get(flag)):
            raise ValueError(f"{flag} goes only with {needed}")
    if method == "gauss" and options.sigma is None:
        raise ValueError("--method gauss needs --sigma")
    if options.rule == "lowest" and not options.score:
        raise ValueError("--rule lowest needs --score, the variable whose lowest value wins")
    if options.radius is not None:
        _options.distance(options.radius, "radius")


def _check(options: argparse.Namespace) -> None:
    _check_flags(options)
    check_output(options.output, list(WRITERS), [options.swath, *options.more, options.geolocation, options.area])
    require(WRITERS[options.output.suffix.lower()].package, f"writing {options.output.suffix}")
    if options.plan and options.plan.resolve() == options.output.resolve():
        raise ValueError("--plan and --output must be different files")


def _fingerprint(swath: Swath, grid: geo.Grid, radius: float | None, k: int) -> str:
    lon, lat = swath.geometry.lonlat()
    settings = lon.shape, lon.dtype.str, lat.dtype.str, grid.extent, grid.shape, radius, k
    digest = hashlib.sha256(f"{settings}{grid.crs.to_wkt()}".encode())
    for part in (lon, lat):
        digest.update(np.ascontiguousarray(part).data)
    return digest.hexdigest()


def _radius(options: argparse.Namespace, footprint: Footprint, method: Method) -> float:
    if options.radius is not None:
        return float(options.radius)
    radius = usual_radius(footprint, method)
    say(f"radius: {radius:g} m")
    return radius


def _planned(
    options: argparse.Namespace, swath: Swath, footprint: Footprint, grid: geo.Grid, method: Method
) -> geo.Resampler:
    # A radius that is worked out depends on sigma.
    radius = options.radius if options.radius is not None else -(options.sigma or 1)
    fingerprint = _fingerprint(swath, grid, radius, method.k)
    if options.plan.exists():
        kept = geo.Resampler.load(options.plan)
        if kept._plan.fingerprint == fingerprint and (kept._plan.quadrilaterals or not method.is_bilinear):
            say(f"plan: reusing {options.plan}")
            return kept
        if not kept._plan.fingerprint:
            raise ValueError(f"{options.plan}: this command did not write it, so its geometry cannot be checked")
        changed = "method" if kept._plan.fingerprint == fingerprint else "geometry"
        say(f"plan: the {changed} has changed since {options.plan} was written; searching again")
    check_writable(options.plan)
    radius = _radius(options, footprint, method)
    made = geo.Resampler(
        swath.geometry.bare(), grid, radius, k=method.k, device=options.device, bilinear=method.is_bilinear
    )
    _plan_file.write(options.plan, made._plan._replace(fingerprint=fingerprint))
    return made


def _resample(options: argparse.Namespace, swath: Swath, footprint: Footprint, grid: geo.Grid, way: Way) -> list[Any]:
    source, images, ways = swath.geometry, [layer.values for layer in swath.layers], ways_of(way, swath.layers)
    if source.step_axes:
        if options.plan:
            raise ValueError(f"--plan keeps one search, but the positions change with {source.dims[0]}; leave it out")
        say(f"the positions change with {source.dims[0]}, so each step is searched by itself")
    if options.plan and isinstance(way, Method):
        resampler = _planned(options, swath, footprint, grid, way)
        methods = (own for own in ways if isinstance(own, Method))
        return [resampler._blend(image, own, None) for image, own in zip(images, methods, strict=True)]
    radius = _radius(options, footprint, way) if isinstance(way, Method) else 0.0
    job = Job(geometry(grid, "target"), radius, options.skip_missing, options.device)
    return resample_all(job, source.bare(), images, ways)


def _grid(options: argparse.Namespace, footprint: Footprint | Footprints) -> geo.Grid:
    grid = choose_grid(options, footprint)
    say(f"grid: {grid.shape[0]} × {grid.shape[1]}, extent {' '.join(f'{edge:.10g}' for edge in grid.extent)}")
    return grid


def _product(options: argparse.Namespace, granules: Granules, way: Way) -> tuple[geo.Grid, list[Layer]]:
    if options.more or options.score:
        grid = _grid(options, Footprints(granules, options.device))
        return grid, combine(options, granules, grid, way)
    swaths: list[Swath] = []
    granules.each(swaths.append)
    footprint = Footprint(swaths[0].geometry, options.device)
    grid = _grid(options, footprint)
    return grid, swaths[0].resampled(_resample(options, swaths[0], footprint, grid, way))


def _check_images(options: argparse.Namespace, layers: list[Layer]) -> None:
    if not any(layer.values.count() for layer in layers):
        say("warning: no pixel of the grid is near the swath, or near a part of it that has data")
    for layer in layers if options.fill_value is not None else ():
        if count := np.count_nonzero(np.ma.filled(layer.values == options.fill_value, False)):
            say(f"warning: {count:,} pixels of {layer.name} equal --fill-value, and will be read as missing")


def run(options: argparse.Namespace) -> None:
    options.swath, *options.more = expanded([options.swath, *options.more])
    _check(options)
    with holding_messages(), warnings.catch_warnings():
        warnings.simplefilter("default", UserWarning)
        say_once = cache(say)  # since many files have the same faults
        warnings.showwarning = lambda message, *_: say_once(f"warning: {message}")
        way = choose_way(options.method, options.k, options.sigma, options.power)
        with working(options, "resampling"):
            grid, layers = _product(options, Granules(options), way)
        if way == "count":
            layers = [layer._replace(attributes=count_attributes(layer.attributes, layer.name)) for layer in layers]
        _check_images(options, layers)
        write_images(options.output, grid, layers, options.fill_value)
