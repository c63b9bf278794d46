"""Describes callers' arrays to the library, without copying them where it can."""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _binding, _frames
from ._homes import NUMPY, Home, home_of

# Results are float32 when every input is one of these.
NARROW_TYPES = frozenset({"float32", "float16", "bfloat16", "bool", "int8", "uint8", "int16", "uint16"})
_NATIVE_TYPES = {np.dtype(name): name for name in _binding.TYPES if name != "bfloat16"}
ITEM_BYTES = {"bfloat16": 2} | {name: dtype.itemsize for dtype, name in _NATIVE_TYPES.items()}


class View(NamedTuple):
    owner: Any  # keeps the memory alive
    address: int
    type: str
    location: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in bytes
    home: Home

    def matrix(self) -> _binding.Array:
        """The library's view of a 2-D array, or of a 1-D one as a column."""
        rows, columns = (*self.shape, 1)[:2]
        row_stride, column_stride = (*self.strides, 0)[:2]
        code = _binding.TYPES[self.type]
        return _binding.Array(self.address, code, self.location, rows, columns, row_stride, column_stride)

    def folded(self, split: int) -> "View | None":
        """As a matrix, with the axes before `split` as rows. None if strides alone cannot do that."""
        axes = list(zip(self.shape, self.strides, strict=True))
        shape, strides = [], []
        for part in (axes[:split], axes[split:]):
            moving = [(size, stride) for size, stride in part if size > 1]
            if 0 not in self.shape and any(a[1] != b[0] * b[1] for a, b in itertools.pairwise(moving)):
                return None
            shape.append(math.prod(size for size, _ in part))
            strides.append(moving[-1][1] if moving else 0)
        return self._replace(shape=tuple(shape), strides=tuple(strides))

    def stretch(self, axis: int, first: int, count: int) -> "View":
        shape = (*self.shape[:axis], count, *self.shape[axis + 1 :])
        return self._replace(address=self.address + first * self.strides[axis], shape=shape)

    def overlaps(self, other: "View") -> bool:
        """Whether the stretches of memory that the two span meet."""
        if self.location != other.location or 0 in self.shape + other.shape:
            return False
        starts, ends = [], []
        for view in (self, other):
            reaches = [(size - 1) * stride for size, stride in zip(view.shape, view.strides, strict=True)]
            starts.append(view.address + sum(reach for reach in reaches if reach < 0))
            ends.append(view.address + sum(reach for reach in reaches if reach > 0) + ITEM_BYTES[view.type])
        return max(starts) < min(ends)

    def as_row(self) -> "View":
        return self._replace(shape=(1, *self.shape), strides=(0, *self.strides))


def _host_view(array: NDArray[Any], home: Home) -> View:
    name = _NATIVE_TYPES.get(array.dtype)
    if name is None:
        if not array.dtype.isnative and array.dtype.kind in "iuf":
            return _host_view(array.astype(array.dtype.newbyteorder("=")), home)
        name = "text" if array.dtype.kind in "SU" else array.dtype.name
    return View(array, array.ctypes.data, name, _binding.HOST, array.shape, array.strides, home)


def view(value: Any, name: str, home: Home | None = None) -> View:
    """Any array of a type that the library reads. A mask on it is ignored."""
    if type(value) is np.ndarray and not value.dtype.hasobject:
        found = _host_view(value, NUMPY)
    else:
        home = home or home_of(value)
        exported = home.export(value, name)
        found = View(*exported, home) if exported else _host_view(_frames.as_numpy(value, name), home)
    if found.type not in _binding.TYPES:
        raise TypeError(f"{name} must hold real numbers of at most 64 bits, not {found.type}")
    return found


def has_masked_entries(value: Any) -> bool:
    return type(value) is not np.ndarray and isinstance(value, np.ma.MaskedArray) and bool(np.ma.is_masked(value))


def _holds_masks(value: Any) -> bool:
    if not isinstance(value, list | tuple):
        return isinstance(value, np.ma.MaskedArray)
    return len(value) > 0 and not np.isscalar(value[0]) and any(map(_holds_masks, value))


def keeping_masks(value: Any) -> Any:
    """A masked array for the things whose masks `np.asarray` would drop; anything else as it is."""
    if isinstance(value, np.ndarray):
        return value
    if isinstance(value, list | tuple):
        return np.ma.stack([keeping_masks(part) for part in value]) if _holds_masks(value) else value
    if isinstance(getattr(value, "_meta", None), np.ma.MaskedArray):  # Dask
        return value.compute()
    return value[...] if hasattr(value, "set_auto_mask") else value  # netCDF4


def on_host(value: Any) -> Any:
    """As a NumPy array, which keeps any mask."""
    value = keeping_masks(value)
    return value if isinstance(value, np.ndarray) else home_of(value).to_numpy(value)


def coordinates(value: Any, name: str) -> View:
    """As `view`, but masked entries become NaN, in a float type that holds every other value."""
    value = keeping_masks(value)
    found = view(value, name)
    if not has_masked_entries(value):
        return found
    if found.type in ("int64", "uint64"):
        _frames.refuse_inexact(value, name)
    return view(value.astype("float32" if found.type in NARROW_TYPES else "float64").filled(np.nan), name)


def host_coordinates(value: Any, name: str) -> NDArray[Any]:
    """As `coordinates`, as a plain NumPy array in native byte order."""
    return np.asarray(coordinates(on_host(value), name).owner)


def rows(value: Any, name: str) -> View:
    """As `coordinates`, for points: one to a row, or a 1-D array of points on a line."""
    found = coordinates(value, name)
    if len(found.shape) not in (1, 2):
        raise ValueError(f"{name} must have shape (rows, columns), not {found.shape}")
    return found


def fold(value: Any, found: View, split: int, name: str) -> View:
    """`found.folded(split)`, on a copy if need be. `found` is the view of `value`."""
    folded = found.folded(split)
    if folded is None:
        array = found.owner if isinstance(found.owner, np.ndarray) else value
        shape = math.prod(found.shape[:split]), math.prod(found.shape[split:])
        folded = view(array.reshape(shape), name)._replace(home=found.home)
    return folded


def distance_type(dtype: Any, *inputs: str) -> str:
    """The type of distances: `dtype` if given, else what the inputs' types call for."""
    if dtype is None:
        return "float32" if NARROW_TYPES.issuperset(inputs) else "float64"
    text = str(dtype)
    name = text.removeprefix("torch.") if text.startswith("torch.") else np.dtype(dtype).name
    if name not in ("float32", "float64"):
        raise TypeError(f"dtype must be float32 or float64, not {name}")
    return name
