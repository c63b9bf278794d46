"""Where pyresample's conventions differ from nearmost.geo's."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearmost.geo import EARTH_RADIUS

from ..geo._geometry import geometry, is_labelled

_DIAMETER = 2 * EARTH_RADIUS
_JUST_UNDER = 1 - 2**-50


def arc_radius(radius_of_influence: float) -> float:
    """The inclusive great-circle radius for a strict bound on the chord."""
    if isinstance(radius_of_influence, str) or not hasattr(radius_of_influence, "__float__"):
        raise TypeError(f"radius_of_influence must be a number, not {radius_of_influence!r}")
    chord = float(radius_of_influence)
    if not chord > 0:
        raise ValueError(f"radius_of_influence must be more than 0, not {chord:g}")
    return math.inf if chord > _DIAMETER else _DIAMETER * math.asin(chord / _DIAMETER) * _JUST_UNDER


def chords(arcs: NDArray[np.float64]) -> NDArray[np.float64]:
    result = np.full(arcs.shape, np.inf)
    np.sin(arcs / _DIAMETER, out=result, where=np.isfinite(arcs))
    result *= _DIAMETER
    return result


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
