"""Farthest point sampling."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

import nearmost
from tests import oracle, shapes

from .harness import compare, need, place
from .neighbours import to_host

_CHECKED_TERMS = 2e8


def _checker(cloud: Any, count: int) -> Callable[[Any], float]:
    """The share of the first cloud's early choices that are not the oracle's, from the same start."""
    checked = min(count, int(_CHECKED_TERMS / cloud.size))
    expected = cache(partial(oracle.farthest_points, cloud, checked))

    def wrong_share(found: Any) -> float:
        rows = np.ravel(to_host(found))[:checked]
        return float((rows != expected(int(rows[0]))).mean())

    return wrong_share


def _scan(random: np.random.Generator) -> Any:
    """One turn of a 64-beam LiDAR, 1.7 m above the ground, among walls."""
    azimuth, elevation = np.meshgrid(np.linspace(0, 2 * np.pi, 1900), np.radians(np.linspace(-24, 2, 64)))
    wall = np.repeat(random.uniform(5, 60, 76), 25)
    reach = np.minimum(wall, 1.7 / np.maximum(-np.tan(elevation), 1e-9)) + random.normal(0, 0.02, azimuth.shape)
    axes = reach * np.cos(azimuth), reach * np.sin(azimuth), reach * np.tan(elevation)
    return np.stack(axes, -1).reshape(-1, 3).astype(np.float32)


def on_gpu(clouds: int, n: int, count: int, d: int = 3) -> None:
    device, put = place("cuda")
    points = shapes.uniform(np.random.default_rng(), clouds * n, d).reshape(clouds, n, d)
    print(f"  {count} from each of {clouds} × {n}, d={d}")
    ours = partial(nearmost.farthest_points, put(points), count, device=device)
    compare({"nearmost": ours}, {}, _checker(points[0], count))


def on_cpu(count: int = 2048) -> None:
    points = _scan(np.random.default_rng())
    print(f"  {count} from a simulated LiDAR scan of {len(points)} points")

    def buckets(height: int) -> Any:
        return need("fpsample").bucket_fps_kdline_sampling(points, count, height, start_idx=0)

    peers: dict[str, Callable[[], Any]] = {f"fpsample, height {h}": partial(buckets, h) for h in (5, 7, 9)}
    ours = partial(nearmost.farthest_points, points, count, device="cpu")
    compare({"nearmost": ours}, peers, _checker(points, count))


CASES: dict[str, Callable[[], None]] = {
    "farthest-small": partial(on_gpu, 32, 1024, 512),
    "farthest-16k": partial(on_gpu, 16, 16384, 4096),
    "farthest-1m": partial(on_gpu, 1, 1_000_000, 10_000),
    "farthest-128": partial(on_gpu, 1, 100_000, 1000, 128),
    "farthest-cpu": on_cpu,
}
