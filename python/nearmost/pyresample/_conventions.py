"""Where pyresample's conventions differ from nearmost.geo's."""

import math
from typing import Any

import dask
import numpy as np
from numpy.typing import NDArray

from nearmost.geo import EARTH_RADIUS, Grid

from ..geo._geometry import Geometry, geometry, is_labelled

_DIAMETER = 2 * EARTH_RADIUS
_JUST_UNDER = 1 - 2**-50
_BAND_ROWS = 512  # of a grid, whose unit vectors are held at once


def arc_radius(radius_of_influence: float) -> float:
    """The inclusive great-circle radius for a strict bound on the chord."""
    if isinstance(radius_of_influence, str) or not hasattr(radius_of_influence, "__float__"):
        raise TypeError(f"radius_of_influence must be a number, not {radius_of_influence!r}")
    chord = float(radius_of_influence)
    if not chord > 0:
        raise ValueError(f"radius_of_influence must be more than 0, not {chord:g}")
    return math.inf if chord > _DIAMETER else _DIAMETER * math.asin(chord / _DIAMETER) * _JUST_UNDER


def chords(arcs: NDArray[np.float64]) -> NDArray[np.float64]:
    result = arcs / _DIAMETER
    np.sin(result, out=result, where=np.isfinite(result))
    result *= _DIAMETER
    return result


def distance_type(source_geo_def: Any) -> type[np.floating[Any]]:
    return np.float32 if getattr(source_geo_def, "dtype", None) == np.float32 else np.float64


def in_memory(places: Geometry) -> Geometry:
    """With lazy longitudes and latitudes computed. A Grid stays one, since the library has a quick way with it."""
    if isinstance(places.positions, Grid):
        return places
    lon, lat = map(np.asanyarray, dask.compute(*places.positions))
    return places._replace(positions=(lon, lat))


def has_position(
    positions: Grid | tuple[Any, Any], rows: slice = slice(None), columns: slice = slice(None)
) -> NDArray[np.bool_]:
    """pyresample's valid pixels. Of a Grid, a window may be asked for."""
    if isinstance(positions, Grid):
        first, last, _ = rows.indices(positions.shape[0])
        bands = (slice(top, min(top + _BAND_ROWS, last)) for top in range(first, last, _BAND_ROWS))
        return np.concatenate([np.isfinite(positions.unit_vectors(band, columns)[..., 0]) for band in bands])
    lon, lat = positions
    return np.ma.filled((lon >= -360) & (lon <= 360) & (lat >= -90) & (lat <= 90), False)


def ranks(valid: NDArray[np.bool_], none: int, dtype: Any) -> NDArray[Any]:
    """pyresample's number for each of the library's indices: it counts the valid pixels, and has `none` for -1."""
    numbers = np.full(valid.size + 1, none, dtype)
    numbers[:-1][valid.reshape(-1)] = np.arange(np.count_nonzero(valid), dtype=dtype)
    return numbers


def _is_flattened(data_shape: tuple[int, ...], shape: tuple[int, ...]) -> bool:
    """Whether the pixels are an image in the data and a list in the source, or the other way round."""
    if len(shape) == 1:
        return shape[0] not in data_shape
    return data_shape[: len(shape)] != shape and data_shape[:1] == (math.prod(shape),)


def on_pixels_of(source_geo_def: Any, data: Any) -> Any:
    """A DataArray is laid on the source by its labels, with channels last. Flattened pixels are taken in order."""
    shape = tuple(source_geo_def.shape)
    if not is_labelled(data) or _is_flattened(data.shape, shape):
        return data
    while data.ndim > len(shape) and data.shape[0] == 1 < shape[0]:  # a lone time step is not a channel
        data = data[0]
    # Where labels do not tell, the last dimensions are taken for the pixels', and pyresample's are the first.
    arranged = geometry(source_geo_def, "source").layout.arrange(data.transpose(*data.dims[len(shape) :], ...))
    return arranged.transpose(*arranged.dims[arranged.ndim - len(shape) :], ...).values


def pixel_rows(data: Any, pixels: int) -> Any:
    """As (pixels,) or (pixels, channels). The result is a masked array only if something is masked."""
    data = data if np.ma.is_masked(data) else np.asarray(data)
    if data.ndim == 3 and data.shape[0] * data.shape[1] == pixels:
        return data.reshape(pixels, data.shape[2])
    if data.ndim == 2 and len(data) == pixels:
        return data
    if data.size != pixels:
        raise ValueError(f"data of shape {data.shape} does not match a geometry of {pixels} pixels")
    return data.reshape(pixels)


def finish(values: Any, found: Any, hidden: Any, fill_value: Any) -> Any:
    """Apply the rules on fill and masks. `found` marks the targets with neighbours, `hidden` those with masked ones."""
    if fill_value is None:
        return np.ma.MaskedArray(values, ~found if hidden is None else ~found | hidden)
    np.copyto(values, np.array(fill_value, values.dtype), where=~found)
    # With masked data, pyresample fills the mask too, so any fill but 0 also masks.
    return values if hidden is None else np.ma.MaskedArray(values, np.where(found, hidden, np.not_equal(fill_value, 0)))
