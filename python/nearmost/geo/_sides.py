"""The source, the target and the mask of a kept search, for as long as its first `bilinear` may still come.

They are the caller's own arrays, and are never copied. Once the resampler serves another method, it no longer keeps
them alive.
"""

import weakref
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from .. import _arrays
from .._devices import Device, device_name
from .._homes import NUMPY, home_of
from ._corners import Corners, find_corners, new_corners
from ._culling import whole_places
from ._fitted import AnyPlaces
from ._geometry import Geometry, Layout, geometry, is_labelled, marks
from ._grid import Grid
from ._plan_file import Quadrilaterals
from ._tiles import for_each_tile

CURE = "make the Resampler with bilinear=True"
_SAMPLED = 32  # along each axis
_MOST_KEPT = 1 << 18  # bytes of an array that stays, such as the axis of a mesh


def _sample(part: Any) -> bytes:
    """A few of its values. What has no memory that a caller could reuse gives none."""
    if not isinstance(part, np.ndarray) and (home_of(part) is NUMPY or "bfloat16" in str(part.dtype)):
        return b""
    few = part[(..., *(slice(None, None, size // _SAMPLED + 1) for size in part.shape))]
    return (few if type(few) is np.ndarray else _arrays.host_coordinates(few, "places")).tobytes()


def _alive(reference: Callable[[], Any]) -> Any:
    if (found := reference()) is None:
        raise ReferenceError
    return found


def _loosely(part: Any) -> Callable[[], Any]:
    """Gives the array back while the caller holds its memory, through any view."""
    if isinstance(part, np.ma.MaskedArray):
        data, mask = _loosely(part.data), _loosely(part.mask)
        return lambda: np.ma.MaskedArray(data(), mask())
    owner = part
    while isinstance(owner, np.ndarray) and isinstance(owner.base, np.ndarray):
        owner = owner.base
    if not (isinstance(part, np.ndarray) or home_of(part) is not NUMPY) or getattr(owner, "nbytes", 0) <= _MOST_KEPT:
        return lambda: part
    reference = weakref.ref(owner)
    if part is owner:
        return lambda: _alive(reference)
    view = part.__array_interface__
    return lambda: np.asarray(SimpleNamespace(__array_interface__=view, owner=_alive(reference)))


class _Side:
    """A Dataset's positions may have been read just for the search. While it lives, they can be read again."""

    def __init__(self, given: Any, found: Geometry, name: str) -> None:
        self._grid = found.positions if isinstance(found.positions, Grid) else None
        self.arrays = () if isinstance(found.positions, Grid) else found.positions
        self._parts, self._name, self._shape = list(map(_loosely, self.arrays)), name, found.shape
        self._holder = weakref.ref(given) if is_labelled(given) or marks.is_dataset(given) else lambda: None
        self._samples = list(map(_sample, self.arrays))

    def recall(self) -> Geometry:
        if self._grid is not None:
            return Geometry(self._grid, Layout.plain(self._shape))
        try:
            lon, lat = (part() for part in self._parts)
        except ReferenceError:
            lon, lat = geometry(_alive(self._holder), self._name).lonlat()
        if np.shape(lon) != self._shape or [_sample(lon), _sample(lat)] != self._samples:
            raise ValueError(f"the {self._name} has changed since the search; {CURE}")
        return Geometry((lon, lat), Layout.plain(self._shape))


class Sides:
    """`given` is the source and the target as the caller gave them, and `found` is their geometries."""

    def __init__(
        self, given: Sequence[Any], found: Sequence[Geometry], radius: float, mask: Any, device: str | Device
    ) -> None:
        self._radius, self._device = radius, device_name(device)
        self._sides = list(map(_Side, given, found, ("source", "target")))
        self._held_mask, self._mask, self._mask_sample = mask, _loosely(mask), _sample(mask)

    def loosen(self) -> None:
        self._held_mask = self._sides[0].arrays = self._sides[1].arrays = ()

    def quadrilaterals(self, indices: Any) -> Quadrilaterals:
        """From each target's neighbours."""
        try:
            (source, target), mask = (side.recall() for side in self._sides), self._mask()
        except ReferenceError:
            raise ValueError(f"the source, the target or the mask has been freed since the search; {CURE}") from None
        if _sample(mask) != self._mask_sample:
            raise ValueError(f"the mask has changed since the search; {CURE}")
        left_out = None if mask is None else np.array(_arrays.host_coordinates(mask, "mask")).reshape(-1)
        return Quadrilaterals(*self._corners(source, target, indices), left_out)

    def _corners(self, source: Geometry, target: Geometry, indices: Any) -> Corners:
        pixels, (found, *views) = whole_places(source), new_corners(target.shape)
        nearest = _arrays.fold(indices, _arrays.view(indices, "indices"), len(target.shape), "indices").stretch(1, 0, 1)

        def find_in_tile(first: int, count: int, tile: AnyPlaces) -> None:
            starts, fractions, corners = (each.stretch(0, first, count) for each in (nearest, *views))
            find_corners(pixels, tile, starts, self._radius, self._device, fractions, corners)

        for_each_tile(target, pixels, self._radius, find_in_tile)
        return found
