"""Exact Euclidean nearest neighbours on CUDA, OpenCL and SIMD CPUs."""

from . import _threadpool, geo
from ._binding import DeviceError
from ._binding import library as _library
from ._call import limits, progress
from ._devices import Device, devices
from ._index import Index, Neighbors, knn

__version__: str = _library.nmst_version().decode()
__all__ = ["Device", "DeviceError", "Index", "Neighbors", "devices", "geo", "knn", "limits", "progress"]

_threadpool.register()
