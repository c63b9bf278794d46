"""Small calls and batches of clouds on a GPU, from torch's arrays."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import nearmost
from tests import oracle

from .harness import compare, median_seconds, need, need_gpu

_CHECKED = 20  # queries of the first cloud, and of the last
_MOST_PEER_PAIRS = 1 << 30
_MOST_SWEPT_ENTRIES = 1 << 27
_RUNS = 51


class Batch(NamedTuple):
    clouds: int
    n: int
    m: int
    d: int
    k: int

    def draw(self) -> tuple[Any, Any]:
        return tuple(need("torch").rand(self.clouds, rows, self.d, device="cuda") for rows in (self.n, self.m))


def search(batch: Batch) -> None:
    need_gpu("cuda")
    torch, (points, queries) = need("torch"), batch.draw()
    ends, rows = [0, -1], np.linspace(0, batch.m - 1, _CHECKED).astype(int)
    expected = [oracle.knn(points[at].cpu().numpy(), queries[at].cpu().numpy(), batch.k, rows=rows)[1] for at in ends]

    def wrong_share(found: Any) -> float:
        indices = found[1].reshape(batch.clouds, batch.m, -1)[ends].cpu().numpy()[:, rows]
        return float((indices != expected).any(-1).mean())

    def by_torch() -> Any:
        step = max(1, _MOST_PEER_PAIRS // (batch.n * batch.m))
        pairs = zip(queries.split(step), points.split(step), strict=True)
        parts = [torch.cdist(*pair).topk(batch.k, largest=False) for pair in pairs]
        torch.cuda.synchronize()
        return parts[0] if len(parts) == 1 else [torch.cat(part) for part in zip(*parts, strict=True)]

    arrays = (points[0], queries[0]) if batch.clouds == 1 else (points, queries)
    compare({"nearmost": partial(nearmost.knn, *arrays, batch.k)}, {"torch": by_torch}, wrong_share, _RUNS)


def _sweep(name: str, batches: list[Batch]) -> None:
    """A step is the rise in time over the rise in work."""
    print(f"  {name}:", end="")
    steepest, last = 0.0, None
    for batch in batches:
        run = partial(nearmost.knn, *batch.draw(), batch.k)
        with nearmost.explain() as calls:
            run()
        size, seconds = getattr(batch, name), median_seconds(run)
        print(f" {size}: {seconds * 1e3:.2f} {calls[0]['method']};", end="")
        if last:
            steepest = max(
                steepest, seconds / last[1] / (size / last[0]) ** (2 if name == "n" else 1), last[1] / seconds
            )
        last = size, seconds
    print(f" steepest step {steepest:.1f}")


def sweep() -> None:
    need_gpu("cuda")
    for usual in Batch(32, 1024, 1024, 3, 20), Batch(32, 1024, 1024, 64, 20), Batch(16, 16384, 16384, 3, 16):
        print(f"  {usual}")
        _sweep(
            "clouds",
            [
                usual._replace(clouds=count)
                for count in (1, 2, 8, 32, 33, 128, 512)
                if count * usual.m * usual.k <= _MOST_SWEPT_ENTRIES
            ],
        )
        _sweep("n", [usual._replace(n=n, m=n) for n in (32, 128, 512, 513, 1024, 2048, 4096, 8192, 16384, 32768)])
        _sweep("k", [usual._replace(k=k) for k in (1, 2, 4, 5, 8, 16, 17, 32, 33, 64, 65, 128, 256, 257)])


BATCHES = {
    "small-knn": Batch(1, 1024, 1024, 3, 16),
    "batch-1k": Batch(32, 1024, 1024, 3, 20),
    "batch-1k-64": Batch(32, 1024, 1024, 64, 20),
    "batch-chamfer": Batch(32, 2048, 2048, 3, 1),
    "batch-16k": Batch(16, 16384, 16384, 3, 16),
    "few-points": Batch(1, 16, 1_000_000, 128, 1),
}
CASES: dict[str, Callable[[], None]] = {name: partial(search, batch) for name, batch in BATCHES.items()} | {
    "sweep-batches": sweep
}
