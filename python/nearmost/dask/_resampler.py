"""A lazy resampler. One task indexes the source, and each chunk of the target is searched once for all images."""

import copy
import math
from typing import Any

import dask
import dask.array
import numpy as np
from dask.array.core import normalize_chunks, slices_from_chunks
from dask.base import tokenize
from dask.highlevelgraph import HighLevelGraph

from .. import _options, geo
from .._arrays import keeping_masks
from .._devices import Device, device_name
from .._index import Neighbors
from ..geo._geometry import Geometry, geometry, shape_of
from ..geo._images import blend
from ._labels import is_labelled, resample_labelled, source_dims

_CHUNK_PIXELS = 1 << 22


def _lazy(value: Any) -> Any:
    value = value.data if is_labelled(value) else value
    if isinstance(value, dask.array.Array):
        return value
    # A random name spares hashing gigabytes.
    return dask.array.from_array(np.asanyarray(keeping_masks(value)), chunks=-1, name=False, asarray=False)


def _whole(array: Any) -> Any:
    """The array as one task's result."""
    return array.rechunk(-1).to_delayed(optimize_graph=False).item()


def _task(function: Any, *arguments: Any) -> Any:
    return dask.delayed(function, pure=True)(*arguments)


def _pair(lon: Any, lat: Any) -> tuple[Any, Any]:
    return lon, lat


def _window(grid: geo.Grid, rows: slice, columns: slice) -> tuple[Any, Any]:
    return grid.lonlat(rows, columns)


def _make_index(lonlat: tuple[Any, Any], device: str) -> geo.Index:
    return geo.Index(*lonlat, device=device)


def _search(index: geo.Index, lonlat: tuple[Any, Any], radius: float, k: int, mask: Any) -> Neighbors:
    return index.query(*lonlat, k, max_distance=radius, mask=mask)


def _search_again(index: geo.Index, lonlat: tuple[Any, Any], radius: float, found: Neighbors, mask: Any) -> Neighbors:
    if not mask.any():
        return found
    spoiled = (mask.reshape(-1)[found.indices] & (found.indices >= 0)).any(axis=-1)
    if not spoiled.any():
        return found
    again = _search(index, (lonlat[0][spoiled], lonlat[1][spoiled]), radius, found.indices.shape[-1], mask)
    distances, indices = found.distances.copy(), found.indices.copy()
    distances[spoiled], indices[spoiled] = again
    return Neighbors(distances, indices)


def _blend(data: Any, found: Neighbors, source_shape: tuple[int, ...], sigma: float, fill_value: Any) -> Any:
    return blend(lambda _: found, data, source_shape, found.indices.shape[:-1], sigma, fill_value)


def _pieces(given: Geometry, name: str, *, split: bool) -> tuple[Any, list[Any]]:
    """The chunks, and a lazy (lon, lat) for each, in row-major order."""
    shape = shape_of(given)
    chunks = normalize_chunks("auto" if split else -1, shape, limit=_CHUNK_PIXELS, dtype=np.uint8)
    if isinstance(given, geo.Grid):
        return chunks, [_task(_window, given, *window) for window in slices_from_chunks(chunks)]
    lon, lat = map(_lazy, given)
    if lon.shape != lat.shape:
        raise ValueError(f"the {name}'s lon and lat must have the same shape, not {lon.shape} and {lat.shape}")
    chunks = lon.chunks if split and lon.npartitions > 1 else chunks
    parts = (part.rechunk(chunks).to_delayed(optimize_graph=False).flat for part in (lon, lat))
    return chunks, [_task(_pair, *pair) for pair in zip(*parts, strict=True)]


class Resampler:
    """As `nearmost.geo.Resampler`, for Dask and xarray arrays. Nothing is computed until a result is.

    Images that are computed together share the search.
    """

    __module__ = "nearmost.dask"

    def __init__(
        self, source: Any, target: Any, radius: float, *, k: int = 1, mask: Any = None, device: str | Device = "auto"
    ) -> None:
        self._source, self._target = geometry(source, "source"), geometry(target, "target")
        self._radius, k = _options.distance(radius, "radius"), _options.positive_integer(k, "k")
        self._mask = None if mask is None else self._lazy_mask(mask)
        _, (places,) = _pieces(self._source, "source", split=False)
        self._index = _task(_make_index, places, device_name(device))
        self._chunks, self._places = _pieces(self._target, "target", split=True)
        left_out = None if mask is None else _whole(self._mask)
        self._found = [_task(_search, self._index, piece, self._radius, k, left_out) for piece in self._places]

    def without(self, mask: Any) -> "Resampler":
        """A resampler that leaves out these source pixels too.

        It shares this one's search: only the targets that had such a pixel as a neighbour are searched again.
        """
        narrowed = copy.copy(self)
        narrowed._mask = self._lazy_mask(mask) if self._mask is None else self._lazy_mask(mask) | self._mask
        left_out = _whole(narrowed._mask)
        narrowed._found = [
            _task(_search_again, self._index, piece, self._radius, found, left_out)
            for piece, found in zip(self._places, self._found, strict=True)
        ]
        return narrowed

    def __call__(self, data: Any, *, fill_value: Any = None) -> Any:
        """Each target's nearest value: a lazy DataArray for a DataArray, and a Dask array for anything else."""
        return self._resample(data, 0.0, fill_value)

    def gauss(self, data: Any, sigma: float, *, fill_value: Any = None) -> Any:
        """The mean of each target's neighbours, weighted by exp(-r² / sigma²)."""
        return self._resample(data, _options.distance(sigma, "sigma", positive=True), fill_value)

    def _lazy_mask(self, mask: Any) -> Any:
        mask = mask.transpose(..., *source_dims(mask, self._source)) if is_labelled(mask) else mask
        lazy, shape = _lazy(mask), shape_of(self._source)
        if lazy.dtype != bool:
            raise TypeError(f"mask must be bool, not {lazy.dtype}")
        if lazy.shape not in (shape, (math.prod(shape),)):
            raise ValueError(f"mask must have the source's shape {shape}, not {lazy.shape}")
        return lazy.reshape(shape)

    def _resample(self, data: Any, sigma: float, fill_value: Any) -> Any:
        if is_labelled(data):
            return resample_labelled(data, self._source, self._target, lambda x: self._resample(x, sigma, fill_value))
        image, shape = _lazy(data), shape_of(self._source)
        split = image.ndim - len(shape)
        if split < 0 or image.shape[split:] != shape:
            raise ValueError(f"data has shape {image.shape}, which does not end in the source's shape {shape}")
        # Resampling nothing checks the arguments now, and gives the type and kind of the result.
        nothing = Neighbors(np.empty((0, 1)), np.empty((0, 1), np.int64))
        sample = _blend(np.empty_like(image._meta, shape=(0,)), nothing, (0,), sigma, fill_value)

        image = image.rechunk(dict.fromkeys(range(split, image.ndim), -1))
        name = "nearmost-resample-" + tokenize(image.name, [found.key for found in self._found], sigma, fill_value)
        blocks = list(zip(np.ndindex(*map(len, self._chunks)), self._found, strict=True))
        layer = {
            (name, *lead, *block): (_blend, (image.name, *lead, *[0] * len(shape)), found.key, shape, sigma, fill_value)
            for lead in np.ndindex(*image.numblocks[:split])
            for block, found in blocks
        }
        graph = HighLevelGraph.from_collections(name, layer, dependencies=[image, *self._found])
        return dask.array.Array(graph, name, image.chunks[:split] + self._chunks, meta=sample)
