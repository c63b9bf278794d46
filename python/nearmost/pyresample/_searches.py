"""What the lazy resamplers share: their searches, and pyresample's rules for masks and fills."""

import contextlib
import logging
import os
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from pyresample.geometry import SwathDefinition

import nearmost.dask

from ..dask._kept import KeptResampler
from ..geo._fill import as_stored
from ..geo._geometry import Geometry, geometry, is_labelled
from ..geo._values import are_flags
from ._cache import kept_plan
from ._conventions import arc_radius, in_memory

_FALLBACK_RADIUS = 10_000.0
_SIGMAS_IN_RADIUS = 2  # at the least, by default
_LOG = logging.getLogger("nearmost.pyresample")


class Request(NamedTuple):
    radius: float | None  # a chord; None for the default
    device: Any
    k: int = 1
    sigma: float | None = None
    cache_dir: str | os.PathLike[str] | None = None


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
            return arc_radius(max(self._resolution, _SIGMAS_IN_RADIUS * (request.sigma or 0)))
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
        if np.ndim(mask) == 0 and mask:
            if request.cache_dir:
                _LOG.warning("cache_dir is not used, since the data's gaps decide the search; give mask_area=False")
            return self.lazy(request, _empty_pixels(data, self.source))
        mask = mask if np.ndim(mask) else None
        return self._from_folder(request, request.cache_dir, mask) if request.cache_dir else self.lazy(request, mask)

    def apply(
        self, resampler: nearmost.dask.Resampler | KeptResampler, data: Any, fill_value: Any, sigma: float | None = None
    ) -> Any:
        """The result has no x and y: pyresample's own must match other resamplers' to the last bit."""
        image, is_integer = self._placed(data), data.dtype.kind in "iu"
        if data.dtype.kind in "biu" and (fill_value is None or np.isnan(fill_value)):
            fill_value = np.iinfo(data.dtype).max if is_integer else None
        if not is_integer:  # Satpy's floats have NaN, and may keep the _FillValue of the counts that they came from
            image.attrs.pop("_FillValue", None)
        fill_value = as_stored(fill_value, data.dtype)
        # To Satpy, integers are categories.
        if sigma and data.dtype.kind in "fc" and not are_flags(data.attrs):
            result = resampler.gauss(image, sigma, fill_value=fill_value).astype(data.dtype, copy=False)
        else:
            result = resampler(image, fill_value=fill_value)
        is_restated = is_integer and "_FillValue" in data.attrs
        result.attrs = data.attrs | ({"_FillValue": result.attrs["_FillValue"]} if is_restated else {})
        return result.drop_vars(["x", "y"], errors="ignore")
