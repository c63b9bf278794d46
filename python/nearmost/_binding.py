"""nearmost.h in ctypes. The tests compare these layouts with the compiler's."""

import ctypes
import sys
from ctypes import POINTER, Structure, c_char_p, c_double, c_int, c_int32, c_int64, c_size_t, c_uint64, c_void_p
from pathlib import Path
from typing import Any, TypeVar

HOST = -1
DEFAULT = -1

TYPES = {
    name: code
    for code, name in enumerate(
        [
            *("float32", "float64", "float16", "bfloat16", "bool"),
            *("int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"),
        ],
        start=1,
    )
}
METRICS = {"euclidean": 0, "cosine": 1, "inner_product": 2}
METHODS = {"auto": 0, "tree": 1, "brute": 2}
INVALID = {"raise": 0, "skip": 1}
BLEND_METHODS = {"by_sigma": 0, "inverse_distance": 1, "bilinear": 2}
STATISTICS = {"mean": 0, "sum": 1, "count": 2, "min": 3, "max": 4}
SEEDINGS = {"k-means++": 0, "random": 1}


class DeviceError(RuntimeError):
    """A device is absent, cannot reach the arrays, or failed."""

    __module__ = "nearmost"


class Array(Structure):
    _fields_ = (
        ("data", c_void_p),
        ("type", c_int),
        ("location", c_int32),
        ("rows", c_int64),
        ("columns", c_int64),
        ("row_stride", c_int64),
        ("column_stride", c_int64),
    )


class DeviceInfo(Structure):
    _fields_ = (("size", c_size_t), ("name", c_char_p), ("description", c_char_p), ("is_gpu", c_int32))


class Progress(Structure):
    _fields_ = (("done", c_int64), ("total", c_int64), ("data", c_void_p))


ProgressFunction = ctypes.CFUNCTYPE(c_int, POINTER(Progress))


class Block(Structure):
    _fields_ = (
        ("memory", c_void_p),
        ("bytes", c_int64),
        ("location", c_int32),
        ("cuda_stream", c_void_p),
        ("data", c_void_p),
    )


AllocateFunction = ctypes.CFUNCTYPE(c_int, POINTER(Block))
ReleaseFunction = ctypes.CFUNCTYPE(None, c_void_p, c_void_p)


class CallOptions(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("threads", c_int64),
        ("memory", c_int64),
        ("progress", ProgressFunction),
        ("progress_data", c_void_p),
        ("cuda_stream", c_void_p),
        ("explanation", c_void_p),
        ("explanation_size", c_size_t),
        ("allocate", AllocateFunction),
        ("release", ReleaseFunction),
        ("allocator_data", c_void_p),
        ("no_wait", c_int64),
    )


class IndexOptions(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("device", c_char_p),
        ("method", c_int),
        ("invalid", c_int),
        ("copy", c_int64),
        ("period", POINTER(Array)),
        ("clouds", c_int64),
        ("offsets", POINTER(Array)),
        ("metric", c_int64),
    )


class QueryOptions(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("max_distance", c_double),
        ("mask", POINTER(Array)),
        ("squared", c_int64),
        ("offsets", POINTER(Array)),
    )


class RadiusOptions(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("radius", c_double),
        ("radii", POINTER(Array)),
        ("mask", POINTER(Array)),
        ("squared", c_int64),
        ("offsets", POINTER(Array)),
    )


class PairsOptions(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("device", c_char_p),
        ("radius", c_double),
        ("squared", c_int64),
        ("cell", POINTER(Array)),
        ("periodic", POINTER(Array)),
        ("half", c_int64),
        ("clouds", c_int64),
        ("offsets", POINTER(Array)),
    )


class FarthestOptions(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("device", c_char_p),
        ("invalid", c_int),
        ("start", c_int64),
        ("clouds", c_int64),
        ("offsets", POINTER(Array)),
    )


class MatrixOptions(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("device", c_char_p),
        ("squared", c_int64),
        ("invalid", c_int),
        ("clouds", c_int64),
        ("metric", c_int64),
    )


class KmeansOptions(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("device", c_char_p),
        ("weights", POINTER(Array)),
        ("init", POINTER(Array)),
        ("seeding", c_int),
        ("n_init", c_int64),
        ("max_iter", c_int64),
        ("tol", c_double),
        ("seed", c_uint64),
        ("refine", c_int64),
        ("metric", c_int64),
        ("clouds", c_int64),
    )


class KmeansResult(Structure):
    _fields_ = (("size", c_size_t), ("inertia", c_double), ("n_iter", c_int64), ("n_distinct", c_int64))


class Places(Structure):
    _fields_ = (("lon", Array), ("lat", Array))


class Window(Structure):
    _fields_ = (("first_row", c_int64), ("first_column", c_int64), ("rows", c_int64), ("columns", c_int64))


class Projection(Structure):
    _fields_ = (("count", c_int64), ("x", c_void_p), ("y", c_void_p), ("data", c_void_p))


ProjectFunction = ctypes.CFUNCTYPE(c_int, POINTER(Projection))


class GridOptions(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("rows", c_int64),
        ("columns", c_int64),
        ("project", ProjectFunction),
        ("project_data", c_void_p),
        ("window", POINTER(Window)),
        ("near", POINTER(Places)),
        ("radius", c_double),
        ("crop", c_int64),
    )


class Image(Structure):
    _fields_ = (("values", Array), ("masked", POINTER(Array)))


class BlendOptions(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("sigma", c_double),
        ("fill_value", c_char_p),
        ("method", c_int64),
        ("power", c_double),
    )


class ResampleOptions(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("radius", c_double),
        ("k", c_int64),
        ("mask", POINTER(Array)),
        ("skip_missing", c_int64),
    )


class CornerOptions(Structure):
    _fields_ = (("size", c_size_t), ("device", c_char_p), ("radius", c_double))


class InterpolateOptions(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("columns", c_int64),
        ("mask", POINTER(Array)),
        ("skip_missing", c_int64),
        ("fill_value", c_char_p),
    )


class CellOptions(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("device", c_char_p),
        ("rows", c_int64),
        ("columns", c_int64),
        ("project", ProjectFunction),
        ("project_data", c_void_p),
    )


class AggregateOptions(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("device", c_char_p),
        ("statistic", c_int64),
        ("mask", POINTER(Array)),
        ("fill_value", c_char_p),
    )


_Struct = TypeVar("_Struct", bound=Structure)


def sized(kind: type[_Struct], *fields: Any, **named: Any) -> _Struct:
    """A struct that begins with its own size."""
    return kind(ctypes.sizeof(kind), *fields, **named)


_ARRAY = POINTER(Array)
_PLACES = POINTER(Places)
_IMAGE = POINTER(Image)
_CALL = POINTER(CallOptions)
# Each of these returns a status.
_SIGNATURES: dict[str, list[type]] = {
    "nmst_device_count": [POINTER(c_int32)],
    "nmst_device_get": [c_int32, POINTER(DeviceInfo)],
    "nmst_device_check": [c_char_p],
    "nmst_threads_get": [POINTER(c_int64)],
    "nmst_threads_set": [c_int64],
    "nmst_index_create": [_ARRAY, POINTER(IndexOptions), _CALL, POINTER(c_void_p)],
    "nmst_index_query": [c_void_p, _ARRAY, POINTER(QueryOptions), _CALL, _ARRAY, _ARRAY],
    "nmst_knn": [_ARRAY, _ARRAY, POINTER(IndexOptions), POINTER(QueryOptions), _CALL, _ARRAY, _ARRAY],
    "nmst_index_points": [c_void_p, _CALL, _ARRAY],
    "nmst_index_add": [c_void_p, _ARRAY, _CALL, POINTER(c_void_p)],
    "nmst_index_remove": [c_void_p, _ARRAY, _CALL, POINTER(c_void_p)],
    "nmst_index_removed": [c_void_p, _ARRAY],
    "nmst_index_count": [c_void_p, _ARRAY, POINTER(RadiusOptions), _CALL, _ARRAY],
    "nmst_offsets": [_ARRAY, _CALL, _ARRAY, POINTER(c_int64)],
    "nmst_index_within": [c_void_p, _ARRAY, POINTER(RadiusOptions), _CALL, _ARRAY, _ARRAY, _ARRAY],
    "nmst_pairs_create": [_ARRAY, POINTER(PairsOptions), _CALL, POINTER(c_void_p), POINTER(c_int64)],
    "nmst_pairs_write": [c_void_p, _CALL, _ARRAY, _ARRAY, _ARRAY, _ARRAY],
    "nmst_farthest_points": [_ARRAY, POINTER(FarthestOptions), _CALL, _ARRAY],
    "nmst_cdist": [_ARRAY, _ARRAY, POINTER(MatrixOptions), _CALL, _ARRAY],
    "nmst_pdist": [_ARRAY, POINTER(MatrixOptions), _CALL, _ARRAY],
    "nmst_rbf": [_ARRAY, _ARRAY, c_double, POINTER(MatrixOptions), _CALL, _ARRAY],
    "nmst_kmeans": [_ARRAY, POINTER(KmeansOptions), _CALL, _ARRAY, _ARRAY, POINTER(KmeansResult)],
    "nmst_geo_unit_vectors": [_PLACES, _CALL, _ARRAY],
    "nmst_geo_index_create": [_PLACES, POINTER(IndexOptions), _CALL, POINTER(c_void_p)],
    "nmst_geo_index_query": [c_void_p, _PLACES, POINTER(QueryOptions), _CALL, _ARRAY, _ARRAY],
    "nmst_geo_index_count": [c_void_p, _PLACES, POINTER(RadiusOptions), _CALL, _ARRAY],
    "nmst_geo_index_within": [c_void_p, _PLACES, POINTER(RadiusOptions), _CALL, _ARRAY, _ARRAY, _ARRAY],
    "nmst_geo_index_places": [c_void_p, _CALL, _PLACES],
    "nmst_geo_grid_create": [POINTER(GridOptions), _CALL, POINTER(c_void_p), POINTER(Window)],
    "nmst_geo_grid_places": [c_void_p, _PLACES],
    "nmst_geo_overlap": [_PLACES, _PLACES, c_double, _CALL, POINTER(Window)],
    "nmst_geo_blend": [_ARRAY, _ARRAY, _IMAGE, POINTER(BlendOptions), _CALL, _IMAGE],
    "nmst_geo_resample": [c_void_p, _IMAGE, _PLACES, POINTER(ResampleOptions), POINTER(BlendOptions), _CALL, _IMAGE],
    "nmst_geo_corners": [_PLACES, _PLACES, _ARRAY, POINTER(CornerOptions), _CALL, _ARRAY, _ARRAY],
    "nmst_geo_interpolate": [_ARRAY, _ARRAY, _IMAGE, POINTER(InterpolateOptions), _CALL, _IMAGE],
    "nmst_geo_cells": [_PLACES, POINTER(CellOptions), _CALL, _ARRAY],
    "nmst_geo_aggregate": [_ARRAY, _IMAGE, POINTER(AggregateOptions), _CALL, _IMAGE],
}
_ERRORS: dict[int, type[Exception]] = {1: ValueError, 2: TypeError, 3: MemoryError}


def _load() -> ctypes.CDLL:
    # An editable install keeps the sources and the built library in two folders.
    folders = list(sys.modules["nearmost"].__path__)
    paths = [path for folder in folders for path in Path(folder).glob("libnearmost.*")]
    if not paths:
        raise ImportError(f"the nearmost library is not in {', '.join(folders)}; install the package with pip")
    loaded = ctypes.CDLL(str(paths[0]))
    for name, arguments in _SIGNATURES.items():
        getattr(loaded, name).argtypes = arguments
    loaded.nmst_version.restype = c_char_p
    loaded.nmst_message.restype = c_char_p
    for destroy in loaded.nmst_index_destroy, loaded.nmst_pairs_destroy, loaded.nmst_geo_grid_destroy:
        destroy.argtypes, destroy.restype = [c_void_p], None
    return loaded


library = _load()
VERSION: str = library.nmst_version().decode()


def check(status: int) -> None:
    if status:
        raise _ERRORS.get(status, DeviceError)(library.nmst_message().decode(errors="replace"))
