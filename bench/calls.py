"""Small work on the CPU: single queries, tiny matrices, batches of small clouds, and many queries on few points."""

import ctypes
import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import nearmost
from nearmost._binding import library
from nearmost._call import thread_count
from tests import oracle

from .harness import Skip, compare, need

CALLS = 10_000
CHECKED = 50
HERE = Path(__file__).parent


def _scan() -> tuple[Any, Any]:
    """Points and queries from two sweeps of a car's LiDAR; or, without the test data, made-up rings on the ground."""
    folder = Path(os.environ.get("NEARMOST_TEST_DATA", "")) / "scans"
    random = np.random.default_rng(0)
    if (folder / "lidar_target.ply").exists():
        read = need("plyfile").PlyData.read
        sweeps = [read(folder / f"lidar_{name}.ply")["vertex"] for name in ("target", "source")]
        points, queries = (np.stack([sweep[axis] for axis in "xyz"], axis=1) for sweep in sweeps)
        points, queries = points[points.any(axis=1)], queries[queries.any(axis=1)]  # zeros are beams with no echo
    else:
        places = 3 * 1.04 ** random.integers(64, size=(2, 70_000)) * np.exp(2j * np.pi * random.random((2, 70_000)))
        points, queries = np.stack([places.real, places.imag, random.normal(0, 0.02, places.shape)], axis=2)
    print(f"  {CALLS:,} calls on {len(points):,} points")
    return points.astype(np.float32), queries[random.choice(len(queries), CALLS)].astype(np.float32)


def _wrong_neighbours(points: Any, queries: Any, k: int) -> Callable[[Any], float]:
    """For indices in any shape, a query at a time. Of points that tie, any will do."""
    rows = np.linspace(0, len(queries) - 1, CHECKED, dtype=int)
    squared = oracle.squared_distances(points, queries[rows])
    wanted = np.sort(squared, axis=1)[:, :k]

    def wrong_share(indices: Any) -> float:
        found = np.array([indices[row] for row in rows], np.int64).reshape(CHECKED, k)
        return float((np.take_along_axis(squared, found, axis=1) != wanted).any(axis=1).mean())

    return wrong_share


def one_point(k: int) -> None:
    points, queries = _scan()
    rows = list(queries[:, None])

    def loop(tree: Any) -> Callable[[], Any]:
        tree.query(queries)
        return lambda: [tree.query(row, k)[1] for row in rows]

    ours = {"nearmost": nearmost.Index(points), "the drop-in": need("nearmost.pykdtree").KDTree(points)}
    peers = {"pykdtree": loop(need("pykdtree.kdtree").KDTree(points))}
    compare({name: loop(tree) for name, tree in ours.items()}, peers, _wrong_neighbours(points, queries, k))


def one_ball(radius: float) -> None:
    points, queries = (rows.astype(np.float64) for rows in _scan())
    offsets, _, indices = oracle.within(points, queries[:CHECKED], radius)
    wanted, rows = np.split(indices, offsets[1:-1]), list(queries)
    index = nearmost.Index(points)
    print(f"  {index.count(queries, radius).mean():.0f} neighbours each")

    def loop(module: str) -> Callable[[], Any]:
        tree = need(module).cKDTree(points)
        return lambda: [tree.query_ball_point(row, radius) for row in rows]

    compare(
        {
            "nearmost": lambda: [index.within(row, radius).indices for row in rows],
            "the drop-in": loop("nearmost.scipy"),
        },
        {"SciPy": loop("scipy.spatial")},
        lambda found: float(np.mean([sorted(a) != sorted(b) for a, b in zip(found, wanted, strict=False)])),
    )


def _compiled_loops() -> ctypes.CDLL:
    if not shutil.which("c++"):
        raise Skip("there is no C++ compiler")
    with tempfile.TemporaryDirectory() as folder:
        built, linked = Path(folder) / "loops.so", Path(library._name).resolve()
        command = ["c++", "-O3", "-march=native", "-shared", "-fPIC", f"-I{HERE.parent / 'include'}", "-o", str(built)]
        done = subprocess.run([*command, HERE / "one_point.cpp", linked], capture_output=True, text=True, check=False)
        if "nanoflann.hpp: No such file" in done.stderr or "'nanoflann.hpp' file not found" in done.stderr:
            raise Skip("nanoflann.hpp is not installed; Debian has it in libnanoflann-dev")
        done.check_returncode()
        return ctypes.CDLL(str(built))


def one_point_c(k: int) -> None:
    loops, (points, queries) = _compiled_loops(), _scan()
    index = nearmost.Index(points)
    index.query(queries)
    loops.peer_create.restype = ctypes.c_void_p
    peer = ctypes.c_void_p(loops.peer_create(points.ctypes, ctypes.c_int64(len(points))))

    def run(loop: Any, tree: ctypes.c_void_p) -> Any:
        squared, indices = np.zeros((CALLS, k), np.float32), np.zeros((CALLS, k), np.uint32)
        loop(tree, queries.ctypes, ctypes.c_int64(CALLS), ctypes.c_int64(k), squared.ctypes, indices.ctypes)
        return indices

    compare(
        {"nearmost": lambda: run(loops.own_loop, index._open_handle().pointer)},
        {"nanoflann": lambda: run(loops.peer_loop, peer)},
        _wrong_neighbours(points, queries, k),
    )


def tiny_cdist(dtype: str) -> None:
    x, y = np.random.default_rng(0).random((2, 10, 3)).astype(dtype)
    wanted = np.sqrt(oracle.squared_distances(y, x))
    print(f"  {CALLS:,} calls")

    def loop(cdist: Callable[[Any, Any], Any]) -> Callable[[], Any]:
        return lambda: [cdist(x, y) for _ in range(CALLS)]

    compare(
        {"nearmost": loop(nearmost.cdist), "the drop-in": loop(need("nearmost.scipy").cdist)},
        {"SciPy": loop(need("scipy.spatial.distance").cdist)},
        lambda found: float(np.mean(abs(found[0] / wanted - 1) > (1e-5 if found[0].dtype == np.float32 else 1e-12))),
    )


def batch() -> None:
    """On one thread, since pynanoflann crashes on more."""
    k = 8
    points, queries = np.random.default_rng(0).random((2, 4096, 32, 3), np.float32)
    wanted = {cloud: oracle.knn(points[cloud], queries[cloud], k)[1] for cloud in range(0, len(points), 97)}

    def peer() -> Any:
        return need("pynanoflann").batched_kneighbors(list(points), list(queries), n_neighbors=k, n_jobs=1)[1]

    with nearmost.limits(threads=1):
        compare(
            {"nearmost": lambda: nearmost.knn(points, queries, k, device="cpu").indices},
            {"pynanoflann": peer},
            lambda found: float(np.mean([(found[cloud] != rows).any() for cloud, rows in wanted.items()])),
        )


def predict(m: int, d: int) -> None:
    queries = np.random.default_rng(0).standard_normal((m, d), np.float32)
    peer = need("sklearn.cluster").KMeans(16, random_state=0).fit(queries[:2000])
    drop_in = need("nearmost.sklearn").KMeans(16, random_state=0, device="cpu").fit(queries[:2000])
    centres = drop_in.cluster_centers_ = peer.cluster_centers_
    print(f"  {thread_count()} threads")
    compare(
        {
            "nearmost": lambda: nearmost.knn(centres, queries, device="cpu").indices,
            "the drop-in": lambda: drop_in.predict(queries),
        },
        {"scikit-learn": lambda: peer.predict(queries)},
        _wrong_neighbours(centres, queries, 1),
    )


CASES: dict[str, Callable[[], None]] = {
    **{f"one-point/{k}": partial(one_point, k) for k in (1, 8)},
    **{f"one-ball/{metres}": partial(one_ball, metres) for metres in (0.05, 0.2)},
    **{f"one-point-c/{k}": partial(one_point_c, k) for k in (1, 8)},
    **{f"tiny-cdist/{dtype}": partial(tiny_cdist, dtype) for dtype in ("float64", "float32")},
    "batch-cpu": batch,
    "predict-cpu/128": partial(predict, 100_000, 128),
    "predict-cpu/3": partial(predict, 270_000, 3),
}
