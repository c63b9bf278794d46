"""Lazy nearest-neighbour resamplers for pyresample's registry and for Satpy."""

from typing import Any

import numpy as np
import xarray
from pyresample.future.resamplers.resampler import Resampler, update_resampled_coords
from pyresample.resampler import BaseResampler
from pyresample.utils.errors import PerformanceWarning

import nearmost

from .. import _options
from .._warnings import warn
from ..geo._geometry import is_labelled
from ..geo._methods import NEAREST, USUAL_NEIGHBORS, USUAL_POWER, Method
from ..geo._variables import choose_way
from ._searches import Request, Searches

_Searches = Searches  # as the pickles of release 0.1 name it
_OTHER_SPELLINGS = {"sigmas": "sigma", "k": "neighbours", "neighbors": "neighbours", "radius": "radius_of_influence"}


class SatpyResampler(BaseResampler):
    """For `scene.resample(area, resampler=SatpyResampler)`: Satpy's "nearest", with one search for all channels.

    It takes Satpy's `radius_of_influence`, `mask_area`, `fill_value` and `cache_dir`, and `device`. With `sigma`, in
    metres, floats get the Gaussian mean of their nearest `neighbours`. `method` and `power` are as for
    `nearmost.xarray.resample`.
    """

    __module__ = "nearmost.pyresample"

    def __init__(self, source_geo_def: Any, target_geo_def: Any) -> None:
        super().__init__(source_geo_def, target_geo_def)
        self._searches = Searches(source_geo_def, target_geo_def)

    def resample(self, data: Any, cache_dir: Any = None, mask_area: Any = None, **kwargs: Any) -> Any:
        if self._geometries_are_the_same():
            return data
        return self.compute(data, cache_dir=cache_dir, **{"mask": mask_area, **kwargs})

    def compute(
        self,
        data: Any,
        *,
        mask: Any = False,
        fill_value: Any = np.nan,
        radius_of_influence: float | None = None,
        sigma: float | None = None,
        neighbours: int = USUAL_NEIGHBORS,
        cache_dir: Any = None,
        device: str | nearmost.Device = "auto",
        method: str | None = None,
        power: float = USUAL_POWER,
        **kwargs: Any,
    ) -> Any:
        # Satpy's resamplers pass over each other's keywords, so only these near misses can be told.
        for name in sorted(kwargs.keys() & _OTHER_SPELLINGS.keys()):
            warn(f"{name} has no effect; the keyword is {_OTHER_SPELLINGS[name]}")
        method = "nearest" if method == "nn" else method  # as Satpy's gradient search spells it
        is_weighted = sigma is not None or method == "inverse_distance"
        k = _options.positive_integer(neighbours, "neighbours") if is_weighted else None
        way = choose_way(method, k if k != 1 else None, sigma, power)
        if isinstance(way, Method):
            request = Request(radius_of_influence, device, k or 1, way.sigma or None, cache_dir, way.is_bilinear)
            resampler = self._searches.choose(request, data, mask)
            result = self._searches.apply(resampler, data, fill_value, NEAREST if k == 1 else way)
        else:
            result = self._searches.aggregate(data, way, mask if np.ndim(mask) else None, fill_value, device)
        return update_resampled_coords(data, result, self.target_geo_def)


class NearestResampler(Resampler):
    """For pyresample's `create_resampler(source, target, "nearmost")`: its "nearest", with one shared search."""

    __module__ = "nearmost.pyresample"
    version = "1"

    def __init__(
        self, source_geo_def: Any, target_geo_def: Any, cache: Any = None, *, device: str | nearmost.Device = "auto"
    ) -> None:
        super().__init__(source_geo_def, target_geo_def, cache)
        self._searches = Searches(source_geo_def, target_geo_def)
        self._device = device

    def precompute(self, mask: Any = None, radius_of_influence: float | None = None, epsilon: float = 0) -> None:
        """Set up the lazy search."""
        if mask is not None and np.shape(mask) != self._searches.source.shape:
            raise ValueError(
                f"mask must be the same shape as the source, {self._searches.source.shape}, not {np.shape(mask)}"
            )
        self._searches.lazy(Request(radius_of_influence, self._device))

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
        resampler = self._searches.choose(Request(radius_of_influence, self._device), image, mask_area)
        result = update_resampled_coords(image, self._searches.apply(resampler, image, fill_value), self.target_geo_def)
        result = result if image.chunks else result.compute()
        return result if is_labelled(data) else result.data
