"""Nearest neighbours, with both sides in chunks."""

import math
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .. import _index, _options, _searched
from .._devices import Device, device_name
from .._index import Method, Metric, Neighbors
from .._labels import column_labels, in_column_order
from .._options import Invalid
from ._chunks import Array, Found, Question, Source
from ._exchange import Bag, received
from ._graph import Layer, chunk_bytes, keys_of
from ._inputs import starts
from ._labels import label_rows
from ._merging import Offer, distances, merge
from ._rows import Rows, rows
from ._search import Piece, Search, flat_mask


def _search(source: Source, mask: Any, inbox: list[Bag], number: int, first: int) -> Bag:
    question, left_out = source.question, flat_mask(mask)
    replies = {}
    for request in received(inbox, number):
        has_own = question.of_self and request.sender == number
        found = source.search(request.queries, question.k + has_own, left_out)
        if (found.indices[:, 0] >= 0).any():
            replies[request.sender] = [Offer(request.rows, found, first)]
    return Bag(replies)


def _best(offers: list[Offer], piece: Piece, question: Question) -> Found:
    return merge(offers, piece.size, question.k, first_own=piece.first if question.of_self else -1).found


def _condense(receiver: int, offers: list[Offer], pieces: dict[int, Piece], question: Question) -> list[Offer]:
    """Where every chunk answers every query, the replies would otherwise pile up."""
    if sum(offer.found.indices.size for offer in offers) <= pieces[receiver].size * question.k:
        return offers
    return [Offer(None, _best(offers, pieces[receiver], question), 0)]


def _merge(inbox: list[Bag], receiver: int, piece: Piece, question: Question, dtype: Any) -> tuple[Array, Array]:
    found = _best(received(inbox, receiver), piece, question)
    return distances(found.squares, question, dtype), found.indices


def _part(pair: tuple[Array, Array], which: int) -> Array:
    return pair[which]


def _pieces(given: Rows) -> list[Piece]:
    return [
        Piece([key], first, size)
        for key, first, size in zip(keys_of(given.array), starts(given.sizes), given.sizes, strict=True)
    ]


def _lazy_search(points: Rows, mask: Any, queries: Rows, question: Question, dtype: Any) -> list[Any]:
    layer = Layer("knn", [points.array, mask, queries.array], tuple(question), dtype, chunk_bytes())
    sources, targets = _pieces(points), _pieces(queries)
    masks = [None] * len(sources) if mask is None else keys_of(mask)
    search = Search(layer, question, sources, masks, targets, queries.array.shape[1] * queries.array.itemsize)
    replies = [
        layer.add(_search, source, masks[number], inbox, number=number, first=sources[number].first)
        for number, source, inbox in search.stations
    ]
    inboxes = search.send_back(
        layer,
        replies,
        condense=lambda wave: partial(_condense, pieces={i: targets[i] for i in wave}, question=question),
    )
    merged = [
        layer.add(_merge, inbox, receiver=number, piece=targets[number], question=question, dtype=dtype)
        for number, inbox in enumerate(inboxes)
    ]
    results = []
    for which, (label, result_type) in enumerate([("distances", dtype), ("indices", np.int64)]):
        last = Layer(label, [layer])
        tasks = [last.task(_part, key, which=which) for key in merged]
        results.append(last.array(tasks, (queries.sizes, (question.k,)), np.empty((0, 0), result_type)))
    return results


def knn(
    points: Any,
    queries: Any = None,
    k: int = 1,
    *,
    method: Method = "auto",
    period: Any = None,
    invalid: Invalid = "raise",
    device: str | Device = "auto",
    max_distance: float = math.inf,
    mask: Any = None,
    squared: bool = False,
    dtype: DTypeLike | None = None,
    metric: Metric = "euclidean",
) -> Neighbors:
    """As `nearmost.knn`, with the same bits, as two lazy arrays in the queries' chunks.

    Points and queries are (n, d) arrays, or tuples of an array for each axis. Compute the two results together, or
    the search runs twice.
    """
    source = rows(points, "points")
    d = source.array.shape[1]
    queries = in_column_order(queries, column_labels(points), "queries", "the points")
    asked = source if queries is None else rows(queries, "queries", d)
    options: dict[str, Any] = {"method": method, "invalid": invalid, "max_distance": max_distance, "squared": squared}
    # Searching nothing checks the arguments now. The workers' device need not exist here.
    sample = _index.knn(
        source.nothing, asked.nothing, k, period=period, dtype=dtype, metric=metric, device="cpu", **options
    )
    periods = _searched.periods(period)
    question = Question(
        _options.positive_integer(k, "k"),
        float(max_distance),
        device_name(device),
        squared=bool(squared),
        of_self=queries is None,
        period=periods and periods * (d // len(periods)),
        method=method,
        invalid=invalid,
        metric=metric,
    )
    left_out = None if mask is None else source.column(mask, "mask")
    if left_out is not None and left_out.dtype != bool:
        raise TypeError(f"mask must be bool, not {left_out.dtype}")
    parts = _lazy_search(source, left_out, asked, question, sample.distances.dtype)
    shaped = (part.reshape(*asked.shape, question.k) for part in parts)
    return Neighbors(*(label_rows(part, asked.like, "neighbor") for part in shaped))
