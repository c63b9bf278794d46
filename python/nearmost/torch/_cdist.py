"""Distance matrices that have gradients."""

from typing import Any

import torch
from torch import Tensor

import nearmost

from .._call import unwaited
from ._shared import check_rows, distance_type, divisors

_MOST_SUMMED_AXES = 8


@torch.library.custom_op("nearmost::cdist", mutates_args=())
def _matrix(x: Tensor, y: Tensor | None, squared: bool) -> Tensor:
    with unwaited():
        distances: Tensor = nearmost.cdist(x, y, squared=squared, invalid="skip")
    return distances


@_matrix.register_fake
def _(x: Tensor, y: Tensor | None, squared: bool) -> Tensor:
    return x.new_empty((*x.shape[:-1], (x if y is None else y).shape[-2]), dtype=distance_type(x, y))


def _keep(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    x, y, ctx.squared = inputs
    ctx.save_for_backward(x, y, output)


def _pulls(weights: Tensor, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """The sums of weights × (x - y), over y and over x, with no array of all the differences.

    For long rows that is a product, whose terms cancel, and so is in float64 and about the rows' middle.
    """
    if x.shape[-1] <= _MOST_SUMMED_AXES:
        terms = (weights * (x[..., :, None, axis] - y[..., None, :, axis]) for axis in range(x.shape[-1]))
        of_x, of_y = zip(*((term.sum(-1), term.sum(-2)) for term in terms), strict=True)
        return torch.stack(of_x, -1), torch.stack(of_y, -1)
    middle = x.detach().double().sum(-2, keepdim=True) / max(x.shape[-2], 1)
    weights, x, y = weights.double(), x.double() - middle, y.double() - middle
    return weights.sum(-1)[..., None] * x - weights @ y, weights.mT @ x - weights.sum(-2)[..., None] * y


def _backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
    x, y, distances = ctx.saved_tensors
    has_slope, divisor = divisors(distances, ctx.squared)
    sides = (torch.where(side.isfinite(), side, 0).to(distances.dtype) for side in (x, x if y is None else y))
    of_x, of_y = _pulls(torch.where(has_slope, gradient, 0) / divisor, *sides)
    return ((of_x - of_y).to(x.dtype), None, None) if y is None else (of_x.to(x.dtype), -of_y.to(y.dtype), None)


_matrix.register_autograd(_backward, setup_context=_keep)


def cdist(x: Tensor, y: Tensor | None = None, *, squared: bool = False) -> Tensor:
    """As `nearmost.cdist`, with gradients, which are 0 at distance 0. The entries of an invalid row are NaN."""
    check_rows(x=x, y=y)
    distances: Tensor = _matrix(x, y, squared)
    return distances
