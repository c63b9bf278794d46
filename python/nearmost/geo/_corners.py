"""The corners of targets, for bilinear resampling with a search that is kept."""

import json
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _arrays, _binding, _call, _results
from .._arrays import View
from .._devices import Device, device_name
from .._homes import NUMPY, home_of
from ._culling import whole_places
from ._fitted import AnyPlaces
from ._geometry import Geometry, Layout
from ._grid import Grid
from ._places import places
from ._tiles import for_each_tile

_SAMPLED = 32  # along each axis
_SIDES = ("source", "target")


class Corners(NamedTuple):
    fractions: Any  # (*target shape, 2)
    indices: Any  # (*target shape, 1)


def new_corners(shape: tuple[int, ...]) -> tuple[Corners, View, View]:
    """Host arrays for `find_corners` to fill, and their views as matrices."""
    fractions, indices = _results.new(NUMPY, (*shape, 2), "float64"), _results.new(NUMPY, (*shape, 1), "int32")
    return Corners(fractions[0], indices[0]), _results.as_rows(fractions[1]), _results.as_rows(indices[1])


def find_corners(
    source: AnyPlaces, targets: AnyPlaces, nearest: View, radius: float, device: str, fractions: View, indices: View
) -> None:
    options = _binding.sized(_binding.CornerOptions, device.encode(), radius)
    _call.run(
        lambda call: _binding.library.nmst_geo_corners(
            source.struct(), targets.struct(), nearest.matrix(), options, call, indices.matrix(), fractions.matrix()
        )
    )


def _on_host(part: Any) -> NDArray[Any]:
    found = _arrays.coordinates(part, "places")
    return found.owner if isinstance(found.owner, np.ndarray) else np.asarray(home_of(part).to_numpy(part))


def _sample(part: Any) -> bytes:
    """A few of its values. What has no memory that a caller could reuse gives none."""
    if not (isinstance(part, np.ndarray) or home_of(part) is not NUMPY) or "bfloat16" in str(part.dtype):
        return b""
    return _on_host(part[(..., *(slice(None, None, size // _SAMPLED + 1) for size in part.shape))]).tobytes()


def _stored(part: Any) -> NDArray[Any]:
    """As floats, with one entry for an axis that only repeats."""
    array = _on_host(part)
    array = array[(..., *(slice(None if stride else 1) for stride in array.strides))]
    return array.astype(_arrays.distance_type(None, array.dtype.name), copy=False)


class Sides:
    """The source and the target of a kept search. They are the caller's own arrays, so a change in them is noticed."""

    def __init__(self, source: Geometry, target: Geometry, radius: float, mask: Any, device: str | Device) -> None:
        self._sides, self._radius, self._device = (source, target), radius, device_name(device)
        self._mask = mask
        self._samples = self._sample()

    def _sample(self) -> list[bytes]:
        pairs = [side.positions for side in self._sides if not isinstance(side.positions, Grid)]
        return [_sample(part) for pair in (*pairs, [self._mask]) for part in pair]

    @property
    def are_unchanged(self) -> bool:
        return self._sample() == self._samples

    def host_mask(self) -> NDArray[Any] | None:
        return None if self._mask is None else np.array(_on_host(self._mask)).reshape(-1)

    def corners(self, indices: Any) -> Corners:
        """From each target's neighbours."""
        source, target = self._sides
        pixels, (found, *views) = whole_places(source), new_corners(target.shape)
        nearest = _arrays.fold(indices, _arrays.view(indices, "indices"), len(target.shape), "indices").stretch(1, 0, 1)

        def find_in_tile(first: int, count: int, tile: AnyPlaces) -> None:
            starts, fractions, corners = (each.stretch(0, first, count) for each in (nearest, *views))
            find_corners(pixels, tile, starts, self._radius, self._device, fractions, corners)

        for_each_tile(target, pixels, self._radius, find_in_tile)
        return found

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """As docs/resampling.md describes them."""
        arrays = {"radius": np.array(self._radius)}
        if (mask := self.host_mask()) is not None:
            arrays["mask"] = mask
        for name, side in zip(_SIDES, self._sides, strict=True):
            given = side.positions
            if isinstance(given, Grid):
                text = json.dumps([given.crs.to_wkt(), given.extent])
                arrays[f"{name}_grid"] = np.frombuffer(text.encode(), np.uint8)
            else:
                arrays[f"{name}_lon"], arrays[f"{name}_lat"] = map(_stored, given)
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]], *shapes: tuple[int, ...]) -> "Sides":
        def side(name: str, shape: tuple[int, ...]) -> Geometry:
            if f"{name}_grid" in arrays:
                crs, extent = json.loads(arrays[f"{name}_grid"].tobytes())
                return Geometry(Grid(crs, extent, shape), Layout.plain(shape))
            lon, lat = (np.broadcast_to(arrays[f"{name}_{axis}"], shape) for axis in ("lon", "lat"))
            return Geometry((lon, lat), Layout.plain(places(lon, lat).shape))

        try:
            source, target = map(side, _SIDES, shapes)
            mask = arrays["mask"].reshape(math.prod(shapes[0])) if "mask" in arrays else None
            return cls(source, target, float(arrays["radius"]), mask, "auto")
        except (KeyError, TypeError, ValueError) as error:
            raise ValueError(f"the resampler's positions are damaged: {error}") from None
