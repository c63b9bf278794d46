"""Statistics of a source's pixels in the cells of a grid."""

import math
from typing import Any

import numpy as np

from .. import _call
from .._devices import Device, device_name
from .._entry import entry
from .._warnings import warn
from ._any_type import check_pixels, readable
from ._cells import check_statistic, find_cells, grid_of, statistic_type, tally
from ._geometry import Geometry, Layout, geometry, is_labelled
from ._grid import Grid
from ._methods import holds_flags
from ._places import pixel_mask
from ._stream import every_step
from ._values import bare_values, in_data_order, result_fill


def labelled_fill(data: Any, how: str, fill_value: Any) -> Any:
    """What stands for an empty cell in this statistic of a DataArray. It also warns of sums of flags."""
    if how in ("sum", "mean") and holds_flags(data):
        warn(f"data holds flags, and their {how} is no flag; compare them with the one you want first")
    return None if how == "count" else result_fill(data, np.dtype(statistic_type(how, data.dtype.name)), fill_value)


def aggregate_steps(source: Geometry, data: Any, grid: Grid, how: str, mask: Any, fill_value: Any, device: str) -> Any:
    """For bare arrays that are laid on the source. Progress counts the pixels, and then the cells."""
    pixels = math.prod(source.shape[source.step_axes :])
    work = pixels + math.prod(grid.shape)

    def run(step: Geometry, data: Any, mask: Any) -> Any:
        data = readable(data)
        check_pixels(np.shape(data), step.shape)
        left_out = pixel_mask(mask, Layout.plain(step.shape))
        with _call.part_of_work(0, work):
            cells = find_cells(*step.lonlat(), grid, device)
        with _call.part_of_work(pixels, work):
            return tally(cells, data, step.shape, grid.shape, how, fill_value, device, left_out)

    return every_step(source, data, mask, grid.shape, run, work)


@entry
def aggregate(
    source: Any,
    data: Any,
    grid: Any,
    how: str = "mean",
    *,
    mask: Any = None,
    fill_value: Any = None,
    device: str | Device = "auto",
) -> Any:
    """The "count", "sum", "mean", "min" or "max" of the pixels in each cell, as an image of shape (..., *grid shape).

    A pixel belongs to the cell that holds its projected position. Missing values are left out, and so are the pixels
    where `mask` is True. An empty cell counts 0, and otherwise gets `fill_value`: by default NaN, or the type's largest
    value. Sums are exact, so the bits depend on neither the pixels' order nor the device.
    """
    check_statistic(how)
    pixels, target = geometry(source, "source", data), geometry(grid, "grid")
    arranged, mask = pixels.layout.arrange(data), None if mask is None else pixels.layout.arrange_mask(mask)
    if not is_labelled(data):
        return aggregate_steps(pixels, arranged, grid_of(target), how, mask, fill_value, device_name(device))
    fill = labelled_fill(data, how, fill_value)
    image = aggregate_steps(pixels, bare_values(arranged), grid_of(target), how, mask, fill, device_name(device))
    return in_data_order(
        image.data if np.ma.isMaskedArray(image) else image, data.dims, arranged.dims[: image.ndim - 2]
    )
