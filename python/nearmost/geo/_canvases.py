"""One variable of a mosaic, while granules are painted on it."""

import math
from typing import Any

import numpy as np

from .. import _arrays, _call
from .._room import host_shortfall, size_text
from ._fitted import Window
from ._totals import Totals, in_floats

_FINISHED = 1 << 18  # values at once
_SUMS = Totals("sum", "cpu")


def _check_room(shape: tuple[int, ...], item_bytes: int) -> None:
    size = math.prod(shape) * item_bytes
    if reason := host_shortfall(size):
        raise MemoryError(f"a mosaic of shape {shape} takes {size_text(size)}, and {reason}; take a smaller target")


def _has_data(image: Any) -> Any:
    return (np.ma.getdata(image) == np.ma.getdata(image)) & ~np.ma.getmaskarray(image)


class Choice:
    """The value of one granule. Beside each is whether it is set, or its score."""

    def __init__(self, rule: str, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
        _check_room(shape, dtype.itemsize + (8 if rule == "lowest" else 1))
        self.shape, self._rule, self._values = shape, rule, np.zeros(shape, dtype)
        self._marks = np.full(shape, np.nan) if rule == "lowest" else np.zeros(shape, bool)

    def paint(self, window: Window, image: Any, score: Any) -> None:
        self._values = self._values.astype(np.promote_types(self._values.dtype, image.dtype), copy=False)
        marks, wins = self._marks[(..., *window)], _has_data(image)
        if self._rule == "lowest":
            wins &= (score == score) & ~(marks <= score)
        elif self._rule == "first":
            wins &= ~marks
        np.copyto(self._values[(..., *window)], np.ma.getdata(image), where=wins)
        np.copyto(marks, score if self._rule == "lowest" else True, where=wins)

    def finish(self) -> Any:
        return np.ma.MaskedArray(self._values, np.isnan(self._marks) if self._rule == "lowest" else ~self._marks)


class Mean:
    """Exact sums, as the terms of `Totals`, with a plane for each. Float32 data seldom needs a second."""

    def __init__(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
        held = np.dtype(complex if dtype.kind == "c" else float)
        _check_room(shape, held.itemsize + 4)
        self.shape, self._dtype = shape, dtype
        self._planes, self._counts = [np.zeros(shape, held)], np.zeros(shape, np.int32)

    def paint(self, window: Window, image: Any, score: Any) -> None:
        self._dtype = np.promote_types(self._dtype, image.dtype)
        held = np.dtype(complex if self._dtype.kind == "c" else float)
        self._planes = planes = [plane.astype(held, copy=False) for plane in self._planes]
        at, wins, new = (..., *window), _has_data(image), in_floats(np.ma.getdata(image))
        is_alone = wins & (self._counts[at] == 0) & (len(new) == 1)
        np.copyto(planes[0][at], new[0], where=is_alone)
        self._counts[at] += wins
        if not (shared := wins & ~is_alone).any():
            return
        addends = np.array([each[shared] for each in (*(plane[at] for plane in planes), *new)], held)
        terms = _SUMS.column_terms(addends.view(float)).view(held)
        while len(planes) < len(terms):
            _check_room(self.shape, held.itemsize)
            planes.append(np.zeros(self.shape, held))
        for number, plane in enumerate(planes):
            plane[at][shared] = terms[number] if number < len(terms) else 0

    def finish(self) -> Any:
        sums, counts = self._planes[0], self._counts.reshape(-1, 1)
        planes = [plane.reshape(-1, 1).view(float) for plane in self._planes]
        for first in range(0, len(counts), _FINISHED):
            own = [plane[first : first + _FINISHED] for plane in planes]
            if len(own) > 1:
                with _call.progress(None):
                    own[0][:] = _SUMS.column_sums(np.stack(own).reshape(len(own), -1)).reshape(own[0].shape)
            with np.errstate(all="ignore"):
                own[0] /= counts[first : first + _FINISHED]
        dtype = self._dtype if self._dtype.kind == "c" else _arrays.distance_type(None, self._dtype.name)
        return np.ma.MaskedArray(sums.astype(dtype, copy=False), self._counts == 0)
