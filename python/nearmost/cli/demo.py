"""Run an exact search on the best device present, and check it."""

import argparse
import time
from typing import Any

import numpy as np
from numpy.typing import NDArray

import nearmost

from .common import add_device_arguments, working

_POINTS = 1_000_000
_K = 8
_CHECKED = 20
_OFFSET = 1000.0


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_device_arguments(parser)


def _best_device() -> str:
    return next((device.name for device in nearmost.devices() if device.is_gpu), "cpu")


def _scan(random: np.random.Generator) -> NDArray[np.float32]:
    """A rolling surface, 100 m across and far from the origin, as surveys are."""
    x, y = 100 * random.random((2, _POINTS))
    return (np.stack([x, y, 3 * np.sin(x / 7) * np.cos(y / 5)], axis=1) + _OFFSET).astype(np.float32)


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
        truth = _nearest(sum((wide[:, axis] - float(query[axis])) ** 2 for axis in range(3)))  # type: ignore[arg-type]
        right += truth == indices.tolist()
        shortcut_right += truth == _nearest(norms + query @ query - 2 * (points @ query))
    print(f"Against a float64 brute force, on {_CHECKED} queries")
    print(f"  nearmost: {right} right")
    print(f"  the usual float32 shortcut, |x|^2 + |y|^2 - 2 x.y: {shortcut_right} right")
    if right != _CHECKED:
        raise nearmost.DeviceError(f"{device} gave a wrong answer")


def run(options: argparse.Namespace) -> None:
    with working(options, "searching"):
        _search(_best_device() if options.device == "auto" else options.device)
