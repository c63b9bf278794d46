"""Longitudes and latitudes, as the library reads them."""

import math
from typing import Any, NamedTuple

import numpy as np

from .. import _arrays, _binding, _labels
from .._arrays import View
from .._entry import entry
from .._homes import Home
from ._fitted import vectors_of
from ._geometry import Layout, is_labelled, paired

EARTH_RADIUS = 6_370_997.0


class Places(NamedTuple):
    lon: View  # both as matrices
    lat: View
    shape: tuple[int, ...]

    @property
    def home(self) -> Home:
        return self.lon.home

    def struct(self) -> _binding.Places:
        return _binding.Places(self.lon.matrix(), self.lat.matrix())


def places(lon: Any, lat: Any) -> Places:
    lon, lat = paired(lon, lat)
    lat = _labels.in_row_order(lat, _labels.row_labels(lon), "lat")
    lon_view, lat_view = _arrays.coordinates(lon, "lon"), _arrays.coordinates(lat, "lat")
    shape = lon_view.shape
    if lat_view.shape != shape:
        raise ValueError(f"lon and lat must have the same shape, not {shape} and {lat_view.shape}")
    split = max(len(shape) - 1, 0)
    return Places(_arrays.fold(lon, lon_view, split, "lon"), _arrays.fold(lat, lat_view, split, "lat"), shape)


def layout_of(lon: Any, lat: Any) -> Layout:
    """Of the places as `places` numbers them."""
    lon, lat = paired(lon, lat)
    return Layout.of(lon) if is_labelled(lon) else Layout.plain(np.shape(lon))


def pixel_mask(mask: Any, layout: Layout) -> View | None:
    if mask is None:
        return None
    mask, shape = layout.arrange_mask(mask), layout.shape
    found = _arrays.view(mask, "mask")
    if found.shape not in (shape, (math.prod(shape),)):
        raise ValueError(f"mask must have the source's shape {shape}, not {found.shape}")
    return _arrays.fold(mask, found, len(found.shape), "mask")


@entry
def unit_vectors(lon: Any, lat: Any) -> Any:
    """x, y and z on the unit sphere, as float64 of shape (..., 3), with the same bits on every device.

    A place with no position gives NaN: a longitude beyond ±360, a latitude beyond ±90, NaN or a masked entry.
    """
    return vectors_of(places(lon, lat))
