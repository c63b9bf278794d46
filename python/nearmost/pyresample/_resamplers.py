"""Lazy nearest-neighbour resamplers for pyresample's registry and for Satpy."""

import contextlib
from functools import cached_property
from typing import Any

import numpy as np
import xarray
from pyresample.future.resamplers.resampler import Resampler, update_resampled_coords
from pyresample.geometry import SwathDefinition
from pyresample.resampler import BaseResampler
from pyresample.utils.errors import PerformanceWarning

import nearmost.dask

from .._hand_over import warn
from ..geo._fill import as_stored
from ..geo._geometry import Geometry, geometry, is_labelled
from ._conventions import arc_radius

_FALLBACK_RADIUS = 10_000.0


def _empty_pixels(data: Any, source: Geometry) -> Any:
    """The pixels that are NaN, or an integer image's fill, in every channel."""
    is_integer = data.dtype.kind in "iu"
    empty = data == data.attrs.get("_FillValue", np.iinfo(data.dtype).max) if is_integer else data.isnull()
    dims = source.layout.dims_in(data)
    return empty.all([dim for dim in data.dims if dim not in dims])


class _Searches:
    """One lazy search for each radius and device, shared by every image."""

    def __init__(self, source: Any, target: Any) -> None:
        self._geometries = source, target
        self._made: dict[tuple[Any, Any], nearmost.dask.Resampler] = {}

    @cached_property
    def source(self) -> Geometry:
        return geometry(self._geometries[0], "source")

    def _default_radius(self) -> float:
        """The coarser of the two resolutions."""
        resolutions = []
        for geo_def in self._geometries:
            with contextlib.suppress(RuntimeError, AttributeError):
                resolutions.append(float(geo_def.geocentric_resolution()))
        return max((size for size in resolutions if size > 0), default=_FALLBACK_RADIUS)

    def get(self, radius: float | None, device: Any) -> nearmost.dask.Resampler:
        if (radius, device) not in self._made:
            arc = arc_radius(self._default_radius() if radius is None else radius)
            self._made[radius, device] = nearmost.dask.Resampler(self.source, self._geometries[1], arc, device=device)
        return self._made[radius, device]

    def apply(self, data: Any, mask: Any, fill_value: Any, radius: float | None, device: Any) -> Any:
        """`mask` is an array, True for the image's own empty pixels, False for none, or None for True on a swath."""
        source, target = self._geometries
        resampler = self.get(radius, device)
        # The geometry places the pixels, as an area attribute does, whatever else x and y may hold.
        image = data.assign_attrs(area=source)
        mask = isinstance(source, SwathDefinition) if mask is None else mask
        if mask is not False:
            mask = _empty_pixels(data, self.source) if mask is True else mask
            resampler = resampler.without(mask.assign_attrs(area=source) if is_labelled(mask) else mask)
        is_integer = data.dtype.kind in "iu"
        if data.dtype.kind in "biu" and (fill_value is None or np.isnan(fill_value)):
            fill_value = np.iinfo(data.dtype).max if is_integer else None
        if not is_integer:  # Satpy's floats have NaN, and may keep the _FillValue of the counts that they came from
            image.attrs.pop("_FillValue", None)
        result = resampler(image, fill_value=as_stored(fill_value, data.dtype))
        is_restated = is_integer and "_FillValue" in data.attrs
        result.attrs = data.attrs | ({"_FillValue": result.attrs["_FillValue"]} if is_restated else {})
        # pyresample adds its own x and y, which must match other resamplers' to the last bit.
        return update_resampled_coords(data, result.drop_vars(["x", "y"], errors="ignore"), target)


class SatpyResampler(BaseResampler):
    """For `scene.resample(area, resampler=SatpyResampler)`: Satpy's "nearest", with one search for all channels.

    It takes Satpy's `radius_of_influence`, `mask_area` and `fill_value`, and `device`.
    """

    __module__ = "nearmost.pyresample"

    def __init__(self, source_geo_def: Any, target_geo_def: Any) -> None:
        super().__init__(source_geo_def, target_geo_def)
        self._searches = _Searches(source_geo_def, target_geo_def)

    def resample(self, data: Any, cache_dir: Any = None, mask_area: Any = None, **kwargs: Any) -> Any:
        return super().resample(data, mask_area=False, **{"mask": mask_area, **kwargs})

    def compute(
        self,
        data: Any,
        *,
        mask: Any = False,
        fill_value: Any = np.nan,
        radius_of_influence: float | None = None,
        device: str | nearmost.Device = "auto",
        **kwargs: Any,
    ) -> Any:
        return self._searches.apply(data, mask, fill_value, radius_of_influence, device)


class NearestResampler(Resampler):
    """For pyresample's `create_resampler(source, target, "nearmost")`: its "nearest", with one shared search."""

    __module__ = "nearmost.pyresample"
    version = "1"

    def __init__(
        self, source_geo_def: Any, target_geo_def: Any, cache: Any = None, *, device: str | nearmost.Device = "auto"
    ) -> None:
        super().__init__(source_geo_def, target_geo_def, cache)
        self._searches = _Searches(source_geo_def, target_geo_def)
        self._device = device

    def precompute(self, mask: Any = None, radius_of_influence: float | None = None, epsilon: float = 0) -> None:
        """Set up the lazy search."""
        if mask is not None and np.shape(mask) != self._searches.source.shape:
            raise ValueError(
                f"mask must be the same shape as the source, {self._searches.source.shape}, not {np.shape(mask)}"
            )
        self._searches.get(radius_of_influence, self._device)

    def resample(
        self,
        data: Any,
        mask_area: Any = None,
        fill_value: Any = np.nan,
        radius_of_influence: float | None = None,
        epsilon: float = 0,
    ) -> Any:
        """The resampled image, as the same kind of array: NumPy, Dask or xarray."""
        source = self._searches.source
        if is_labelled(data):
            sizes = {dim: data.sizes.get(dim) for dim in source.dims}
            if None in sizes.values():
                raise ValueError(f"the data's dimensions do not match the source's: {data.dims} against {source.dims}")
            if tuple(sizes.values()) != source.shape:
                raise ValueError(f"the data's shape is not equal to the source's: {sizes} against {source.shape}")
        image = data if is_labelled(data) else xarray.DataArray(data)
        if not image.chunks:
            message = "NumPy data will be converted to Dask and back; give a Dask array, or use resample_nearest"
            warn(message, PerformanceWarning)
        result = self._searches.apply(image, mask_area, fill_value, radius_of_influence, self._device)
        result = result if image.chunks else result.compute()
        return result if is_labelled(data) else result.data
