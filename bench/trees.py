"""Three-dimensional search, from raw points to answers: build and query."""

from collections.abc import Callable
from functools import partial
from typing import Any

import nearmost
from nearmost._call import thread_count

from .harness import compare, median_seconds, need, need_gpu
from .neighbours import checker, draw

GPU_SIZE = 10_000_000
CPU_SIZE = 2_000_000


def on_device(family: str, k: int, *, is_wide: bool = False) -> None:
    device, cupy = need_gpu("cuda"), need("cupy")
    points, queries = draw(family, GPU_SIZE, GPU_SIZE)
    if is_wide:  # dividing fills the low bits
        points, queries = points.astype(float) / 3, queries.astype(float) / 3
    wrong_share = checker(points, queries, k)
    points, queries = cupy.asarray(points), cupy.asarray(queries)
    compare(
        {"nearmost": lambda: nearmost.knn(points, queries, k, device=device)},
        {"CuPy KDTree": lambda: need("cupyx.scipy.spatial").KDTree(points).query(queries, k)},
        wrong_share,
    )


def against_themselves(n: int, k: int, d: int = 3) -> None:
    device, cupy = need_gpu("cuda"), need("cupy")
    points = draw("uniform", n, 1, d)[0]
    compare(
        {"nearmost": partial(nearmost.knn, cupy.asarray(points), None, k, device=device)}, {}, checker(points, None, k)
    )


def through_opencl(family: str, k: int) -> None:
    devices = [need_gpu("cuda"), need_gpu("opencl")]
    points, queries = draw(family, GPU_SIZE, GPU_SIZE)
    ours: dict[str, Callable[[], Any]] = {
        f"nearmost {device}": partial(nearmost.knn, points, queries, k, device=device) for device in devices
    }
    compare(ours, {}, checker(points, queries, k))


def on_cpu(family: str, k: int) -> None:
    points, queries = draw(family, CPU_SIZE, CPU_SIZE)
    threads = thread_count()
    print(f"  {nearmost.devices()[0].description}, {threads} threads")

    def scipy() -> Any:
        # Its fastest build.
        tree = need("scipy.spatial").KDTree(points, balanced_tree=False, compact_nodes=False)
        return tree.query(queries, k, workers=threads)

    compare(
        {"nearmost": lambda: nearmost.knn(points, queries, k, device="cpu")},
        {"pykdtree": lambda: need("pykdtree.kdtree").KDTree(points).query(queries, k), "SciPy": scipy},
        checker(points, queries, k),
    )


def small_call() -> None:
    points, queries = draw("uniform", 1000, 10)
    index = nearmost.Index(points)
    print(f"  10 queries on 1,000 points: {median_seconds(lambda: index.query(queries), 5001) * 1e6:.1f} µs")


CASES: dict[str, Callable[[], None]] = {
    f"{name.format(k)}/{family}": partial(case, family, k)
    for name, case in [("tree-{}", on_device), ("tree-opencl-{}", through_opencl), ("tree-cpu-{}", on_cpu)]
    for k in (1, 16)
    for family in ("uniform", "clustered")
} | {
    **{f"tree-{k}/float64": partial(on_device, "uniform", k, is_wide=True) for k in (1, 16)},
    **{f"tree-{k}": partial(against_themselves, GPU_SIZE if k <= 64 else 1_000_000, k) for k in (30, 64, 256, 1000)},
    **{f"tree-dimensions/{d}": partial(against_themselves, 1_000_000, 16, d) for d in range(2, 9)},
    "small-call": small_call,
}
