"""pyresample's two-step interface for lazy arrays."""

from typing import Any

import dask.array
import numpy as np
from pyresample import kd_tree

from nearmost import Device, geo

from .._warnings import warn
from ..geo._geometry import Geometry
from ._conventions import has_position, ranks
from ._searches import Request, Searches


def _window_has_position(grid: geo.Grid, block_info: Any) -> Any:
    return has_position(grid, *(slice(*ends) for ends in block_info[None]["array-location"]))


def _pair_has_position(lon: Any, lat: Any) -> Any:
    return has_position((lon, lat))


def _valid(places: Geometry) -> Any:
    given = places.positions
    if isinstance(given, geo.Grid):
        chunks = dask.array.core.normalize_chunks("auto", given.shape, dtype=np.float64)
        return dask.array.map_blocks(_window_has_position, given, chunks=chunks, dtype=bool, meta=np.empty(0, bool))
    lon, lat = map(dask.array.asanyarray, given)
    return dask.array.map_blocks(_pair_has_position, lon, lat.rechunk(lon.chunks), meta=np.empty(0, bool))


def _renumbered(indices: Any, numbers: Any) -> Any:
    return numbers[indices]


class XArrayResamplerNN(kd_tree.XArrayResamplerNN):
    """Each target's nearest value, for DataArrays. Nothing is computed until a result is."""

    __module__ = "nearmost.pyresample"

    def __init__(
        self,
        source_geo_def: Any,
        target_geo_def: Any,
        radius_of_influence: float | None = None,
        neighbours: int = 1,
        epsilon: float = 0,
        *,
        device: str | Device = "auto",
    ) -> None:
        super().__init__(source_geo_def, target_geo_def, radius_of_influence, neighbours, epsilon)
        self._searches, self._device = Searches(source_geo_def, target_geo_def), device
        self._resampler: Any = None
        self._own_indices: Any = None

    def get_neighbour_info(self, mask: Any = None) -> tuple[Any, Any, Any, None]:
        """(valid_input_index, valid_output_index, index_array, None), as Dask arrays.

        `index_array` is (rows, columns, neighbours). It counts the valid source pixels, and -1 means no neighbour.
        `mask` is True for source pixels to leave out.
        """
        searches = self._searches
        if mask is not None and sorted(np.shape(mask)) != sorted(searches.source.shape):
            raise ValueError(f"'mask' must be the same shape as the source, {searches.source.shape}, not {mask.shape}")
        if self.source_geo_def.size < self.neighbours:
            warn(f"Searching for {self.neighbours} neighbours in {self.source_geo_def.size} data points")
        self._resampler = searches.lazy(Request(self.radius_of_influence, self._device, self.neighbours), mask)
        self.valid_input_index, self.valid_output_index = _valid(searches.source), _valid(searches.target)
        numbers = dask.delayed(ranks, pure=True)(self.valid_input_index, -1, np.int64)
        indices = self._resampler.indices.map_blocks(_renumbered, numbers, meta=np.empty(0, np.int64))
        self.index_array = self._own_indices = indices
        return self.valid_input_index, self.valid_output_index, indices, None

    def get_sample_from_neighbour_info(self, data: Any, fill_value: Any = np.nan) -> Any:
        """A lazy DataArray, with y and x in place of the source's dimensions."""
        if self.index_array is None:
            raise RuntimeError("there are no neighbours yet; call get_neighbour_info first")
        if self.index_array is not self._own_indices:  # the caller has set arrays of its own, which need no search
            return super().get_sample_from_neighbour_info(data, fill_value)
        searches = self._searches
        names = searches.source.dims if hasattr(self.source_geo_def.lons, "dims") else ("y", "x")
        if len(names) == len(searches.source.shape) and not set(names) <= set(data.dims):
            raise ValueError(f"the data's dimensions do not match the source's: {data.dims} against {names}")
        result = searches.apply(self._resampler, data, fill_value)
        result = result.rename({old: new for old, new in zip(searches.target.dims, "yx", strict=True) if old != new})
        if not isinstance(searches.target.positions, geo.Grid):
            return result
        return result.assign_coords(dict(zip("xy", self.target_geo_def.get_proj_vectors(), strict=True)))
