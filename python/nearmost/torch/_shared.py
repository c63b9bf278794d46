"""What the operators share: the rules for their types and shapes, and the slope of a distance."""

import torch
from torch import Tensor

from .._arrays import distance_type as _type_name


def distance_type(*inputs: Tensor | None) -> torch.dtype:
    names = (str(each.dtype).removeprefix("torch.") for each in inputs if each is not None)
    kind: torch.dtype = getattr(torch, _type_name(None, *names))
    return kind


def check_rows(**tensors: Tensor | None) -> None:
    for name, tensor in tensors.items():
        if tensor is not None and not isinstance(tensor, Tensor):
            raise TypeError(f"{name} must be a tensor, not {type(tensor).__name__}")
        if tensor is not None and tensor.dim() not in (2, 3):
            raise ValueError(
                f"{name} must have shape (rows, columns) or (clouds, rows, columns), not {tuple(tensor.shape)}"
            )


def as_offsets(offsets: Tensor | list[int] | None) -> Tensor | None:
    return None if offsets is None else torch.as_tensor(offsets)


def divisors(distances: Tensor, squared: bool) -> tuple[Tensor, Tensor | float]:
    """Which distances have a slope, and what their differences are divided by to give it. The slope at 0 is 0."""
    if squared:
        return distances.isfinite(), 0.5
    has_slope = (distances > 0) & distances.isfinite()
    return has_slope, torch.where(has_slope, distances, 1)
