"""What people do with embeddings: other metrics, single queries, masks, and an index that grows."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import nearmost
from nearmost._index import Metric
from tests import shapes

from .harness import compare, median_seconds, need, need_gpu, place
from .neighbours import checker, draw

_K = 10
_TOPICS = 2000
_KEPT = 0.01
_WARMING_QUERIES = 99
_METRICS: tuple[Metric, ...] = ("cosine", "inner_product")


def embeddings(n: int, m: int, d: int, library: Any = np, *, is_aligned: bool = False) -> tuple[Any, Any]:
    """Points and queries: unit rows with a common direction, a falling spectrum, and topics of uneven size.

    A model's principal axes are not its columns. They are after PCA, which `is_aligned` stands for.
    """
    random = library.random.default_rng()
    topics = random.standard_normal((_TOPICS, d), "float32")
    rows = random.standard_normal((n + m, d), "float32")
    rows *= 0.7
    rows += topics[(_TOPICS * random.random(n + m) ** 2).astype(int)]
    rows /= library.sqrt(library.arange(1, d + 1, dtype="float32"))
    rows += 2 / d**0.5
    if not is_aligned:
        rows = rows @ library.linalg.qr(random.standard_normal((d, d), "float32"))[0]
    rows /= library.linalg.norm(rows, axis=1, keepdims=True)
    return rows[:n], rows[n:]


def metric_on_gpu(d: int, metric: Metric) -> None:
    need_gpu("cuda")
    random = need("cupy").random.default_rng()
    points, queries = (random.standard_normal((rows, d), "float32") for rows in (1_000_000, 10_000))
    ours = partial(nearmost.knn, points, queries, _K, metric=metric)
    compare({"nearmost": ours}, {}, checker(points.get(), queries.get(), _K, metric=metric))


def embeddings_on_gpu(metric: Metric = "euclidean", *, is_aligned: bool = False) -> None:
    need_gpu("cuda")
    points, queries = embeddings(1_000_000, 10_000, 768, need("cupy"), is_aligned=is_aligned)
    ours = partial(nearmost.knn, points, queries, _K, metric=metric)
    compare({"nearmost": ours}, {}, checker(points.get(), queries.get(), _K, metric=metric))


def built_on_gpu(m: int, d: int, is_masked: bool) -> None:
    need_gpu("cuda")
    cupy = need("cupy")
    points, queries = embeddings(1_000_000, m, d, cupy)
    index, mask = nearmost.Index(points, copy=False), cupy.random.random(len(points)) > _KEPT if is_masked else None
    for _ in range(_WARMING_QUERIES if m == 1 else 1):
        index.query(queries, _K)
    wrong_share = checker(points.get(), queries.get(), _K, mask=None if mask is None else mask.get())
    compare({"nearmost, index built": partial(index.query, queries, _K, mask=mask)}, {}, wrong_share)


def graph_on_gpu() -> None:
    need_gpu("cuda")
    points = embeddings(1_000_000, 0, 384, need("cupy"))[0]
    compare({"nearmost": partial(nearmost.knn, points, None, 15)}, {}, checker(points.get(), None, 15))


def metric_on_cpu(d: int, metric: Metric) -> None:
    points, queries = draw("gaussian", 200_000, 2000, d)

    def peer() -> Any:
        faiss, sides = need("faiss"), [queries, points]
        if metric == "cosine":
            sides = [rows.copy() for rows in sides]
            for rows in sides:
                faiss.normalize_L2(rows)
        return faiss.knn(*sides, _K, metric=faiss.METRIC_INNER_PRODUCT)

    ours = partial(nearmost.knn, points, queries, _K, metric=metric, device="cpu")
    compare({"nearmost": ours}, {"Faiss": peer}, checker(points, queries, _K, metric=metric))


def one_query(is_masked: bool) -> None:
    faiss, (points, query) = need("faiss"), embeddings(100_000, 1, 768)
    index, flat = nearmost.Index(points, copy=False, device="cpu"), faiss.IndexFlatL2(768)
    flat.add(points)
    mask = np.random.default_rng().random(len(points)) > _KEPT if is_masked else None
    bits = None if mask is None else np.packbits(~mask, bitorder="little")
    chosen = None if bits is None else faiss.SearchParameters(sel=faiss.IDSelectorBitmap(bits))
    for _ in range(_WARMING_QUERIES):
        index.query(query, _K, mask=mask)
    ours, peer = partial(index.query, query, _K, mask=mask), partial(flat.search, query, _K, params=chosen)
    compare({"nearmost": ours}, {"Faiss": peer}, checker(points, query, _K, mask=mask), 21)


def add_and_query() -> None:
    first, d = 30_000, 384
    points, query = embeddings(first + 20 * 100, 1, d)

    def grow(add: Callable[[Any], Any], search: Callable[..., Any]) -> Any:
        for rows in np.split(points[first:], 20):
            add(rows)
            found = search(query, _K)
        return found

    def ours() -> Any:
        index = nearmost.Index(points[:first], device="cpu")
        return grow(index.add, index.query)

    def peer() -> Any:
        flat = need("faiss").IndexFlatL2(d)
        flat.add(points[:first])
        return grow(flat.add, flat.search)

    compare({"nearmost": ours}, {"Faiss": peer}, checker(points, query, _K))


def crowded(kind: str, n: int, m: int) -> None:
    """Each shape's time, over that of Gaussian data."""
    device, put = place(kind)
    for d in 100, 512:
        seconds = {}
        for family, make in shapes.CROWDED.items():
            random = np.random.default_rng()
            points = make(random, n, d)
            given = put(points), put(points[random.integers(n, size=m)])
            seconds[family] = median_seconds(partial(nearmost.knn, *given, _K, device=device), 3)
        ratios = (f"{family} {time / seconds['gaussian']:.1f}" for family, time in seconds.items())
        print(f"  d={d}, {seconds['gaussian'] * 1e3:.1f} ms: {', '.join(ratios)}", flush=True)


CASES: dict[str, Callable[[], None]] = {
    **{f"dense-{d}/{metric}": partial(metric_on_gpu, d, metric) for d in (128, 768) for metric in _METRICS},
    "embeddings-768": embeddings_on_gpu,
    **{f"embeddings-768/{metric}": partial(embeddings_on_gpu, metric) for metric in _METRICS},
    "embeddings-768/aligned": partial(embeddings_on_gpu, is_aligned=True),
    "graph-384": graph_on_gpu,
    "one-query": partial(built_on_gpu, 1, 768, False),
    "dense-masked": partial(built_on_gpu, 10_000, 384, True),
    **{f"dense-cpu-{d}/{metric}": partial(metric_on_cpu, d, metric) for d in (128, 768) for metric in _METRICS},
    "one-dense": partial(one_query, False),
    "one-dense-masked": partial(one_query, True),
    "add-and-query": add_and_query,
    "dense-crowds/cuda": partial(crowded, "cuda", 600_000, 10_000),
    "dense-crowds/opencl": partial(crowded, "opencl", 600_000, 10_000),
    "dense-crowds/cpu": partial(crowded, "cpu", 100_000, 1000),
}
