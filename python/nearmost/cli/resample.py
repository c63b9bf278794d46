"""Resample a swath onto a grid."""

import argparse
import hashlib
from pathlib import Path
from typing import Any

import numpy as np

from .. import geo
from .._atomic import check_writable
from .._extras import require
from ..geo import _plan_file
from ..io.images import WRITERS, write_images
from ..io.swath import Swath, read_swath
from .common import add_device_arguments, check_output, holding_messages, say, working
from .targets import Footprint, choose_grid

_GAUSSIAN_K = 8


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("swath", type=Path, metavar="SWATH", help="a NetCDF or HDF5 file")
    parser.add_argument("--var", action="append", required=True, metavar="NAME", help="a variable; may be repeated")
    parser.add_argument("--lon", metavar="NAME", help="the longitude variable, if it cannot be found")
    parser.add_argument("--lat", metavar="NAME", help="the latitude variable, if it cannot be found")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="FILE", help=", ".join(WRITERS))
    target = parser.add_mutually_exclusive_group(required=True)
    target.add_argument("--crs", help="such as EPSG:3413, or a PROJ string")
    target.add_argument("--area", type=Path, metavar="FILE", help="a pyresample area file")
    parser.add_argument("--area-id", metavar="NAME", help="which area of the file")
    parser.add_argument("--resolution", type=float, metavar="R", help="in the CRS's units (default: the swath's)")
    parser.add_argument(
        "--extent", type=float, nargs=4, metavar=("XMIN", "YMIN", "XMAX", "YMAX"), help="default: all of the swath"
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
    check_output(options.output, list(WRITERS), [options.swath, options.area])
    require(WRITERS[options.output.suffix.lower()].package, f"writing {options.output.suffix}")
    if options.plan and options.plan.resolve() == options.output.resolve():
        raise ValueError("--plan and --output must be different files")


def _fingerprint(swath: Swath, grid: geo.Grid, radius: float | None, k: int) -> str:
    settings = swath.lon.shape, swath.lon.dtype.str, swath.lat.dtype.str, grid.extent, grid.shape, radius, k
    digest = hashlib.sha256(f"{settings}{grid.crs.to_wkt()}".encode())
    for part in (swath.lon, swath.lat):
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
    made = geo.Resampler((swath.lon, swath.lat), grid, _radius(options, footprint), k=k, device=options.device)
    _plan_file.write(options.plan, made._plan._replace(fingerprint=fingerprint))
    return made


def _resample(options: argparse.Namespace, swath: Swath, footprint: Footprint, grid: geo.Grid) -> list[Any]:
    k = 1 if options.sigma is None else _GAUSSIAN_K if options.k is None else options.k
    images = [layer.values for layer in swath.layers]
    if options.plan:
        resampler = _planned(options, swath, footprint, grid, k)
        return [
            resampler(image) if options.sigma is None else resampler.gauss(image, options.sigma) for image in images
        ]
    radius = _radius(options, footprint)
    results = {}
    # Variables of one type go as channels of one image, and so share the search.
    for dtype in {image.dtype for image in images}:
        alike = {i: image.reshape(-1, *swath.lon.shape) for i, image in enumerate(images) if image.dtype == dtype}
        joined = geo.resample(
            (swath.lon, swath.lat),
            np.ma.concatenate(list(alike.values())),
            grid,
            radius,
            k=k,
            sigma=options.sigma,
            skip_missing=options.skip_missing,
            device=options.device,
        )
        for i, channels in alike.items():
            results[i] = joined[: len(channels)].reshape(*images[i].shape[: -swath.lon.ndim], *grid.shape)
            joined = joined[len(channels) :]
    return [results[i] for i in range(len(images))]


def run(options: argparse.Namespace) -> None:
    _check(options)
    swath = read_swath(options.swath, options.var, options.lon, options.lat)
    with holding_messages():
        with working(options, "resampling"):
            footprint = Footprint(swath.lon, swath.lat, options.device)
            grid = choose_grid(options, footprint)
            say(f"grid: {grid.shape[0]} × {grid.shape[1]}, extent {' '.join(f'{edge:.10g}' for edge in grid.extent)}")
            images = _resample(options, swath, footprint, grid)
        if not any(image.count() for image in images):
            say("warning: no pixel of the grid is near the swath")
        layers = [layer._replace(values=image) for layer, image in zip(swath.layers, images, strict=True)]
        write_images(options.output, grid, layers, options.fill_value)
