"""The source, the target and the mask of a kept search, for as long as its first `bilinear` may still come.

They are the caller's own arrays, and are never copied. Once the resampler serves another method, it no longer keeps
them alive.
"""

import weakref
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _arrays
from .._devices import Device, device_name
from .._homes import NUMPY, home_of
from ._corners import Corners, find_corners, new_corners
from ._culling import whole_places
from ._fitted import AnyPlaces
from ._geometry import Geometry
from ._grid import Grid
from ._plan_file import Quadrilaterals
from ._tiles import for_each_tile

CURE = "make the Resampler with bilinear=True"
_SAMPLED = 32  # along each axis
_MOST_KEPT = 1 << 18  # bytes of an array that stays, such as the axis of a mesh


def _on_host(part: Any) -> NDArray[Any]:
    found = _arrays.coordinates(part, "places")
    return found.owner if isinstance(found.owner, np.ndarray) else np.asarray(home_of(part).to_numpy(part))


def _sample(part: Any) -> bytes:
    """A few of its values. What has no memory that a caller could reuse gives none."""
    if not (isinstance(part, np.ndarray) or home_of(part) is not NUMPY) or "bfloat16" in str(part.dtype):
        return b""
    return _on_host(part[(..., *(slice(None, None, size // _SAMPLED + 1) for size in part.shape))]).tobytes()


def _alive(reference: Callable[[], Any]) -> Any:
    if (found := reference()) is None:
        raise ValueError(f"the source, the target or the mask has been freed since the search; {CURE}")
    return found


def _loosely(part: Any) -> Callable[[], Any]:
    """Gives the array back while the caller holds its memory, through any view."""
    if isinstance(part, np.ma.MaskedArray):
        data, mask = _loosely(part.data), _loosely(part.mask)
        return lambda: np.ma.MaskedArray(data(), mask())
    owner = part
    while isinstance(owner, np.ndarray) and isinstance(owner.base, np.ndarray):
        owner = owner.base
    if not (isinstance(part, np.ndarray) or home_of(part) is not NUMPY) or owner.nbytes <= _MOST_KEPT:
        return lambda: part
    reference = weakref.ref(owner)
    if part is owner:
        return lambda: _alive(reference)
    view = part.__array_interface__
    return lambda: np.asarray(SimpleNamespace(__array_interface__=view, owner=_alive(reference)))


class Sides:
    def __init__(self, source: Geometry, target: Geometry, radius: float, mask: Any, device: str | Device) -> None:
        self._radius, self._device = radius, device_name(device)
        pairs = [(None, None) if isinstance(side.positions, Grid) else side.positions for side in (source, target)]
        self._held = [*pairs[0], *pairs[1], mask]
        self._parts, self._samples = list(map(_loosely, self._held)), list(map(_sample, self._held))
        self._sides = [
            Geometry(side.positions if isinstance(side.positions, Grid) else (None, None), side.bare().layout)
            for side in (source, target)
        ]

    def loosen(self) -> None:
        self._held = []

    def quadrilaterals(self, indices: Any) -> Quadrilaterals:
        """From each target's neighbours."""
        *places, mask = parts = [part() for part in self._parts]
        if list(map(_sample, parts)) != self._samples:
            raise ValueError(f"the source, the target or the mask has changed since the search; {CURE}")
        source, target = (
            side if isinstance(side.positions, Grid) else side._replace(positions=(lon, lat))
            for side, lon, lat in zip(self._sides, places[::2], places[1::2], strict=True)
        )
        left_out = None if mask is None else np.array(_on_host(mask)).reshape(-1)
        return Quadrilaterals(*self._corners(source, target, indices), left_out)

    def _corners(self, source: Geometry, target: Geometry, indices: Any) -> Corners:
        pixels, (found, *views) = whole_places(source), new_corners(target.shape)
        nearest = _arrays.fold(indices, _arrays.view(indices, "indices"), len(target.shape), "indices").stretch(1, 0, 1)

        def find_in_tile(first: int, count: int, tile: AnyPlaces) -> None:
            starts, fractions, corners = (each.stretch(0, first, count) for each in (nearest, *views))
            find_corners(pixels, tile, starts, self._radius, self._device, fractions, corners)

        for_each_tile(target, pixels, self._radius, find_in_tile)
        return found
