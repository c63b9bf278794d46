"""The tasks of k-means: one pass over one chunk. They keep nothing, so any of them may be run again."""

import ctypes
from typing import Any, NamedTuple

import numpy as np

from .. import _arrays
from .._arrays import host_coordinates
from .._handle import optional_matrix
from . import _private
from ._chunks import Array
from ._inputs import numbered_from
from ._private import address


class Pass(NamedTuple):
    """What the library's loop asked for."""

    header: bytes
    payload: Array
    result_bytes: int
    device: str


def _portion(points: Any, weights: Any, labels: Array | None, first: int, device: str) -> _private.Portion:
    rows = _arrays.view(host_coordinates(points, "points"), "points")
    weighing = None if weights is None else _arrays.view(host_coordinates(weights, "weights"), "weights")
    written = None if labels is None else _arrays.view(labels, "labels")
    made = _private.Portion(rows.matrix(), optional_matrix(weighing), optional_matrix(written), first, device.encode())
    made.borrowed = rows, weighing
    return made


def check(points: Any, weights: Any, first: int, metric: int) -> bool | ValueError:
    """Whether some row has weight, or why a row is invalid."""
    has_weight = ctypes.c_int64()
    try:
        with numbered_from(first):
            _private.run("kmeans_check", _portion(points, weights, None, first, "cpu"), metric, has_weight)
    except ValueError as error:
        return error
    return bool(has_weight.value)


def take_rows(points: Any, rows: Array) -> Array:
    return host_coordinates(points, "points")[rows]


def run_pass(points: Any, weights: Any, asked: Pass, first: int, labels: Array | None = None) -> Array:
    payload, result = asked.payload.copy(), np.zeros(asked.result_bytes, np.uint8)  # a copy is aligned
    portion = _portion(points, weights, labels, first, asked.device)
    _private.run("kmeans_pass", portion, asked.header, address(payload), address(result))
    return result


def label(points: Any, weights: Any, asked: Pass, first: int) -> Array:
    labels = np.empty(len(points), np.int64)
    run_pass(points, weights, asked, first, labels)
    return labels


def merge_passes(results: list[Array], header: bytes) -> Array:
    total = results[0].copy()
    for result in map(np.copy, results[1:]):
        _private.run("kmeans_merge", header, address(total), address(result))
    return total
