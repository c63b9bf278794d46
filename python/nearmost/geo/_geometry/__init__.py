"""What a source or a target means. `geo`, `dask`, the drop-ins and the command all ask here.

`given` reads an argument, `cf` finds the geolocation among a dataset's variables, `mapping` reads a grid mapping, and
all give a `model.Geometry`. Its `layout` lays labelled data on the pixels, by matching `axes` and checking
`orientation`. `marks` knows what names and attributes say.
"""

from . import marks
from .axes import alike
from .cf import Unlocated, locate
from .given import geometry, paired
from .layout import Layout
from .mapping import even_edges, in_units_of, is_mapping, read_mapping, stale_labels
from .marks import is_labelled
from .model import Geometry

__all__ = [
    "Geometry",
    "Layout",
    "Unlocated",
    "alike",
    "even_edges",
    "geometry",
    "in_units_of",
    "is_labelled",
    "is_mapping",
    "locate",
    "marks",
    "paired",
    "read_mapping",
    "stale_labels",
]
