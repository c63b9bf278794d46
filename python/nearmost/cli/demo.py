"""Run an exact search on the best device present, and check it."""

import argparse
import time
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import nearmost

from .._extras import require
from ..io.images import Layer, write_images
from . import synthetic
from .flags import add_device_arguments, add_output_argument
from .messages import working
from .outputs import check_output

_POINTS = 1_000_000
_K = 8
_CHECKED = 20
_OFFSET = 1000.0


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_output_argument(parser, "also resample a swath, and draw it in this .png")
    add_device_arguments(parser)


def _best_device() -> str:
    return next((device.name for device in nearmost.devices() if device.is_gpu), "cpu")


def _scan(random: np.random.Generator) -> NDArray[np.float32]:
    """A rolling surface, 100 m across and far from the origin, as surveys are."""
    x, y = 100 * random.random((2, _POINTS))
    return np.asarray(np.stack([x, y, 3 * np.sin(x / 7) * np.cos(y / 5)], axis=1) + _OFFSET, np.float32)


def _nearest(squared: NDArray[Any]) -> list[int]:
    candidates = np.flatnonzero(squared <= np.partition(squared, _K - 1)[_K - 1])
    return [int(index) for index in candidates[np.argsort(squared[candidates], kind="stable")][:_K]]


def _search(device: str) -> None:
    random = np.random.default_rng(0)
    points, queries = _scan(random), _scan(random)
    print(f"Matching two scans of {_POINTS:,} points, {_K} neighbours each, on {device}")
    nearmost.knn(points[:4096], queries[:4096], _K, device=device, method="tree")  # starts the device
    start = time.perf_counter()
    found = nearmost.knn(points, queries, _K, device=device)
    print(f"  built and searched in {1e3 * (time.perf_counter() - start):.0f} ms")
    print(f"  median distance to the nearest point: {np.median(found.distances[:, 0]):.4f} m")

    wide = points.astype(np.float64)
    norms = (points * points).sum(axis=1)
    right = shortcut_right = 0
    for query, indices in zip(queries[:_CHECKED], found.indices, strict=False):
        truth = _nearest(((wide - query) ** 2).sum(axis=1))
        right += truth == indices.tolist()
        shortcut_right += truth == _nearest(norms + query @ query - 2 * (points @ query))
    print(f"Against a float64 brute force, on {_CHECKED} queries")
    print(f"  nearmost: {right} right")
    print(f"  the usual float32 shortcut, |x|^2 + |y|^2 - 2 x.y: {shortcut_right} right")
    if right != _CHECKED:
        raise nearmost.DeviceError(f"{device} gave a wrong answer")


def _resample(device: str, path: Path) -> None:
    lon, lat = synthetic.swath(2400, 1600, start=75)
    grid = nearmost.geo.Grid("EPSG:3995", (-3.4e6, -2.9e6, 1.6e6, 2.1e6), (1000, 1000))
    clouds = synthetic.clouds(lon, lat)
    start = time.perf_counter()
    image = nearmost.geo.resample((lon, lat), clouds, grid, 4000, device=device)
    elapsed = time.perf_counter() - start
    print(f"Resampled a synthetic swath of {lon.size:,} pixels, across the pole, in {1e3 * elapsed:.0f} ms")
    write_images(path, grid, [Layer("synthetic swath", np.ma.masked_invalid(image), attributes={"units": "K"})])
    print(f"  drawn in {path}")


def run(options: argparse.Namespace) -> None:
    if options.output:
        check_output(options.output, [".png"], [])
        for module in ("pyproj", "matplotlib"):
            require(module, "the picture")
    device = _best_device() if options.device == "auto" else options.device
    with working(options, "searching"):
        _search(device)
        if options.output:
            _resample(device, options.output)
