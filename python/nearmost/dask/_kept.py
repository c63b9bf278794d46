"""Lazy resampling with neighbours that are known already. A chunk of data that no target uses is never read."""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np
from dask.array.core import normalize_chunks, slices_from_chunks

from .._arrays import on_host
from ..geo._any_type import check_pixels
from ..geo._geometry import Geometry
from ..geo._images import blend
from ..geo._methods import Method
from ..geo._plan_file import Plan
from ._chunks import Array
from ._graph import Chunks, Layer, keys_of
from ._inputs import empty_like, lazy
from ._labels import Images

_Window = tuple[slice, ...]


class _Needs(NamedTuple):
    """What one chunk of the target reads."""

    numbers: list[int]  # of the data's chunks
    windows: list[_Window]  # of those in the source


def _needs(indices: Array, shape: tuple[int, ...], windows: list[_Window]) -> _Needs:
    marks = np.zeros(math.prod(shape) + 1, bool)  # the last is for -1
    marks[indices] = True
    used = marks[:-1].reshape(shape)
    numbers = [number for number, window in enumerate(windows) if used[window].any()]
    return _Needs(numbers, [windows[number] for number in numbers])


def _neighbors(distances: Array | None, indices: Array) -> tuple[Array, Array]:
    return np.broadcast_to(0.0, indices.shape) if distances is None else distances, indices


def _band(blocks: list[Any], windows: list[_Window], nothing: Any, shape: tuple[int, ...]) -> tuple[Any, int]:
    """The source's rows that the blocks touch, and the first of them. What no block covers is never picked."""
    top = min((window[0].start for window in windows), default=0)
    bottom = max((window[0].stop for window in windows), default=0)
    whole = (*nothing.shape[:-1], bottom - top, *shape[1:])
    if len(blocks) == 1 and blocks[0].shape == whole:
        return blocks[0], top
    band = (np.ma if any(map(np.ma.isMaskedArray, [nothing, *blocks])) else np).zeros(whole, nothing.dtype)
    for block, (rows, *rest) in zip(blocks, windows, strict=True):
        band[(..., slice(rows.start - top, rows.stop - top), *rest)] = block
    return band, top


def _pick(
    neighbors: tuple[Array, Array],
    blocks: list[Any],
    windows: list[_Window],
    nothing: Any,
    shape: tuple[int, ...],
    method: Method,
    fill_value: Any,
) -> Any:
    """`nothing` is the blocks' channels of no pixels, and `shape` is the source's."""
    band, top = _band([on_host(block) for block in blocks], windows, nothing, shape)
    distances, indices = neighbors
    picks = indices - top * math.prod(shape[1:]) if top else indices
    return blend(lambda _: (distances, picks), band, band.shape[-len(shape) :], indices.shape[:-1], method, fill_value)


class KeptResampler(Images):
    """The plan's fingerprint must tell it from any other. Its distances may be None if no mean is asked for."""

    def __init__(self, source: Geometry, target: Geometry, plan: Plan) -> None:
        self._geometries, self._k = (source, target), plan.indices.shape[-1]
        self._chunks: Chunks = normalize_chunks("auto", target.shape, dtype=np.dtype((np.void, 8 * self._k)))
        self._layer = Layer("plan", [], plan.fingerprint, plan.distances is None, self._chunks)
        self._indices, self._keys = [], []
        for window in slices_from_chunks(self._chunks):
            distances = None if plan.distances is None else plan.distances[window]
            self._indices.append(plan.indices[window])
            self._keys.append(self._layer.add(_neighbors, distances=distances, indices=self._indices[-1]))
        self._needs: dict[Chunks, list[_Needs]] = {}

    def _needs_in(self, chunks: Chunks) -> list[_Needs]:
        if chunks not in self._needs:
            shape, windows = self._geometries[0].shape, slices_from_chunks(chunks)
            self._needs[chunks] = [_needs(indices, shape, windows) for indices in self._indices]
        return self._needs[chunks]

    def _resample(self, data: Any, method: Method, fill_value: Any) -> Any:
        image, shape = lazy(data, "data"), self._geometries[0].shape
        split = check_pixels(image.shape, shape)
        leading, chunks = image.chunks[:split], image.chunks[split:]
        how = {"method": method, "fill_value": fill_value}
        # Resampling nothing checks the arguments now, and gives the type and kind of the result.
        sample = _pick(_neighbors(None, np.empty((0, 1), np.int32)), [], [], empty_like(image, (0,)), (0,), **how)
        layer, keys, tasks = Layer("resample", [self._layer, image], tuple(method), fill_value), keys_of(image), []
        firsts = range(0, len(keys), math.prod(map(len, chunks)))
        for first, channels in zip(firsts, itertools.product(*leading), strict=True):
            constants = {"nothing": empty_like(image, (*channels, 0)), "shape": shape, **how}
            for key, needs in zip(self._keys, self._needs_in(chunks), strict=True):
                blocks = [keys[first + number] for number in needs.numbers]
                tasks.append(layer.task(_pick, key, blocks, windows=needs.windows, **constants))
        return layer.array(tasks, leading + self._chunks, sample)
