"""The graph of each point's k nearest, as PyTorch Geometric takes it."""

from typing import Any

import torch
from torch import Tensor

import nearmost


def _offsets_of(batch: Tensor, rows: int) -> Tensor:
    if batch.shape != (rows,):
        raise ValueError(f"batch must have one entry for each of the {rows} points, not shape {tuple(batch.shape)}")
    if bool((batch[1:] < batch[:-1]).any()):
        raise ValueError("batch must be sorted, so that each cloud's points lie together")
    sizes = torch.unique_consecutive(batch, return_counts=True)[1]
    return torch.nn.functional.pad(sizes.cumsum(0), (1, 0))


@torch.library.custom_op("nearmost::knn_graph", mutates_args=())
def _edges(x: Tensor, k: int, batch: Tensor | None, loop: bool, cosine: bool) -> Tensor:
    if x.is_cuda and torch.cuda.is_current_stream_capturing():
        raise RuntimeError("knn_graph cannot be captured in a CUDA graph, since the data decides its size; use knn")
    offsets = None if batch is None else _offsets_of(batch, x.shape[0])
    options: dict[str, Any] = {"offsets": offsets, "query_offsets": offsets if loop else None, "invalid": "skip"}
    indices = nearmost.knn(x, x if loop else None, k, metric="cosine" if cosine else "euclidean", **options).indices
    centres, ranks = (indices >= 0).nonzero(as_tuple=True)
    return torch.stack([indices[centres, ranks], centres])


@_edges.register_fake
def _(x: Tensor, k: int, batch: Tensor | None, loop: bool, cosine: bool) -> Tensor:
    return x.new_empty(2, torch.library.get_ctx().new_dynamic_size(), dtype=torch.int64)


def knn_graph(
    x: Tensor,
    k: int,
    batch: Tensor | None = None,
    loop: bool = False,
    flow: str = "source_to_target",
    cosine: bool = False,
    num_workers: int = 1,
    batch_size: int | None = None,
) -> Tensor:
    """Edges of shape (2, E), from each point's k nearest in its cloud to the point, nearest first.

    `batch` is each point's cloud, in order. With `loop`, a point may be its own neighbour. `num_workers` and
    `batch_size` have no effect.
    """
    if flow not in ("source_to_target", "target_to_source"):
        raise ValueError(f"flow must be 'source_to_target' or 'target_to_source', not {flow!r}")
    if x.dim() not in (1, 2):
        raise ValueError(f"x must have shape (rows, columns), with a batch's clouds packed, not {tuple(x.shape)}")
    edges: Tensor = _edges((x[:, None] if x.dim() == 1 else x).detach(), k, batch, loop, cosine)
    return edges if flow == "source_to_target" else edges.flip(0)
