"""A stand-in for CuPy, whose arrays live on the device of located.h."""

import ctypes
import math
import sys
from contextlib import nullcontext
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from nearmost import _binding, _dlpack, _handle, _shortcuts

DEVICE_BIT = 1 << 54
ALIGNMENT = 256
CUDA = 2  # DLPack's number for it
BUILDS = [Path(_binding.library._name).resolve().parent, Path(__file__).parents[2] / "build" / "package"]


cuda = SimpleNamespace(get_current_stream=lambda device: SimpleNamespace(ptr=0))


class _Device(nullcontext):
    id = 0


class ndarray:
    """It has views, but gives its values only to `get`, as CuPy's does."""

    device = _Device()
    __cuda_array_interface__ = None  # DLPack serves instead

    def __init__(self, values):
        self._values = values
        self.shape, self.dtype, self.ndim, self.size = values.shape, values.dtype, values.ndim, values.size

    def __dlpack_device__(self):
        return CUDA, 0

    def __dlpack__(self, stream):
        capsule = self._values.__dlpack__()
        tensor = _dlpack._capsule_tensor(capsule, b"dltensor").contents
        tensor.device_type = CUDA
        tensor.data |= DEVICE_BIT
        return capsule

    def __array__(self, *_, **__):
        raise TypeError("an array on the device is not copied to the host unless asked")

    def __len__(self):
        return len(self._values)

    def __getitem__(self, key):
        return ndarray(self._values[key])

    def __setitem__(self, key, value):
        self._values[key] = value.get() if isinstance(value, ndarray) else value

    @property
    def data(self):
        return SimpleNamespace(ptr=self._values.ctypes.data | DEVICE_BIT)

    @property
    def T(self):
        return ndarray(self._values.T)

    def reshape(self, *shape):
        return ndarray(self._values.reshape(*shape))

    def view(self, dtype):
        return ndarray(self._values.view(dtype))

    def get(self):
        return self._values.copy()


def asarray(values):
    return ndarray(np.array(values))


def empty(shape, dtype):
    size = math.prod(np.atleast_1d(shape).tolist()) * np.dtype(dtype).itemsize
    memory = np.empty(size + ALIGNMENT, np.uint8)
    return ndarray(np.ndarray(shape, dtype, memory, -memory.ctypes.data % ALIGNMENT))


def zeros(shape, dtype):
    return ndarray(np.zeros(shape, dtype))


asnumpy = ndarray.get


@cache
def _library():
    """The package's library, linked again with the driver. None if it has not been built."""
    for path in (folder / "tests" / "liblocated.so" for folder in BUILDS):
        if path.exists():
            loaded = ctypes.CDLL(str(path))
            loaded.located_install()
            return loaded
    return None


def install(monkeypatch):
    """Until the test ends, the package calls that library, and takes this module for CuPy. Returns any obstacle."""
    if not (library := _library()):
        return "the located driver is not built; make test builds it"
    for name, usual in list(vars(_binding.library).items()):
        if name.startswith("nmst_"):
            function = getattr(library, name)
            function.argtypes, function.restype = usual.argtypes, usual.restype
            monkeypatch.setattr(_binding.library, name, function)
    monkeypatch.setattr(_shortcuts, "compiled", None)  # which knows only the usual library

    class Handle(_handle.Handle):
        """An index may outlive its test, and must still go back to the library that made it."""

        def __del__(self):
            super().__del__(library.nmst_index_destroy)

    def start_handle(self, start=_handle.Handle.__init__):
        start(self)
        self.__class__ = Handle

    monkeypatch.setattr(_handle.Handle, "__init__", start_handle)
    monkeypatch.setitem(sys.modules, "cupy", sys.modules[__name__])
    return library.nmst_message().decode() if library.nmst_device_check(b"cuda") else None
