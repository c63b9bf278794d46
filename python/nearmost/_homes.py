"""Where results go: which library's arrays, on which device. No library is imported unless the caller did."""

import sys
from functools import cache
from typing import Any

import numpy as np

from . import _binding, _cuda, _dlpack, _stream
from ._extras import is_a
from ._frames import as_numpy


class Home:
    """NumPy, on the host."""

    index_type = "int64"
    is_host = True

    def export(self, value: Any, name: str) -> _dlpack.Export | None:
        """The array's description, or None if NumPy should read it."""
        if not _dlpack.is_on_device(value):
            return None
        return _dlpack.export(value, name) if hasattr(value, "__dlpack_device__") else _cuda.export(value, name)

    def empty(self, shape: tuple[int, ...], dtype: str) -> Any:
        try:
            return np.empty(shape, dtype)
        except ValueError:
            raise MemoryError(f"a result of shape {shape} is too large to allocate") from None

    def locate(self, array: Any) -> tuple[int, int] | None:
        """The address and location of what `empty` gave, if the call can use it with no export."""
        return None

    def packed_width(self, value: Any) -> int:
        """The bytes of an element, for a packed array of float32 or float64 that `locate` serves, and else 0."""
        return 0

    def lender(self) -> _stream.Lender | None:
        """The library's current stream and its allocator, if it has them here."""
        return None

    def finish(self, array: Any) -> Any:
        """Turn what `empty` gave, now filled, into the caller's result."""
        return array

    def can_write(self, array: Any) -> bool:
        return isinstance(array, np.ndarray) and array.flags.writeable and array.dtype.isnative and array.dtype != "O"

    def to_numpy(self, array: Any) -> Any:
        exported = self.export(array, "the array")
        return _cuda.to_host(exported) if exported else as_numpy(array, "the array")

    def from_numpy(self, array: Any) -> Any:
        return array


class _Torch(Home):
    def __init__(self, device: Any) -> None:
        self._torch = sys.modules["torch"]
        self._device = device
        kind, self._number = device.type, device.index
        self.is_host = kind == "cpu"
        self._is_cuda = kind == "cuda" and self._torch.version.cuda is not None

    def export(self, value: Any, name: str) -> _dlpack.Export:
        """A plain tensor is read directly, which is quicker, if the call runs in its stream."""
        if self._is_plain(value) and (place := self.locate(value)):
            size, owner = value.element_size(), value.detach() if value.requires_grad else value
            strides = tuple([stride * size for stride in value.stride()])
            kind = str(value.dtype).removeprefix("torch.")
            return _dlpack.Export(owner, place[0], kind, place[1], tuple(value.shape), strides)
        with self._torch.cuda.device_of(value):
            return _dlpack.export(value.detach().resolve_conj().resolve_neg(), name)

    def locate(self, array: Any) -> tuple[int, int] | None:
        if self.is_host:
            return array.data_ptr(), _binding.HOST
        return (array.data_ptr(), self._number) if _stream.is_lent_by("torch", self._number) else None

    def packed_width(self, value: Any) -> int:
        is_real = value.dtype is self._torch.float32 or value.dtype is self._torch.float64
        return value.element_size() if is_real and self._is_plain(value) and value.is_contiguous() else 0

    def _is_plain(self, value: Any) -> bool:
        is_dense = type(value) in (self._torch.Tensor, self._torch.nn.Parameter) and value.layout is self._torch.strided
        return is_dense and not (value.is_neg() or value.is_conj() or value.is_nested)

    def lender(self) -> _stream.Lender | None:
        if not self._is_cuda:
            return None
        stream = self._torch.cuda.current_stream(self._number).cuda_stream
        return _stream.Lender("torch", stream, self._number, self._allocate)

    def _allocate(self, size: int) -> tuple[Any, int]:
        array = self.empty((size,), "uint8")
        return array, array.data_ptr()

    def empty(self, shape: tuple[int, ...], dtype: str) -> Any:
        return self._torch.empty(shape, dtype=getattr(self._torch, dtype), device=self._device)

    def can_write(self, array: Any) -> bool:
        return not (array.requires_grad or array.is_neg())

    def to_numpy(self, array: Any) -> Any:
        return array.detach().cpu().numpy()

    def from_numpy(self, array: Any) -> Any:
        return self._torch.tensor(array, device=self._device)


class _CuPy(Home):
    is_host = False

    def __init__(self, device: Any) -> None:
        self._device = device

    def export(self, value: Any, name: str) -> _dlpack.Export:
        with self._device:
            return _dlpack.export(value, name)

    def empty(self, shape: tuple[int, ...], dtype: str) -> Any:
        with self._device:
            return sys.modules["cupy"].empty(shape, dtype)

    def locate(self, array: Any) -> tuple[int, int] | None:
        return (array.data.ptr, self._device.id) if _stream.is_lent_by("cupy", self._device.id) else None

    def packed_width(self, value: Any) -> int:
        return value.itemsize if value.dtype.char in "fd" and value.flags.c_contiguous else 0

    def lender(self) -> _stream.Lender | None:
        stream = sys.modules["cupy"].cuda.get_current_stream(self._device.id).ptr
        return _stream.Lender("cupy", stream, self._device.id, self._allocate)

    def _allocate(self, size: int) -> tuple[Any, int]:
        array = self.empty((size,), "uint8")
        return array, array.data.ptr

    def can_write(self, array: Any) -> bool:
        return True

    def to_numpy(self, array: Any) -> Any:
        return array.get()

    def from_numpy(self, array: Any) -> Any:
        with self._device:
            return sys.modules["cupy"].asarray(array)


class _Jax(Home):
    def __init__(self, value: Any) -> None:
        self._jax = sys.modules["jax"]
        if isinstance(value, self._jax.core.Tracer):
            raise TypeError("nearmost needs concrete arrays, and cannot run inside jax.jit or jax.grad")
        self._device = min(value.devices(), key=lambda device: device.id)
        self.is_host = self._device.platform == "cpu"
        self._has_x64 = self._jax.config.jax_enable_x64
        self.index_type = "int64" if self._has_x64 else "int32"

    def export(self, value: Any, name: str) -> _dlpack.Export | None:
        return None if self._device.platform == "cpu" else _dlpack.export(value, name)

    def empty(self, shape: tuple[int, ...], dtype: str) -> Any:
        if dtype.endswith("64") and not self._has_x64:
            raise TypeError(f"the result is {dtype}, which JAX cannot hold without jax_enable_x64")
        if self._device.platform == "cpu":
            return super().empty(shape, dtype)
        # Nobody else has seen this buffer yet, so filling it in place breaks no promise of JAX's.
        return self._jax.numpy.zeros(shape, dtype, device=self._device)

    def finish(self, array: Any) -> Any:
        return self._jax.device_put(array, self._device) if isinstance(array, np.ndarray) else array

    def to_numpy(self, array: Any) -> Any:
        return np.asarray(array)

    def from_numpy(self, array: Any) -> Any:
        # JAX would narrow 64-bit values without a word. The library reads host arrays anyway.
        return self.finish(array) if self._has_x64 or array.real.itemsize < 8 else array


NUMPY = Home()


_torch_home = cache(_Torch)


def home_of(value: Any) -> Home:
    if is_a(value, "torch", "Tensor"):
        return _torch_home(value.device)
    if is_a(value, "cupy", "ndarray"):
        return _CuPy(value.device)
    if is_a(value, "jax", "Array"):
        return _Jax(value)
    return NUMPY
