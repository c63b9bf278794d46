"""The k nearest, with distances that have gradients."""

import math
from typing import Any

import torch
from torch import Tensor

import nearmost

from .._call import unwaited
from ._shared import as_offsets, check_rows, distance_type, divisors


@torch.library.custom_op("nearmost::knn", mutates_args=())
def _search(
    points: Tensor,
    queries: Tensor | None,
    k: int,
    offsets: Tensor | None,
    query_offsets: Tensor | None,
    max_distance: float,
    squared: bool,
) -> tuple[Tensor, Tensor]:
    batches: dict[str, Any] = {"offsets": offsets, "query_offsets": query_offsets}
    with unwaited():
        distances, indices = nearmost.knn(
            points, queries, k, invalid="skip", max_distance=max_distance, squared=squared, **batches
        )
    return distances, indices


@_search.register_fake
def _(points: Tensor, queries: Tensor | None, k: int, *_: Any) -> tuple[Tensor, Tensor]:
    asked = points if queries is None else queries
    shape = (*asked.shape[:-1], k)
    return asked.new_empty(shape, dtype=distance_type(points, queries)), asked.new_empty(shape, dtype=torch.int64)


def _keep(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    points, queries, _, _, query_offsets, _, ctx.squared = inputs
    ctx.save_for_backward(points, queries, query_offsets, *output)


def cloud_numbers(rows: Tensor, offsets: Tensor | None) -> Tensor:
    """For each row of a batch, in the shape of the rows."""
    if offsets is None:
        return torch.arange(rows.shape[0], device=rows.device)[:, None].expand(rows.shape[:2])
    numbers = torch.arange(rows.shape[0], device=rows.device)
    return torch.searchsorted(offsets.to(rows.device, torch.int64).contiguous(), numbers, right=True) - 1


def _backward(ctx: Any, gradient: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
    """In torch's own operations, so that it has gradients too."""
    points, queries, query_offsets, distances, indices = ctx.saved_tensors
    asked, dtype = points if queries is None else queries, distances.dtype
    rows = indices.clamp(min=0)
    if points.dim() == 3:
        rows = rows + cloud_numbers(asked, query_offsets)[..., None] * points.shape[1]
    packed = points.flatten(0, -2).to(dtype)
    packed = packed if packed.shape[0] else packed.new_zeros(1, packed.shape[1])  # for the missing neighbours to name
    has_slope, divisor = divisors(distances[..., None], ctx.squared)
    pulls = torch.where(has_slope, asked.to(dtype)[..., None, :] - packed[rows], 0) / divisor
    pulls = pulls * torch.where(has_slope, gradient[..., None], 0)
    of_points = of_queries = None
    if ctx.needs_input_grad[0]:
        of_points = torch.zeros_like(packed).index_add(0, rows.flatten(), pulls.flatten(0, -2), alpha=-1)
        of_points = of_points[: math.prod(points.shape[:-1])].reshape(points.shape)
        of_points = (of_points + pulls.sum(-2) if queries is None else of_points).to(points.dtype)
    if ctx.needs_input_grad[1]:
        of_queries = pulls.sum(-2).to(asked.dtype)
    return of_points, of_queries, None, None, None, None, None


_search.register_autograd(_backward, setup_context=_keep)


def knn(
    points: Tensor,
    queries: Tensor | None = None,
    k: int = 1,
    *,
    offsets: Tensor | list[int] | None = None,
    query_offsets: Tensor | list[int] | None = None,
    max_distance: float = math.inf,
    squared: bool = False,
) -> nearmost.Neighbors:
    """As `nearmost.knn`. The distances have gradients, which are 0 at distance 0 and for a missing neighbour."""
    check_rows(points=points, queries=queries)
    batches = as_offsets(offsets), as_offsets(query_offsets)
    return nearmost.Neighbors(*_search(points, queries, k, *batches, max_distance, squared))
