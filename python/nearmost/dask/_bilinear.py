"""The tasks of bilinear resampling.

A target's corners lie within a fixed number of rows of its nearest pixel, and in any column. So each row of the
source's chunks becomes a band, with a margin of rows. A margin that passes an end goes on at the other end, and a band
keeps its rows in the image's order: its first and last rows are then the image's own wherever a walk can reach them.
"""

import itertools
from typing import Any

import dask.array
import numpy as np

from .. import _arrays, geo
from .._arrays import host_coordinates, on_host
from ..geo._corners import Corners, find_corners, new_corners
from ..geo._culling import CORNER_MARGIN
from ..geo._images import blend
from ..geo._methods import Method
from ._chunks import Chunk, Question
from ._exchange import Bag, received
from ._graph import Key, Layer, keys_of
from ._images import Answer, Parcel, Window
from ._inputs import lazy, rechunked
from ._places import Places, project_chunk
from ._search import Search, flat_mask

_Band = list[slice]


def _band_round(first: int, count: int, rows: int) -> _Band:
    start, end = first - CORNER_MARGIN, first + count + CORNER_MARGIN
    if end - start >= rows:
        return [slice(0, rows)]
    parts = [slice(0, end - rows), slice(max(start, 0), min(end, rows)), slice(start + rows, rows)]
    return [part for part in parts if part.start < part.stop]


def _project_band(grid: geo.Grid, band: _Band) -> Chunk:
    parts = [project_chunk(grid, (rows.start, 0), (rows.stop - rows.start, grid.shape[1])) for rows in band]
    values, latitudes = zip(*parts, strict=True)
    return Chunk(np.concatenate(values), None if latitudes[0] is None else np.concatenate(latitudes))


def _join_band(lon: Any, lat: Any) -> Chunk:
    return Chunk(host_coordinates(lon, "lon"), host_coordinates(lat, "lat"))


def _find(
    pixels: Chunk, inbox: list[Bag], answers: list[Answer], number: int, window: Window, band: _Band, question: Question
) -> list[Corners]:
    """For each useful answer."""
    top = int(np.searchsorted(np.r_[tuple(band)], window.corner[0]))
    within = window._replace(corner=(top, window.corner[1]))
    found = []
    for request, answer in zip(received(inbox, number), answers, strict=True):
        if answer.is_useful:
            offer = within.offer(None, answer.found)
            nearest = np.where(answer.found.indices[:, 0] < 0, -1, offer.found.indices[:, 0] + offer.first_index)
            corners, *views = new_corners(nearest.shape)
            starts = _arrays.view(nearest, "nearest")
            find_corners(
                pixels.places(), request.queries.places(), starts, question.max_distance, question.device, *views
            )
            found.append(corners)
    return found


def _offer(
    answers: list[Answer],
    corners: list[Corners],
    block: Any,
    mask: Any,
    window: Window,
    fill_value: Any,
    skip_missing: bool,
    may_differ: bool,
) -> Bag:
    data, left_out = on_host(block), flat_mask(mask)

    def values(own: Corners) -> Any:
        shapes = data.shape[-2:], own.indices.shape[:1]
        return blend(lambda _: own, data, *shapes, Method(is_bilinear=True), fill_value, left_out, skip_missing)

    pairs = zip((answer for answer in answers if answer.is_useful), corners, strict=True)
    return Bag({each.sender: [Parcel(window, values(own), each if may_differ else None)] for each, own in pairs})


class Bands:
    """The corners of every station's answers, which all images share."""

    def __init__(
        self, source: Places, mask: Any, below: Layer, search: Search, answers: list[Key], question: Question
    ) -> None:
        windows, given = source.windows(), source.geometry.positions
        self._across = len(source.chunks[1])
        self._bands = [_band_round(each.corner[0], each.shape[0], source.shape[0]) for each in windows[:: self._across]]
        pair = [] if isinstance(given, geo.Grid) else [self.cut(lazy(part, "the source")) for part in given]
        banded_mask = None if mask is None else self.cut(mask)
        self._masks = [None] * len(self._bands) if banded_mask is None else keys_of(banded_mask)
        self.layer = layer = Layer("corners", [below, *pair, banded_mask])
        if isinstance(given, geo.Grid):
            pixels = [layer.add(_project_band, grid=given, band=band) for band in self._bands]
        else:
            pixels = [layer.add(_join_band, *keys) for keys in zip(*map(keys_of, pair), strict=True)]
        self._stations = []
        for (number, _, inbox), own in zip(search.stations, answers, strict=True):
            row, window = number // self._across, windows[number]
            constants = {"number": number, "window": window, "band": self._bands[row], "question": question}
            self._stations.append((own, layer.add(_find, pixels[row], inbox, own, **constants), row, window))

    def cut(self, image: Any) -> Any:
        """With a chunk for each band."""
        parts = [image[..., rows, :] for rows in itertools.chain(*self._bands)]
        heights = tuple(sum(rows.stop - rows.start for rows in band) for band in self._bands)
        return rechunked(dask.array.concatenate(parts, axis=-2), (*image.chunks[:-2], heights, image.shape[-1:]))

    def offers(
        self, layer: Layer, blocks: list[Key], fill_value: Any, skip_missing: bool, may_differ: bool
    ) -> list[Key]:
        """For each station, from one block of channels in each band."""
        rules = {"fill_value": fill_value, "skip_missing": skip_missing, "may_differ": may_differ}
        return [
            layer.add(_offer, answers, corners, blocks[row], self._masks[row], window=window, **rules)
            for answers, corners, row, window in self._stations
        ]
