"""Resample a swath onto a grid."""

import argparse
import hashlib
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from .. import geo
from .._atomic import check_writable
from .._extras import require
from ..geo import _plan_file
from ..geo._values import are_flags
from ..io.images import WRITERS, Layer, write_images
from ..io.swath import Swath, read_swath
from .common import add_device_arguments, check_output, holding_messages, say, working
from .footprint import Footprint
from .targets import choose_grid

_GAUSSIAN_K = 8


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("swath", type=Path, metavar="SWATH", help="a NetCDF or HDF5 file")
    parser.add_argument("--var", action="append", required=True, metavar="NAME", help="a variable; may be repeated")
    parser.add_argument("--lon", metavar="NAME", help="the longitude variable, if it cannot be found")
    parser.add_argument("--lat", metavar="NAME", help="the latitude variable, if it cannot be found")
    parser.add_argument("--geolocation", type=Path, metavar="FILE", help="the file that holds them, if another does")
    parser.add_argument("--ignore-valid-range", action="store_true", help="keep values outside the stated range")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="FILE", help=", ".join(WRITERS))
    target = parser.add_mutually_exclusive_group(required=True)
    target.add_argument("--crs", help="such as EPSG:3413, or a PROJ string")
    target.add_argument("--area", type=Path, metavar="FILE", help="a pyresample area file")
    parser.add_argument("--area-id", metavar="NAME", help="which area of the file")
    parser.add_argument("--resolution", type=float, metavar="R", help="in the CRS's units (default: the swath's)")
    parser.add_argument(
        "--extent", type=float, nargs=4, metavar=("XMIN", "YMIN", "XMAX", "YMAX"), help="default: around the swath"
    )
    parser.add_argument("--radius", type=float, metavar="METRES", help="default: about one source pixel")
    parser.add_argument("--sigma", type=float, metavar="METRES", help="take a Gaussian mean, not the nearest pixel")
    parser.add_argument("-k", type=int, help=f"neighbours in a Gaussian mean (default {_GAUSSIAN_K})")
    parser.add_argument("--fill-value", type=float, metavar="V", help="default: NaN, or a value that the data lacks")
    search = parser.add_mutually_exclusive_group()
    search.add_argument("--skip-missing", action="store_true", help="take the nearest pixels that have data")
    search.add_argument("--plan", type=Path, metavar="FILE", help="keep the search here, and reuse it while it fits")
    add_device_arguments(parser)


def _check(options: argparse.Namespace) -> None:
    for flag, needed in [("extent", "crs"), ("area_id", "area"), ("k", "sigma")]:
        if getattr(options, flag) is not None and getattr(options, needed) is None:
            raise ValueError(f"{'-k' if flag == 'k' else '--' + flag.replace('_', '-')} goes only with --{needed}")
    check_output(options.output, list(WRITERS), [options.swath, options.geolocation, options.area])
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


def _radius(options: argparse.Namespace, footprint: Footprint) -> float:
    if options.radius is not None:
        return float(options.radius)
    radius = max(footprint.radius, 2 * (options.sigma or 0))
    say(f"radius: {radius:g} m")
    return radius


def _planned(options: argparse.Namespace, swath: Swath, footprint: Footprint, grid: geo.Grid, k: int) -> geo.Resampler:
    # A radius that is worked out depends on sigma.
    fingerprint = _fingerprint(swath, grid, options.radius if options.radius is not None else -(options.sigma or 1), k)
    if options.plan.exists():
        kept = geo.Resampler.load(options.plan)
        if kept._plan.fingerprint == fingerprint:
            say(f"plan: reusing {options.plan}")
            return kept
        if not kept._plan.fingerprint:
            raise ValueError(f"{options.plan}: this command did not write it, so its geometry cannot be checked")
        say(f"plan: the geometry has changed since {options.plan} was written; searching again")
    check_writable(options.plan)
    made = geo.Resampler(swath.geometry.bare(), grid, _radius(options, footprint), k=k, device=options.device)
    _plan_file.write(options.plan, made._plan._replace(fingerprint=fingerprint))
    return made


def _sigmas(options: argparse.Namespace, swath: Swath) -> list[float | None]:
    """For each layer."""
    flags = [layer.name for layer in swath.layers if are_flags(layer.attributes)]
    if flags and options.sigma is not None:
        say(f"flags are never averaged, so each pixel takes the nearest of {', '.join(flags)}")
    return [None if layer.name in flags else options.sigma for layer in swath.layers]


def _resample(options: argparse.Namespace, swath: Swath, footprint: Footprint, grid: geo.Grid) -> list[Any]:
    k = 1 if options.sigma is None else _GAUSSIAN_K if options.k is None else options.k
    source, images, sigmas = swath.geometry, [layer.values for layer in swath.layers], _sigmas(options, swath)
    if source.step_axes:
        if options.plan:
            raise ValueError(f"--plan keeps one search, but the positions change with {source.dims[0]}; leave it out")
        say(f"the positions change with {source.dims[0]}, so each step is searched by itself")
    if options.plan:
        resampler = _planned(options, swath, footprint, grid, k)
        pairs = zip(images, sigmas, strict=True)
        return [resampler(image) if sigma is None else resampler.gauss(image, sigma) for image, sigma in pairs]
    radius = _radius(options, footprint)
    kinds, results = [(image.dtype, sigma) for image, sigma in zip(images, sigmas, strict=True)], {}
    # Variables of one kind go as channels of one image, and so share the search.
    for dtype, sigma in set(kinds):
        alike = {i: image.reshape(-1, *source.shape) for i, image in enumerate(images) if kinds[i] == (dtype, sigma)}
        joined = geo.resample(
            source.bare(),
            np.ma.concatenate(list(alike.values())),
            grid,
            radius,
            k=1 if sigma is None else k,
            sigma=sigma,
            skip_missing=options.skip_missing,
            device=options.device,
        )
        for i, channels in alike.items():
            leading = images[i].shape[: len(swath.layers[i].dims)]
            results[i] = joined[: len(channels)].reshape(*leading, *grid.shape)
            joined = joined[len(channels) :]
    return [results[i] for i in range(len(images))]


def _check_images(options: argparse.Namespace, layers: list[Layer]) -> None:
    if not any(layer.values.count() for layer in layers):
        say("warning: no pixel of the grid is near the swath, or near a part of it that has data")
    for layer in layers if options.fill_value is not None else ():
        if count := np.count_nonzero(np.ma.filled(layer.values == options.fill_value, False)):
            say(f"warning: {count:,} pixels of {layer.name} equal --fill-value, and will be read as missing")


def run(options: argparse.Namespace) -> None:
    _check(options)
    with holding_messages(), warnings.catch_warnings():
        warnings.simplefilter("default", UserWarning)
        warnings.showwarning = lambda message, *_: say(f"warning: {message}")
        given = options.lon, options.lat, options.geolocation
        swath = read_swath(options.swath, options.var, *given, has_range=not options.ignore_valid_range)
        with working(options, "resampling"):
            footprint = Footprint(swath.geometry, options.device)
            grid = choose_grid(options, footprint)
            say(f"grid: {grid.shape[0]} × {grid.shape[1]}, extent {' '.join(f'{edge:.10g}' for edge in grid.extent)}")
            images = _resample(options, swath, footprint, grid)
        layers = swath.resampled(images)
        _check_images(options, layers)
        write_images(options.output, grid, layers, options.fill_value)
