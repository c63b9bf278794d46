"""Exact nearest neighbours, distance matrices, k-means and swath resampling on CUDA, OpenCL and SIMD CPUs."""

from . import _binding, _shortcuts, _threadpool, geo
from ._binding import DeviceError
from ._call import explain, limits, progress
from ._devices import Device, devices
from ._farthest import farthest_points
from ._index import Index, Neighbors, knn
from ._kmeans import Clustering, kmeans
from ._matrices import cdist, pdist, rbf
from ._pairs import Pairs, pairs
from ._radius import Neighborhoods

__version__: str = _binding.VERSION
__all__ = [
    "Clustering",
    "Device",
    "DeviceError",
    "Index",
    "Neighborhoods",
    "Neighbors",
    "Pairs",
    "cdist",
    "devices",
    "explain",
    "farthest_points",
    "geo",
    "kmeans",
    "knn",
    "limits",
    "pairs",
    "pdist",
    "progress",
    "rbf",
]

_shortcuts.load(Neighbors, Neighborhoods)
_threadpool.register()
