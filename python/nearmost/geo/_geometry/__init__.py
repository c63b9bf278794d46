"""What a source or a target means. `geo`, `dask`, the drop-ins and the command all ask here.

`given` reads an argument, `cf` finds the geolocation among a dataset's variables, `mapping` reads a grid mapping, and
`layout` lays labelled data on the pixels. `marks` knows what names and attributes say.
"""

from . import marks
from .cf import Unlocated, locate
from .given import geometry, paired
from .layout import Layout, alike
from .mapping import stale_labels
from .marks import is_labelled
from .model import Geometry

__all__ = [
    "Geometry",
    "Layout",
    "Unlocated",
    "alike",
    "geometry",
    "is_labelled",
    "locate",
    "marks",
    "paired",
    "stale_labels",
]
