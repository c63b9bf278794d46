"""The Chamfer distance between clouds."""

from typing import Literal

import torch
from torch import Tensor

from ._knn import cloud_numbers, knn
from ._shared import as_offsets


def _one_way(x: Tensor, y: Tensor, offsets: Tensor | None, y_offsets: Tensor | None, squared: bool) -> Tensor:
    distances, indices = knn(y, x, offsets=y_offsets, query_offsets=offsets, squared=squared)
    is_found = indices[..., 0] >= 0
    terms = torch.stack([torch.where(is_found, distances[..., 0], 0), is_found.to(distances.dtype)])
    if offsets is None:
        total, count = terms.sum(-1)
    else:
        total, count = terms.new_zeros(2, offsets.shape[0] - 1).index_add(1, cloud_numbers(x, offsets), terms)
    return total / count.clamp(min=1)


def chamfer(
    x: Tensor,
    y: Tensor,
    *,
    offsets: Tensor | list[int] | None = None,
    y_offsets: Tensor | list[int] | None = None,
    squared: bool = True,
    reduction: Literal["mean", "sum", "none"] = "mean",
) -> Tensor:
    """The mean distance from a point of `x` to the nearest of `y`, plus the same the other way.

    `reduction` is over the clouds of a batch. Rows of NaN do not count, and so can pad clouds to one size. A cloud that
    is empty on either side gives 0.
    """
    if reduction not in ("mean", "sum", "none"):
        raise ValueError(f"reduction must be 'mean', 'sum' or 'none', not {reduction!r}")
    own, other = as_offsets(offsets), as_offsets(y_offsets)
    each = _one_way(x, y, own, other, squared) + _one_way(y, x, other, own, squared)
    return each if reduction == "none" else each.mean() if reduction == "mean" else each.sum()
