"""The corners of targets, for bilinear resampling with a search that is kept."""

from typing import Any, NamedTuple

from .. import _binding, _call, _results
from .._arrays import View
from .._homes import NUMPY
from ._fitted import AnyPlaces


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
