"""Aggregates of pixels that come in parts: the granules of a day, or the chunks of a Dask array.

A part's exact sum is kept as a few float64 terms, each of which is what the ones before it left over. So parts merge
in any order, and give the bits of one `aggregate` over all their pixels.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._cells import statistic_type, tally
from ._fill import default_fill, fill_element

Array = NDArray[Any]

_LOW_BITS = 0xFFFFFFFF
_DENSE = 16  # cells for each pixel, up to which marking them beats sorting


class Part(NamedTuple):
    cells: Array  # (m,), ascending
    counts: Array  # (channels, m)
    terms: Array  # (channels, any, m): those of the sum; or the one extreme; or none, for a count

    def between(self, first: int, end: int) -> "Part":
        """These cells, numbered from the first."""
        own = slice(*np.searchsorted(self.cells, [first, end]))
        return Part(self.cells[own] - first, self.counts[:, own], self.terms[..., own])


def in_floats(values: Array) -> list[Array]:
    """Arrays whose sum is the values, and which float64 holds exactly."""
    if values.dtype.kind not in "iu" or values.itemsize < 8:
        return [values]
    low = values & values.dtype.type(_LOW_BITS)
    return [values - low, low]


def _renumbered(cells: Array) -> tuple[Array, Array]:
    """The distinct cells, and each one's place among them."""
    if not cells.size or np.ptp(cells) > _DENSE * cells.size:
        distinct, places = np.unique(cells, return_inverse=True)
        return distinct, places
    offsets = cells - cells.min()
    is_used = np.zeros(offsets.max() + 1, bool)
    is_used[offsets] = True
    return np.flatnonzero(is_used) + cells.min(), (np.cumsum(is_used, dtype=np.int32) - 1)[offsets]


def _in_cells(matrix: Array) -> tuple[Array, Array, int]:
    """Each column as a cell: the cells, the values as one channel, and how many cells there are."""
    rows, columns = matrix.shape
    return np.tile(np.arange(columns, dtype=np.int32), rows), matrix.reshape(1, -1), columns


class Totals(NamedTuple):
    how: str
    device: str

    def _tally(self, cells: Array, values: Any, count: int, how: str) -> Array:
        return np.ma.getdata(tally(cells, values, cells.shape, (count,), how, 0, self.device))

    def _terms(self, cells: Array, values: Array, count: int) -> Array:
        """Of the sums of float64 values."""
        terms = []
        if (is_infinite := np.isinf(values)).any():
            terms = [self._tally(cells, np.where(is_infinite, values, 0), count, how) for how in ("min", "max")]
            values = np.where(is_infinite, 0, values)
        while (rest := self._tally(cells, values, count, "sum")).any():
            terms.append(np.nan_to_num(rest))  # which clips a sum that has overflowed
            cells = np.concatenate([cells, np.arange(count, dtype=cells.dtype)])
            values = np.concatenate([values, -terms[-1]], axis=1)
        return np.stack(terms, axis=1) if terms else np.zeros((len(values), 0, count))

    def _summary(self, cells: Array, values: Any, count: int) -> Array:
        if self.how == "count":
            return np.zeros((len(values), 0, count))
        if self.how in ("min", "max"):
            return self._tally(cells, values, count, self.how)[:, None]
        parts = in_floats(np.ma.filled(values, 0))
        return self._terms(np.tile(cells, len(parts)), np.concatenate(parts, axis=1, dtype=float), count)

    def column_terms(self, addends: Array) -> Array:
        """Of the sum of each column of a float64 matrix, as the rows of another."""
        return self._terms(*_in_cells(addends))[0, :]

    def column_sums(self, addends: Array) -> Array:
        return self._tally(*_in_cells(addends), "sum").reshape(-1)

    def part(self, cells: Array, values: Any) -> Part:
        """Of values of shape (channels, pixels), which may be masked. Pixels in cell -1 are left out."""
        inside = np.flatnonzero(cells >= 0)
        values, (distinct, own) = values.take(inside, axis=1), _renumbered(cells[inside])
        return Part(
            distinct, self._tally(own, values, len(distinct), "count"), self._summary(own, values, len(distinct))
        )

    def _pooled(self, parts: Sequence[Part], cells: Sequence[Array]) -> tuple[Array, Any]:
        """Every term of every part, with its cell."""
        repeated = np.concatenate([np.tile(own, part.terms.shape[1]) for part, own in zip(parts, cells, strict=True)])
        terms = np.concatenate(
            [part.terms.reshape(len(part.terms), math.prod(part.terms.shape[1:])) for part in parts], axis=1
        )
        if self.how in ("min", "max"):
            return repeated, np.ma.MaskedArray(terms, np.concatenate([part.counts == 0 for part in parts], axis=1))
        return repeated, terms

    def _counts(self, parts: Sequence[Part], cells: Sequence[Array], count: int) -> Array:
        counts = np.zeros((len(parts[0].counts), count), np.int64)
        for part, own in zip(parts, cells, strict=True):
            counts[:, own] += part.counts
        return counts

    def merged(self, parts: Sequence[Part]) -> Part:
        distinct, places = _renumbered(np.concatenate([part.cells for part in parts]))
        cells = np.split(places, np.cumsum([len(part.cells) for part in parts[:-1]], dtype=int))
        terms = self._summary(*self._pooled(parts, cells), len(distinct))
        return Part(distinct, self._counts(parts, cells, len(distinct)), terms)

    def image(self, parts: Sequence[Part], count: int, data_type: str, fill_value: Any) -> Any:
        """Of shape (channels, count). It is masked where a cell is empty, unless it is a count."""
        cells = [part.cells for part in parts]
        counts = self._counts(parts, cells, count)
        if self.how == "count":
            return counts
        dtype = statistic_type(self.how, data_type)
        values = self._tally(*self._pooled(parts, cells), count, "sum" if self.how == "mean" else self.how)
        with np.errstate(all="ignore"):
            values = (values / counts if self.how == "mean" else values).astype(dtype, copy=False)
        values[counts == 0] = default_fill(values.dtype) if fill_value is None else fill_element(fill_value, dtype)
        return np.ma.MaskedArray(values, counts == 0, fill_value=fill_value)

    def condensed(self, parts: list[Part]) -> list[Part]:
        """Merges them once the later ones outweigh the first, so that a long run costs a bounded time for each."""
        is_due = len(parts) > 1 and sum(len(part.cells) for part in parts[1:]) >= len(parts[0].cells)
        return [self.merged(parts)] if is_due else parts
