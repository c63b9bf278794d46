"""Decides which chunks of the source each query must visit. What it skips cannot hold a neighbour."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from . import _patches, _private
from ._chunks import Array, Chunk, Question, Source
from ._exchange import Bag
from ._merging import Which
from ._private import address
from ._survey import Directory

_QUERY_RUN = 128  # consecutive queries that are first tested as one box
_WHOLE_FRACTION = 0.75  # beyond which cutting queries out costs more than searching the rest
_MOST_COPIES = 3  # of a chunk of queries, in the parts that are cut from it


class Request(NamedTuple):
    sender: int
    rows: Which
    queries: Chunk


class _Reach:
    """How far a chunk of queries looks, and the parts of it that reach some boxes."""

    run, lines = _QUERY_RUN, 0
    unit = 1  # the queries that `near` counts as one

    def __init__(self, queries: Chunk, question: Question) -> None:
        self._queries, self._question = queries, question
        self._struct = queries.struct(question.period)
        self._runs = queries.boxes(self.run, question.period, self.lines)
        self._bounds: Array | None = None

    def tighten(self, sample: Source) -> None:
        """The k-th neighbour among some of the points is no nearer than the k-th among all."""
        k = self._question.k + self._question.of_self
        if k <= sample.chunk.size:
            self._bounds = sample.search(self._queries, k).squares[:, -1].copy()

    def _flagged(self, function: str, boxes: Array, count: int) -> Array:
        flags, boxes = np.zeros(count, bool), _private.packed(boxes)
        _private.run(
            function,
            self._struct,
            _private.Boxes(address(self._runs), len(self._runs), self.run, self.lines),
            _private.Limit(
                self._question.max_distance if self._question.has_boxes else math.inf,
                self._question.squared,
                address(self._bounds),
            ),
            _private.Boxes(address(boxes), len(boxes)),
            address(flags),
        )
        return np.flatnonzero(flags)

    def boxes_near(self, boxes: Array) -> Array:
        return self._flagged("flag_boxes", boxes, len(boxes))

    def near(self, boxes: Array) -> Array:
        return self._flagged("flag_queries", boxes, self._queries.size)

    @cached_property
    def _contiguous(self) -> Chunk:
        """Or each part that is cut from a strided chunk would copy all of it."""
        return self._queries.contiguous()

    def cut(self, near: Array) -> tuple[Which, Chunk]:
        return near, self._contiguous.take(near)


class _ImageReach(_Reach):
    """It tests and sends whole patches, which spares the sines of their places."""

    run, lines = _patches.COLUMNS, _patches.LINES
    unit = run * lines

    def near(self, boxes: Array) -> Array:
        return self._flagged("flag_runs", boxes, len(self._runs))

    @cached_property
    def _cutter(self) -> _patches.Cutter:
        return _patches.Cutter(self._queries)

    def cut(self, near: Array) -> tuple[Which, Chunk]:
        return self._cutter.cut(near)


def route(queries: Chunk, known: Directory, sender: int, question: Question) -> Bag:
    """A request for each chunk of the source that may matter to these queries."""
    whole = Request(sender, None, queries)
    if queries.size == 0 or len(known.boxes) == 0:
        return Bag({})
    if known.owners[0] == known.owners[-1]:
        return Bag({int(known.owners[0]): [whole]})
    reach = (_ImageReach if _patches.has_patches(queries) else _Reach)(queries, question)
    near = reach.boxes_near(known.boxes)
    if known.sample and len(np.unique(known.owners[near])) > 1:
        reach.tighten(known.sample)
        near = reach.boxes_near(known.boxes)
    requests = {}
    room = _MOST_COPIES * queries.size
    owners, firsts = np.unique(known.owners[near], return_index=True)
    for owner, own in zip(owners.tolist(), np.split(near, firsts)[1:], strict=True):
        part = reach.near(known.boxes[own])
        count = len(part) * reach.unit
        if count > min(room, _WHOLE_FRACTION * queries.size):
            requests[owner] = [whole]
        elif count:
            requests[owner] = [Request(sender, *reach.cut(part))]
            room -= count
    return Bag(requests)
