"""CUDA arrays of libraries that nearmost does not know: their `__cuda_array_interface__`, and copies to the host."""

import ctypes
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import byref, c_int, c_size_t, c_uint64, c_void_p
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _stream
from ._binding import HOST, DeviceError
from ._dlpack import Export, packed_strides

_DEVICE_ORDINAL = 9  # CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL
_LIBRARY = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"


@cache
def _driver() -> Any:
    try:
        return ctypes.CDLL(_LIBRARY)
    except OSError:
        raise DeviceError(f"cuda is not available: {_LIBRARY} cannot be loaded; install the NVIDIA driver") from None


def _call(function: str, *arguments: Any) -> None:
    if status := getattr(_driver(), function)(*arguments):
        raise DeviceError(f"a CUDA array cannot be read: {function} failed with CUDA error {status}")


@contextmanager
def _on_device(ordinal: int) -> Iterator[None]:
    device, context = c_int(), c_void_p()
    _call("cuDeviceGet", byref(device), ordinal)
    _call("cuDevicePrimaryCtxRetain", byref(context), device)
    try:
        _call("cuCtxPushCurrent_v2", context)
        try:
            yield
        finally:
            _call("cuCtxPopCurrent_v2", byref(context))
    finally:
        _call("cuDevicePrimaryCtxRelease_v2", device)


def export(value: Any, name: str) -> Export:
    """Waits for the stream that the array names. The library itself waits for that of the call."""
    described = value.__cuda_array_interface__
    dtype, shape, (address, _) = np.dtype(described["typestr"]), tuple(described["shape"]), described["data"]
    if described.get("mask") is not None or not dtype.isnative:
        raise TypeError(f"{name} is a CUDA array with a mask or in another byte order; pass a plain one")
    strides = tuple(described.get("strides") or packed_strides(shape, dtype.itemsize))
    if 0 in shape:  # it has no address by which to find its device
        return Export(value, 0, dtype.name, HOST, shape, strides)
    ordinal = c_int()
    _call("cuPointerGetAttribute", byref(ordinal), _DEVICE_ORDINAL, c_uint64(address))
    if (stream := described.get("stream") or _stream.DEFAULT_STREAM) != _stream.current():
        with _on_device(ordinal.value):
            _call("cuStreamSynchronize", c_void_p(stream))
    return Export(value, address, dtype.name, ordinal.value, shape, strides)


def to_host(array: Export) -> NDArray[Any]:
    dtype = np.dtype(array.type)
    if 0 in array.shape:
        return np.empty(array.shape, dtype)
    reaches = [(size - 1) * stride for size, stride in zip(array.shape, array.strides, strict=True)]
    before = -sum(reach for reach in reaches if reach < 0)
    span = np.empty(sum(map(abs, reaches)) + dtype.itemsize, np.uint8)
    with _on_device(array.location):
        _call("cuMemcpyDtoH_v2", c_void_p(span.ctypes.data), c_uint64(array.address - before), c_size_t(span.size))
    return np.ndarray(array.shape, dtype, span, before, array.strides)
