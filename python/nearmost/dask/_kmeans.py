"""k-means over chunks. The library's own loop runs here, and each pass that it asks for is one Dask computation."""

import ctypes
import uuid
from typing import Any

import dask
import numpy as np
from dask.base import get_scheduler

from .. import _arrays, _binding, _room
from .._arrays import on_host
from .._devices import Device, device_name
from .._kmeans import Clustering, cluster_count, kmeans_options
from .._labels import column_labels, in_column_order
from .._options import Distance
from . import _passes, _private
from ._chunks import Array
from ._graph import Key, Layer, keys_of
from ._inputs import starts
from ._labels import label_centers, label_rows
from ._rows import Rows, rows

_MERGED_AT_ONCE = 8
_PERSISTING_MARGIN = 2  # the free memory must hold the points this many times


def _listed(results: list[Any]) -> list[Any]:
    return results


def _bytes_at(address: int | None, count: int) -> Array:
    return np.asarray((ctypes.c_uint8 * count).from_address(address)) if address else np.empty(0, np.uint8)


class _Chunks:
    """The points and their weights in a graph."""

    def __init__(self, points: Any, weights: Any) -> None:
        self.points, self.weights = points, weights
        self.firsts = starts(points.chunks[0])
        weight_keys = [None] * len(self.firsts) if weights is None else keys_of(weights)
        self.parts = list(zip(keys_of(points), weight_keys, self.firsts, strict=True))

    def layer(self, label: str) -> Layer:
        return Layer(label, [self.points, self.weights], uuid.uuid4().hex)

    def persisted(self) -> "_Chunks":
        """Every pass reads every chunk. Workers can spill what they keep, but a local scheduler cannot."""
        is_distributed = hasattr(getattr(get_scheduler(collections=[self.points]), "__self__", None), "scheduler_info")
        if not is_distributed and _room.host_shortfall(_PERSISTING_MARGIN * self.points.nbytes):
            return self
        return _Chunks(*dask.persist(self.points, self.weights))


class _Server:
    """Answers the requests of the library's loop."""

    def __init__(self, chunks: _Chunks, device: str, metric: int) -> None:
        self._chunks, self._device, self._metric = chunks, device, metric
        self.labelling: _passes.Pass | None = None
        self.error: BaseException | None = None

    def __call__(self, pointer: Any) -> None:
        request = pointer.contents
        try:
            _bytes_at(request.result, request.result_bytes)[:] = self._serve(request).reshape(-1).view(np.uint8)
            request.is_served = 1
        except BaseException as error:  # ctypes would drop it
            self.error = error

    def _serve(self, request: _private.Request) -> Array:
        duty, payload = _private.DUTIES[request.duty], _bytes_at(request.payload, request.payload_bytes).copy()
        if duty == "check":
            self._chunks = self._chunks.persisted()
            return np.array([self._has_weight()], np.int64)
        if duty == "rows":
            return self._rows(payload.view(np.int64))
        header = ctypes.string_at(request.header, request.header_bytes)
        asked = _passes.Pass(header, payload, request.result_bytes, self._device)
        self.labelling = asked if duty == "labels" else self.labelling
        return self._pass(asked)

    def _has_weight(self) -> bool:
        layer = self._chunks.layer("check")
        checks = [
            layer.add(_passes.check, *keys, first=first, metric=self._metric) for *keys, first in self._chunks.parts
        ]
        found = layer.compute(layer.task(_listed, checks))
        if errors := [error for error in found if isinstance(error, ValueError)]:
            raise min(errors, key=lambda error: str(error).startswith("weights"))
        return any(found)

    def _rows(self, numbers: Array) -> Array:
        layer, order = self._chunks.layer("rows"), np.argsort(numbers)
        groups = np.split(numbers[order], np.searchsorted(numbers[order], self._chunks.firsts[1:]))
        parts = [
            layer.add(_passes.take_rows, key, rows=group - first)
            for (key, _, first), group in zip(self._chunks.parts, groups, strict=True)
            if len(group)
        ]
        points = self._chunks.points
        taken = np.empty((len(numbers), points.shape[1]), points.dtype.newbyteorder("="))
        if parts:
            taken[order] = np.concatenate(layer.compute(layer.task(_listed, parts)))
        return taken

    def _pass(self, asked: _passes.Pass) -> Array:
        layer = self._chunks.layer("pass")
        results: list[Key] = [
            layer.add(_passes.run_pass, *keys, asked=asked, first=first) for *keys, first in self._chunks.parts
        ]
        while len(results) > _MERGED_AT_ONCE:
            groups = (results[first : first + _MERGED_AT_ONCE] for first in range(0, len(results), _MERGED_AT_ONCE))
            results = [layer.add(_passes.merge_passes, group, header=asked.header) for group in groups]
        return np.asarray(layer.compute(layer.task(_passes.merge_passes, results, header=asked.header)))


def _labels(chunks: _Chunks, asked: Any, given: Rows) -> Any:
    layer = chunks.layer("labels")
    tasks = [layer.task(_passes.label, *keys, asked=asked, first=first) for *keys, first in chunks.parts]
    return label_rows(layer.array(tasks, (given.sizes,), np.empty(0, np.int64)).reshape(given.shape), given.like)


def kmeans(
    points: Any,
    k: int,
    *,
    init: Any = "k-means++",
    weights: Any = None,
    n_init: int = 1,
    max_iter: int = 300,
    tol: float = 1e-4,
    seed: int = 0,
    refine: bool = False,
    metric: Distance = "euclidean",
    device: str | Device = "auto",
) -> Clustering:
    """As `nearmost.kmeans`, with the same bits. It runs at once, on the current scheduler.

    `points` is an (n, d) array, or a tuple of an array for each axis. The labels are as many as the points, so they
    stay a lazy array in the points' chunks.
    """
    given = rows(points, "points")
    init = in_column_order(init, column_labels(points), "init", "the points")
    (n, d), point_view = given.array.shape, _arrays.view(given.nothing, "points")
    k = cluster_count(k, n)
    chunks = _Chunks(given.array, None if weights is None else given.column(weights, "weights"))
    weighing = None if weights is None else _arrays.view(np.empty(0, chunks.weights.dtype), "weights")
    start = None if isinstance(init, str) else _arrays.rows(on_host(init), "init")
    options = kmeans_options(start or init, weighing, n_init, max_iter, tol, seed, refine, metric, device)
    centers = np.empty((k, d), _arrays.distance_type(None, point_view.type, (start or point_view).type))
    found = _binding.KmeansResult(ctypes.sizeof(_binding.KmeansResult))
    server = _Server(chunks, device_name(device), options.metric)
    shape = point_view._replace(shape=(n, d)).matrix()
    try:
        _private.run(
            "kmeans", shape, options, _private.ServeFunction(server), _arrays.view(centers, "centers").matrix(), found
        )
    except _binding.DeviceError:
        if server.error is None:
            raise
    if server.error is not None:
        raise server.error
    has_columns = given.like is not None and given.like.ndim > len(given.shape)
    return Clustering(
        label_centers(centers, given.like, has_columns=has_columns),
        _labels(chunks, server.labelling, given),
        found.inertia,
        found.n_iter,
        found.n_distinct,
    )
