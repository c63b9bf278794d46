"""Lazy aggregates. Each chunk of the source sends exact partial sums to the bands of the grid that it touches."""

import itertools
import math
from functools import partial
from typing import Any

import numpy as np
from dask.array.core import normalize_chunks

from .. import geo
from .._arrays import on_host
from .._devices import Device, device_name
from ..geo._aggregate import labelled_fill
from ..geo._any_type import check_pixels
from ..geo._cells import check_statistic, find_cells, grid_of
from ..geo._geometry import Geometry, geometry, is_labelled
from ..geo._labels import as_count, label_image
from ..geo._totals import Part, Totals
from ..geo._values import bare_values, masks_for
from ._chunks import Array
from ._exchange import Bag, deliver, received
from ._graph import Layer, chunk_bytes, keys_of
from ._images import Window
from ._inputs import empty_like, lazy
from ._places import Places, every_step, pixel_chunks, pixel_mask
from ._search import flat_mask

_BAND_CELLS = 1 << 22
_CELL_BYTES = 32  # in a part, for each channel


def _cells(pair: list[Any], mask: Any, window: Window, source: geo.Grid | None, grid: geo.Grid, device: str) -> Array:
    rows = [slice(first, first + size) for first, size in zip(window.corner, window.shape, strict=True)]
    lon, lat = source.lonlat(*rows) if source else map(on_host, pair)
    cells: Array = find_cells(lon, lat, grid, device)
    if mask is not None:
        cells[flat_mask(mask)] = -1
    return cells


def _offer(cells: Array, block: Any, channels: int, edges: list[int], totals: Totals) -> Bag:
    whole = totals.part(cells, on_host(block).reshape(channels, len(cells)))
    parts = (whole.between(*ends) for ends in itertools.pairwise(edges))
    return Bag({receiver: [part] for receiver, part in enumerate(parts) if part.cells.size})


def _condense(totals: Totals, receiver: int, parts: list[Part]) -> list[Part]:
    return totals.condensed(parts)


def _finish(
    inbox: list[Bag], receiver: int, nothing: Any, shape: tuple[int, int], totals: Totals, fill_value: Any
) -> Any:
    """`nothing` is the block's channels of no pixels."""
    empty = totals.part(np.empty(0, np.int32), nothing.reshape(math.prod(nothing.shape[:-1]), 0))
    image = totals.image([empty, *received(inbox, receiver)], math.prod(shape), nothing.dtype.name, fill_value)
    return (image if np.ma.isMaskedArray(nothing) else np.ma.getdata(image)).reshape(*nothing.shape[:-1], *shape)


def _one_step(source: Geometry, data: Any, mask: Any, grid: geo.Grid, totals: Totals, fill_value: Any) -> Any:
    image = lazy(data, "data")
    split = check_pixels(image.shape, source.shape)
    # Finishing nothing checks the arguments now, and gives the type and kind of the result.
    sample = _finish([], 0, empty_like(image, (0,)), (0, 0), totals, fill_value)
    pixels = Places(source.bare(), "source", pixel_chunks(image, source))
    masks = None if mask is None else pixels.in_chunks(pixel_mask(mask, source.bare()))
    own_grid = source.positions if isinstance(source.positions, geo.Grid) else None
    located = Layer("cells", [*pixels.inputs, masks], grid.crs.to_wkt(), grid.extent, grid.shape, totals.device)
    constants = {"source": own_grid, "grid": grid, "device": totals.device}
    left_out = [None] * len(pixels.pieces) if masks is None else keys_of(masks)
    cells = [
        located.add(_cells, [] if own_grid else piece.keys, own, window=window, **constants)
        for piece, own, window in zip(pixels.pieces, left_out, pixels.windows(), strict=True)
    ]

    heights, (width,) = chunks = normalize_chunks(("auto", -1), grid.shape, limit=_BAND_CELLS, dtype=np.uint8)
    edges = [rows * width for rows in (0, *itertools.accumulate(heights))]
    image = pixels.in_chunks(image)
    layer = Layer("aggregate", [located, image], tuple(totals), fill_value, chunk_bytes())
    keys, tasks = keys_of(image), []
    for first, channels in zip(range(0, len(keys), len(cells)), itertools.product(*image.chunks[:split]), strict=True):
        count = math.prod(channels)
        bags = [
            layer.add(_offer, own, block, channels=count, edges=edges, totals=totals)
            for own, block in zip(cells, keys[first:], strict=False)
        ]
        room = chunk_bytes() // max(1, count * _CELL_BYTES * max(piece.size for piece in pixels.pieces))
        for receiver, inbox in enumerate(deliver(layer, bags, range(len(heights)), room, partial(_condense, totals))):
            own = {"nothing": empty_like(image, (*channels, 0)), "shape": (heights[receiver], width)}
            tasks.append(layer.task(_finish, inbox, receiver=receiver, totals=totals, fill_value=fill_value, **own))
    return layer.array(tasks, image.chunks[:split] + chunks, sample)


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
    """As `nearmost.geo.aggregate`, with the same bits: a lazy DataArray for a DataArray, or else a Dask array."""
    check_statistic(how)
    pixels, target = geometry(source, "source", data), geometry(grid, "grid")
    left_out = None if mask is None else pixel_mask(mask, pixels)
    one_step = partial(_one_step, grid=grid_of(target), totals=Totals(how, device_name(device)))

    def run(values: Any, fill_value: Any) -> Any:
        return every_step(pixels, values, left_out, target.shape, partial(one_step, fill_value=fill_value))

    if not is_labelled(data):
        return run(pixels.layout.arrange(data), fill_value)
    arranged = pixels.layout.arrange(data.copy(deep=False, data=lazy(data, "data")), stays_lazy=True)
    fill = labelled_fill(data, how, fill_value)
    image = run(bare_values(arranged), fill)
    result = label_image(data, arranged, pixels, target, lambda: (masks_for(image).getdata(image), fill))
    return as_count(result) if how == "count" else result
