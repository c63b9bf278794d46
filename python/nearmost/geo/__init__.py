"""Nearest places on the globe, and swath resampling. Angles are degrees, and distances great-circle metres."""

from ._aggregate import aggregate
from ._grid import Grid
from ._index import Index
from ._mosaic import mosaic
from ._places import EARTH_RADIUS, unit_vectors
from ._resample import resample
from ._resampler import Resampler

__all__ = ["EARTH_RADIUS", "Grid", "Index", "Resampler", "aggregate", "mosaic", "resample", "unit_vectors"]
