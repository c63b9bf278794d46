"""What the lazy resamplers share: their searches, and pyresample's rules for masks and fills."""

import contextlib
import logging
import os
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from pyresample.geometry import SwathDefinition

import nearmost.dask

from ..dask._kept import KeptResampler
from ..geo._fill import as_stored
from ..geo._geometry import Geometry, geometry, is_labelled
from ..geo._methods import NEAREST, Method, are_flags
from ..geo._spacing import SIGMAS_IN_RADIUS
from ._cache import kept_plan
from ._conventions import arc_radius, in_memory

_FALLBACK_RADIUS = 10_000.0
_LOG = logging.getLogger("nearmost.pyresample")


class Request(NamedTuple):
    radius: float | None  # a chord; None for the default
    device: Any
    k: int = 1
    sigma: float | None = None
    cache_dir: str | os.PathLike[str] | None = None
    is_bilinear: bool = False


def _empty_pixels(data: Any, source: Geometry) -> Any:
    """The pixels that are NaN, or an integer image's fill, in every channel."""
    is_integer = data.dtype.kind in "iu"
    empty = data == data.attrs.get("_FillValue", np.iinfo(data.dtype).max) if is_integer else data.isnull()
    dims = source.layout.dims_in(data)
    channels = [dim for dim in data.dims if dim not in dims]
    return empty.all(channels) if channels else empty


class Searches:
    """One search for each request, shared by every image."""

    def __init__(self, source: Any, target: Any) -> None:
        self._geometries = source, target
        self._lazy: dict[tuple[Any, ...], nearmost.dask.Resampler] = {}
        self._kept: dict[tuple[Any, ...], KeptResampler] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {"_geometries": self._geometries}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Searches.__init__(self, *state["_geometries"])

    @cached_property
    def source(self) -> Geometry:
        return geometry(self._geometries[0], "source")

    @cached_property
    def target(self) -> Geometry:
        return geometry(self._geometries[1], "target")

    @cached_property
    def _resolution(self) -> float:
        """The coarser of the two."""
        resolutions = []
        for geo_def in self._geometries:
            with contextlib.suppress(RuntimeError, AttributeError):
                resolutions.append(float(geo_def.geocentric_resolution()))
        return max((size for size in resolutions if size > 0), default=_FALLBACK_RADIUS)

    def _arc(self, request: Request) -> float:
        if request.radius is None:
            return arc_radius(max(self._resolution, SIGMAS_IN_RADIUS * (request.sigma or 0)))
        return arc_radius(request.radius)

    def _placed(self, image: Any) -> Any:
        """The geometry places the pixels, as an area attribute does, whatever else x and y may hold."""
        return image.assign_attrs(area=self._geometries[0]) if is_labelled(image) else image

    def lazy(self, request: Request, mask: Any = None) -> nearmost.dask.Resampler:
        key = arc, k, device = self._arc(request), request.k, request.device
        if key not in self._lazy:
            self._lazy[key] = nearmost.dask.Resampler(self.source, self.target, arc, k=k, device=device)
        return self._lazy[key] if mask is None else self._lazy[key].without(self._placed(mask))

    def _from_folder(self, request: Request, folder: str | os.PathLike[str], mask: Any) -> KeptResampler:
        key = arc, k, _ = self._arc(request), request.k, folder
        if mask is None and key in self._kept:
            return self._kept[key]
        left_out = None if mask is None else np.asarray(self.source.layout.arrange_mask(self._placed(mask)))
        places = in_memory(self.source), in_memory(self.target)
        plan = kept_plan(folder, *places, arc, k, left_out, request.device)
        resampler = KeptResampler(self.source, self.target, plan)
        if mask is None:
            self._kept[key] = resampler
        return resampler

    def choose(self, request: Request, data: Any, mask: Any) -> nearmost.dask.Resampler | KeptResampler:
        """`mask` is an array, True for the image's own empty pixels, False for none, or None for True on a swath."""
        mask = isinstance(self._geometries[0], SwathDefinition) if mask is None else mask
        if request.cache_dir and request.is_bilinear:
            _LOG.warning("cache_dir is not used by bilinear")
            request = request._replace(cache_dir=None)
        if np.ndim(mask) == 0 and mask:
            if request.cache_dir:
                _LOG.warning("cache_dir is not used, since the data's gaps decide the search; give mask_area=False")
            return self.lazy(request, _empty_pixels(data, self.source))
        mask = mask if np.ndim(mask) else None
        return self._from_folder(request, request.cache_dir, mask) if request.cache_dir else self.lazy(request, mask)

    def _in_satpys_way(self, data: Any, fill_value: Any, run: Callable[[Any, Any], Any]) -> Any:
        """The result has no x and y: pyresample's own must match other resamplers' to the last bit."""
        image, is_integer = self._placed(data), data.dtype.kind in "iu"
        if data.dtype.kind in "biu" and (fill_value is None or np.isnan(fill_value)):
            fill_value = np.iinfo(data.dtype).max if is_integer else None
        if not is_integer:  # Satpy's floats have NaN, and may keep the _FillValue of the counts that they came from
            image.attrs.pop("_FillValue", None)
        result = run(image, as_stored(fill_value, data.dtype))
        is_restated = is_integer and "_FillValue" in data.attrs and "_FillValue" in result.attrs
        result.attrs = data.attrs | ({"_FillValue": result.attrs["_FillValue"]} if is_restated else {})
        return result.drop_vars(["x", "y"], errors="ignore")

    def apply(
        self, resampler: nearmost.dask.Resampler | KeptResampler, data: Any, fill_value: Any, method: Method = NEAREST
    ) -> Any:
        """To Satpy, integers are categories, and so take the nearest value."""
        if not (method.is_mean and data.dtype.kind in "fc" and not are_flags(data.attrs)):
            return self._in_satpys_way(data, fill_value, lambda image, fill: resampler(image, fill_value=fill))
        result = self._in_satpys_way(data, fill_value, lambda image, fill: resampler._apply(image, method, fill))
        return result.astype(data.dtype, copy=False)

    def aggregate(self, data: Any, how: str, mask: Any, fill_value: Any, device: Any) -> Any:
        def run(image: Any, fill: Any) -> Any:
            is_real = how in ("sum", "mean") and data.dtype.kind in "biu"
            options = {"mask": self._placed(mask), "fill_value": None if is_real else fill, "device": device}
            return nearmost.dask.aggregate(self.source, image, self.target, how, **options)

        result = self._in_satpys_way(data, fill_value, run)
        if how == "count":
            described = ("_FillValue", "calibration", "standard_name")
            result.attrs = {key: value for key, value in result.attrs.items() if key not in described} | {"units": "1"}
        return result
