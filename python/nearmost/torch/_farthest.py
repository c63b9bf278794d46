"""Farthest point sampling."""

import torch
from torch import Tensor

import nearmost

from .._call import unwaited
from ._shared import as_offsets, check_rows


@torch.library.custom_op("nearmost::farthest_points", mutates_args=())
def _sample(points: Tensor, count: int, start: int, offsets: Tensor | None) -> Tensor:
    with unwaited():
        indices: Tensor = nearmost.farthest_points(points, count, start=start, offsets=offsets, invalid="skip")
    return indices


@_sample.register_fake
def _(points: Tensor, count: int, start: int, offsets: Tensor | None) -> Tensor:
    clouds = points.shape[:-2] if offsets is None else (offsets.shape[0] - 1,)
    return points.new_empty((*clouds, count), dtype=torch.int64)


def farthest_points(points: Tensor, count: int, *, start: int = 0, offsets: Tensor | list[int] | None = None) -> Tensor:
    """As `nearmost.farthest_points`. For gradients, index the points with the result."""
    check_rows(points=points)
    indices: Tensor = _sample(points.detach(), count, start, as_offsets(offsets))
    return indices
