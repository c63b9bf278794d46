"""A source or a target, once it is understood."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._warnings import warn
from .._grid import Grid
from . import marks, orientation
from .axes import Axis, coordinate_of
from .layout import Layout

_HALF_A_PIXEL = 0.501  # labels may be a pixel's edge


class Geometry(NamedTuple):
    """Pixels with positions. Where those change with time, the first `step_axes` axes count the steps."""

    positions: Grid | tuple[Any, Any]  # a pair is bare arrays, in degrees
    layout: Layout
    coordinates: Mapping[Any, Any] = {}  # xarray variables, for a result that lies on it
    step_axes: int = 0
    mapping_name: str = ""  # of the grid mapping among the coordinates

    @property
    def shape(self) -> tuple[int, ...]:
        return self.layout.shape

    @property
    def dims(self) -> tuple[Any, ...]:
        """For a result that lies on it."""
        usual = ("y", "x") if len(self.shape) == 2 else [f"point_{at}" for at in range(len(self.shape))]
        return tuple(
            name if axis.name is None else axis.name for axis, name in zip(self.layout.axes, usual, strict=True)
        )

    def lonlat(self) -> tuple[Any, Any]:
        return self.positions.lonlat() if isinstance(self.positions, Grid) else self.positions

    def bare(self) -> "Geometry":
        """For data that is already arranged."""
        return self._replace(layout=Layout.plain(self.shape))

    def steps(self) -> Iterator[tuple[tuple[Any, ...], "Geometry"]]:
        """For each step, the index of its pixels in arranged data, and its geometry."""
        if not self.step_axes:
            yield (...,), self
            return
        lon, lat = self.lonlat()
        pixels = self.shape[self.step_axes :]
        for step in np.ndindex(self.shape[: self.step_axes]):
            yield (..., *step, *[slice(None)] * len(pixels)), Geometry((lon[step], lat[step]), Layout.plain(pixels))

    def without_steps(self) -> "Geometry":
        """For one search that serves every image."""
        if self.step_axes:
            dim = self.dims[0]
            raise ValueError(
                f"the source has positions for each step of {dim}, and one search cannot serve them all; "
                f"choose a step with .isel({dim}=0), or call resample"
            )
        return self


def of_arrays(lon: Any, lat: Any) -> Geometry:
    return Geometry((lon, lat), Layout.plain(np.shape(lon))._replace(probes=orientation.probes_of(lon, lat)))


def of_grid(grid: Grid, *, is_source: bool) -> Geometry:
    unit = grid.crs.axis_info[0].unit_conversion_factor
    if grid.crs.is_geographic:
        metre, radian, turn = 0.0, 1 / unit, round(2 * math.pi / unit, 9)
    else:
        metre, radian, turn = 1 / unit, satellite_height(grid.crs) / unit, 0
    left, bottom, right, top = grid.extent
    axes = tuple(
        Axis(len(labels), None, labels, _HALF_A_PIXEL * abs(span) / len(labels), period, role, metre, radian)
        for labels, span, period, role in [(grid.y, top - bottom, 0, "y"), (grid.x, right - left, turn, "x")]
    )
    probes = orientation.probes_of_grid(grid) if is_source else None
    return Geometry(grid, Layout(axes, probes), {"y": grid.y, "x": grid.x})


def satellite_height(crs: Any) -> float:
    """In metres, of a geostationary view, whose axes CF gives as angles. 0 for any other CRS."""
    operation = (crs.source_crs if crs.is_bound else crs).coordinate_operation
    heights = (each for each in (operation.params if operation else ()) if each.name.lower() == "satellite height")
    return next((float(each.value * each.unit_conversion_factor) for each in heights), 0.0)


def repeats(parts: Sequence[Any], axis: int) -> bool:
    """Whether NumPy arrays hold the same positions at every step of an axis."""
    if not all(isinstance(part, np.ndarray) for part in parts) or parts[0].shape[axis] < 2 or not parts[0].size:
        return False
    steps = [np.moveaxis(part, axis, 0) for part in parts]
    are_same = (np.array_equal(each[0], each[at], equal_nan=True) for at in range(1, len(steps[0])) for each in steps)
    return all(are_same) and bool(((abs(steps[1][0]) <= 90) & np.isfinite(steps[0][0])).any())


def _warn_of_overlap(lon: Any, lat: Any) -> None:
    """Tiles and scans lie side by side. Images that cover one another are more likely steps, under another name."""
    images = [part[(slice(2), *[0] * (part.ndim - 3))].data for part in (lon, lat)]
    if not all(isinstance(part, np.ndarray) for part in images) or min(images[0].shape) < 2:
        return
    if orientation.overlap(*images):
        dim = lon.dims[0]
        warn(
            f"the source's images along {dim} cover one another, and are merged into one; "
            f"if {dim} counts steps that should be kept apart, rename it to time"
        )


def of_labelled(lon: Any, lat: Any, *, has_steps: bool) -> Geometry:
    """From two DataArrays that lie alike. With `has_steps`, axes that count steps are told from the pixels' own."""
    steps, is_moved = [], False
    if has_steps:
        times = [dim for dim in lon.dims if lon.sizes[dim] > 1 and marks.is_time(dim, coordinate_of(lon, dim))]
        lon, lat = without_repeats(lon, lat)
        # With fewer axes, time counts the scans of a swath or the points of a track.
        steps = [dim for dim in times if dim in lon.dims][: max(lon.ndim - 2, 0)]
        is_moved = lon.dims[: len(steps)] != tuple(steps)
        lon, lat = lon.transpose(*steps, ...), lat.transpose(*steps, ...)
        if lon.ndim > 2 and not steps:
            _warn_of_overlap(lon, lat)
    layout = Layout.of(lon)._replace(probes=orientation.probes_of(lon.data, lat.data), needs_labels=is_moved)
    coordinates = {dim: lon.coords[dim].variable for dim in lon.dims if dim in lon.coords}
    return Geometry((lon.data, lat.data), layout, coordinates, len(steps))


def without_repeats(lon: Any, lat: Any) -> tuple[Any, Any]:
    """Less the dimensions along which the positions stay the same. They are the data's, and not the pixels'."""
    for dim in lon.dims:
        if lon.ndim > 1 and repeats([lon.data, lat.data], lon.dims.index(dim)):
            lon, lat = lon.isel({dim: 0}, drop=True), lat.isel({dim: 0}, drop=True)
    return lon, lat
