"""Merges what several chunks of the source found for one chunk of queries, on the float64 (D, index)."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _arrays, _binding
from . import _private
from ._chunks import Array, Found, Question
from ._patches import Patches
from ._private import address

Which = Array | Patches | None  # of a chunk's queries; None for all


class Offer(NamedTuple):
    rows: Which
    found: Found
    first_index: int  # with this added, its indices are those of the whole source


class Merged(NamedTuple):
    found: Found
    slots: Any  # each neighbour's place among all the offers' entries, laid end to end; or -1


def merge(offers: Sequence[Offer], count: int, k: int, *, first_own: int = -1, with_slots: bool = False) -> Merged:
    """Unless `first_own` is -1, query i leaves out the index first_own + i."""
    best = Found(np.full((count, k), math.inf), np.full((count, k), -1, np.int64))
    slots = np.full((count, k), -1, np.int64) if with_slots else None
    first_slot = 0
    for offer in offers:
        rows = _private.packed(offer.rows.positions() if isinstance(offer.rows, Patches) else offer.rows)
        found = offer.found.struct()
        given = _private.Offer(found, address(rows), offer.first_index, first_own, first_slot)
        _private.run("merge", given, best.struct(), address(slots))
        first_slot += offer.found.indices.size
    return Merged(best, slots)


def distances(squares: Array, question: Question, dtype: Any) -> Array:
    """The one rounding."""
    squares, result = _private.packed(squares), np.empty(squares.shape, dtype)
    column = _arrays.view(result.reshape(-1), "distances").matrix()
    _private.run(
        "report", address(squares), question.squared, question.of_places, _binding.METRICS[question.metric], column
    )
    return result
