"""Search in many dimensions, on Gaussian points."""

from collections.abc import Callable
from functools import partial
from typing import Any

import nearmost
from nearmost._call import thread_count

from .harness import compare, median_seconds, need, need_gpu
from .neighbours import checker, draw

_GPU_POINTS = 1_000_000
_CPU_POINTS = 200_000
_K = 10
_PEER_ROWS = 1000


def _torch(points: Any, queries: Any, k: int) -> Any:
    torch = need("torch")
    x, q = torch.from_dlpack(points), torch.from_dlpack(queries)
    parts = [torch.cdist(rows, x).topk(k, largest=False).indices for rows in q.split(_PEER_ROWS)]
    return None, need("cupy").from_dlpack(torch.cat(parts))


def _draw_on_gpu(n: int, m: int, d: int) -> tuple[Any, Any]:
    random = need("cupy").random.default_rng()
    return random.standard_normal((n, d), "float32"), random.standard_normal((m, d), "float32")


def on_cuda(d: int, m: int = 10_000, k: int = _K) -> None:
    device = need_gpu("cuda")
    points, queries = _draw_on_gpu(_GPU_POINTS, m, d)
    index = nearmost.Index(points, copy=False, device=device)
    ours: dict[str, Callable[[], Any]] = {
        "nearmost": partial(nearmost.knn, points, queries, k, device=device),
        "nearmost, index built": partial(index.query, queries, k),
    }
    compare(ours, {"torch": partial(_torch, points, queries, k)}, checker(points.get(), queries.get(), k))
    if m == 1:
        print(f"  reading the points once, as half a copy: {median_seconds(points.copy) / 2 * 1e3:.2f} ms")


def on_opencl() -> None:
    device = need_gpu("opencl")
    points, queries = draw("gaussian", _GPU_POINTS, 10_000, 128)
    index = nearmost.Index(points, copy=False, device=device)
    compare({"nearmost, index built": partial(index.query, queries, _K)}, {}, checker(points, queries, _K))


def middle_ground() -> None:
    device = need_gpu("cuda")
    on_gpu = _draw_on_gpu(2_000_000, 1_000_000, 10)
    points, queries = (array.get() for array in on_gpu)
    ours: dict[str, Callable[[], Any]] = {
        f"nearmost, {method}": partial(nearmost.knn, *on_gpu, _K, device=device, method=method)
        for method in ("auto", "tree", "brute")
    }
    peers: dict[str, Callable[[], Any]] = {
        "CuPy": lambda: need("cupyx.scipy.spatial").KDTree(on_gpu[0]).query(on_gpu[1], _K),
        "pykdtree": lambda: need("pykdtree.kdtree").KDTree(points).query(queries, _K),
    }
    compare(ours, peers, checker(points, queries, _K))


def on_cpu(d: int, m: int) -> None:
    points, queries = draw("gaussian", _CPU_POINTS, m, d)
    print(f"  {nearmost.devices()[0].description}, {thread_count()} threads")

    def scikit_learn() -> Any:
        return (
            need("sklearn.neighbors")
            .NearestNeighbors(n_neighbors=_K, algorithm="brute")
            .fit(points)
            .kneighbors(queries)
        )

    compare(
        {"nearmost": partial(nearmost.knn, points, queries, _K, device="cpu")},
        {"Faiss": lambda: need("faiss").knn(queries, points, _K), "scikit-learn": scikit_learn},
        checker(points, queries, _K),
    )


CASES: dict[str, Callable[[], None]] = {
    "dense-128": partial(on_cuda, 128),
    "dense-128-k100": partial(on_cuda, 128, k=100),
    "dense-768": partial(on_cuda, 768),
    "dense-128-one-query": partial(on_cuda, 128, m=1),
    "dense-opencl": on_opencl,
    "middle-ground": middle_ground,
    **{f"dense-cpu-{d}": partial(on_cpu, d, 2000) for d in (128, 768)},
}
