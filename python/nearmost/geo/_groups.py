"""Variables of one type and method go as the channels of one image, and so share a search."""

import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any, Generic, TypeVar

import numpy as np

_Method = TypeVar("_Method", bound=Hashable)


class Groups(Generic[_Method]):
    """Of host arrays whose last axes have the pixels' shape."""

    def __init__(self, shape: tuple[int, ...], images: Sequence[Any], methods: Sequence[_Method]) -> None:
        self._leading = [image.shape[: image.ndim - len(shape)] for image in images]
        self._members: dict[tuple[Any, _Method], list[int]] = {}
        for number, (image, method) in enumerate(zip(images, methods, strict=True)):
            self._members.setdefault((image.dtype, method), []).append(number)
        self.methods = [method for _, method in self._members]  # of each group
        self._joined = []
        for numbers in self._members.values():
            parts = [images[number].reshape(math.prod(self._leading[number]), *shape) for number in numbers]
            join = np.ma.concatenate if any(map(np.ma.isMaskedArray, parts)) else np.concatenate
            self._joined.append(join(parts) if len(parts) > 1 else parts[0])

    def map(self, run: Callable[[Any, _Method], Any]) -> list[Any]:
        """`run(channels, method)` resamples a group. Gives each variable's result."""
        results = {}
        for ((_, method), numbers), joined in zip(self._members.items(), self._joined, strict=True):
            rest = run(joined, method)
            for number in numbers:
                count = math.prod(self._leading[number])
                results[number], rest = rest[:count].reshape(self._leading[number] + rest.shape[1:]), rest[count:]
        return [results[number] for number in range(len(results))]
