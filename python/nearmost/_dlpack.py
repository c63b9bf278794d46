"""Reads the description of an array from its DLPack capsule."""

import ctypes
import math
from ctypes import POINTER, c_int32, c_int64, c_uint8, c_uint16, c_uint64, c_void_p
from typing import Any, NamedTuple

from . import _stream
from ._binding import HOST

_HOST_DEVICES = {1, 3}  # the CPU, and its pinned memory
_CUDA_DEVICES = {2, 13}  # plain and managed
_KINDS = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex"}
_BOOL = 6


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


_capsule_tensor = ctypes.PYFUNCTYPE(POINTER(_Tensor), ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class Export(NamedTuple):
    owner: Any  # keeps the memory alive
    address: int
    type: str
    location: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in bytes


def is_on_device(value: Any) -> bool:
    if hasattr(value, "__dlpack_device__"):
        return value.__dlpack_device__()[0] not in _HOST_DEVICES
    return hasattr(value, "__cuda_array_interface__")


def packed_strides(shape: tuple[int, ...], item_bytes: int) -> list[int]:
    return [item_bytes * math.prod(shape[axis + 1 :]) for axis in range(len(shape))]


def export(value: Any, name: str) -> Export:
    device_type = value.__dlpack_device__()[0]
    if device_type not in _HOST_DEVICES | _CUDA_DEVICES:
        raise TypeError(f"{name} is on a device that is neither the CPU nor CUDA (DLPack type {int(device_type)})")
    on_cuda = device_type in _CUDA_DEVICES
    # The capsule is never marked as consumed, so dropping it releases the array.
    capsule = value.__dlpack__(stream=_stream.current()) if on_cuda else value.__dlpack__()
    tensor = _capsule_tensor(capsule, b"dltensor").contents
    shape = tuple(tensor.shape[: tensor.ndim]) if tensor.ndim else ()
    size = tensor.bits // 8
    strides = [step * size for step in tensor.strides[: tensor.ndim]] if tensor.strides else packed_strides(shape, size)
    kind = _KINDS.get(tensor.code, f"DLPack type {tensor.code} of width ")
    return Export(
        capsule,
        (tensor.data or 0) + tensor.byte_offset,
        "bool" if tensor.code == _BOOL else f"{kind}{tensor.bits}" + f"x{tensor.lanes}" * (tensor.lanes != 1),
        tensor.device_id if on_cuda else HOST,
        shape,
        tuple(strides),
    )
