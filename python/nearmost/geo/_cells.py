"""The cells of a grid that hold places, and statistics of the pixels in each."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _arrays, _binding, _call, _options, _results
from .._arrays import View
from .._handle import optional_matrix
from .._homes import NUMPY
from ._fitted import projecting
from ._geometry import Geometry, even_edges
from ._grid import Grid
from ._images import Transfer
from ._places import places

STATISTICS = ("count", "sum", "mean", "min", "max")
_MOST_CELLS = 0x7FFF0000


def statistic_type(how: str, data_type: str) -> str:
    types = {"count": "int64", "sum": "float64", "mean": _arrays.distance_type(None, data_type)}
    return types.get(how, data_type)


def check_statistic(how: Any, name: str = "how") -> None:
    _options.one_of(how, name, STATISTICS)


def even_grid(target: Geometry) -> Grid | None:
    """The grid of a mesh of evenly spaced longitudes and latitudes."""
    lon, lat = target.lonlat()
    if not (isinstance(lon, np.ndarray) and isinstance(lat, np.ndarray) and lon.ndim == lat.ndim == 2 and lon.size):
        return None
    across, down = (even_edges(axis.astype(float), axis.dtype) for axis in (lon[0], lat[:, 0]))
    if not (across and down and (lon == lon[:1]).all() and (lat == lat[:, :1]).all()):
        return None
    return Grid("EPSG:4326", (across[0], down[1], across[1], down[0]), lon.shape)


def grid_of(target: Geometry) -> Grid:
    grid = target.positions if isinstance(target.positions, Grid) else even_grid(target)
    if grid is None:
        raise TypeError("only a grid has cells: give a Grid, an area, or a dataset whose two axes are evenly spaced")
    if math.prod(grid.shape) > _MOST_CELLS:
        raise ValueError(f"the grid may have at most {_MOST_CELLS:,} cells, not {grid.shape[0]} by {grid.shape[1]}")
    return grid


def _to_cells(grid: Grid) -> Callable[[NDArray[np.float64], NDArray[np.float64]], None]:
    (left, bottom, right, top), (rows, columns), projection = grid.extent, grid.shape, grid._projection
    width, height, turn = (right - left) / columns, (top - bottom) / rows, projection.turn

    def project(lon: NDArray[np.float64], lat: NDArray[np.float64]) -> None:
        is_pole = abs(lat) == 90
        x, y = projection.from_lonlat(lon, lat)
        with np.errstate(invalid="ignore"):
            lon[:], lat[:] = (x - left) / width, (top - y) / height
            if turn:
                # Rounding can leave a place just short of the first column, which is a whole turn from it.
                around = abs(turn / width)
                np.minimum(lon % around, np.nextafter(around, 0), out=lon)
                lat[is_pole & (lat == rows)] = rows - 1  # no grid lies beyond it

    return project


def find_cells(lon: Any, lat: Any, grid: Grid, device: str) -> Any:
    """The flat cell of each place, or -1: a flat int32 array, which is on a GPU if the places are."""
    given = places(lon, lat)
    home = NUMPY if given.lon.location == _binding.HOST else given.home
    cells, view = _results.new(home, (math.prod(given.shape),), "int32")
    with projecting(_to_cells(grid)) as (callback, raised):
        options = _binding.sized(_binding.CellOptions, device.encode(), *grid.shape, callback)
        _call.run(lambda call: _binding.library.nmst_geo_cells(given.struct(), options, call, view.matrix()), raised)
    return cells


def tally(
    cells: Any,
    data: Any,
    source_shape: tuple[int, ...],
    shape: tuple[int, ...],
    how: str,
    fill_value: Any,
    device: str,
    mask: View | None = None,
) -> Any:
    """From shape (..., *source_shape) to (..., *shape)."""
    fill_value = None if how == "count" else fill_value
    transfer = Transfer(data, source_shape, shape, lambda own: statistic_type(how, own), fill_value)
    options = _binding.sized(
        _binding.AggregateOptions, device.encode(), _binding.STATISTICS[how], optional_matrix(mask), transfer.fill
    )
    numbers = _arrays.view(cells, "cells")
    images = transfer.source_struct(), transfer.target_struct(0, math.prod(shape))
    _call.run(lambda call: _binding.library.nmst_geo_aggregate(numbers.matrix(), images[0], options, call, images[1]))
    return np.ma.getdata(transfer.result()) if how == "count" and transfer.is_masked else transfer.result()
