"""Search in many dimensions: a million Gaussian points."""

from collections.abc import Callable
from functools import partial
from typing import Any

import nearmost

from .harness import compare, need, need_gpu
from .neighbours import checker, draw

_K = 10
_PEER_ROWS = 1000


def dense(d: int, m: int) -> None:
    device, cupy = need_gpu("cuda"), need("cupy")
    points, queries = draw("gaussian", 1_000_000, m, d)
    wrong_share = checker(points, queries, _K)
    points, queries = cupy.asarray(points), cupy.asarray(queries)
    index = nearmost.Index(points, copy=False, device=device)

    def with_torch() -> Any:
        torch = need("torch")
        x, q = torch.from_dlpack(points), torch.from_dlpack(queries)
        parts = [torch.cdist(rows, x).topk(_K, largest=False).indices for rows in q.split(_PEER_ROWS)]
        return None, cupy.from_dlpack(torch.cat(parts))

    ours: dict[str, Callable[[], Any]] = {
        "nearmost": partial(nearmost.knn, points, queries, _K, device=device),
        "nearmost, index built": partial(index.query, queries, _K),
    }
    compare(ours, {"torch": with_torch}, wrong_share)


CASES: dict[str, Callable[[], None]] = {
    "dense-128": partial(dense, 128, 10_000),
    "dense-128-one-query": partial(dense, 128, 1),
}
