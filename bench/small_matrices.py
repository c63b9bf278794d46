"""Small matrices and batches of them, from torch's arrays."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import nearmost
from tests import shapes

from .harness import compare, need, need_gpu
from .matrices import checker


def from_torch(batch: tuple[int, ...], n: int, d: int) -> None:
    need_gpu("cuda")
    torch, cupy = need("torch"), need("cupy")
    random = np.random.default_rng()
    x, y = (shapes.uniform(random, n * int(np.prod(batch)), d).reshape(*batch, n, d) for _ in range(2))
    wrong_share = checker(x.reshape(-1, n, d)[-1], y.reshape(-1, n, d)[-1], "plain")
    on_gpu = [torch.as_tensor(rows, device="cuda") for rows in (x, y)]

    def check(found: Any) -> float:
        return wrong_share(cupy.from_dlpack(found).reshape(-1, n, n)[-1])

    print(f"  {' × '.join(map(str, (*batch, n, n)))}, d={d}")
    compare({"nearmost": partial(nearmost.cdist, *on_gpu)}, {"torch": partial(torch.cdist, *on_gpu)}, check)


CASES: dict[str, Callable[[], None]] = {
    "small-cdist": partial(from_torch, (), 2048, 3),
    "batch-cdist": partial(from_torch, (32,), 1024, 3),
    "batch-cdist-64": partial(from_torch, (32,), 1024, 64),
    "matrix-3-torch": partial(from_torch, (), 32768, 3),
}
