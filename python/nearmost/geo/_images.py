"""Describes an image and its resampled counterpart to the library."""

import ctypes
import struct
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _arrays, _binding, _call, _dlpack
from .._arrays import View
from .._handle import optional_matrix
from .._homes import NUMPY, home_of


def _fill_bytes(fill_value: Any, dtype: str) -> bytes | None:
    if fill_value is None:
        return None
    value = np.asarray(fill_value)
    value = value.reshape(()) if value.size == 1 else value
    if value.ndim or value.dtype.kind not in "biuf":
        raise TypeError(f"fill_value must be a real number, not {fill_value!r}")
    if dtype == "bfloat16":
        (bits,) = struct.unpack("=I", value.astype("float32").tobytes())
        return struct.pack("=H", min(0xFFFF, (bits + 0x7FFF + (bits >> 16 & 1)) >> 16))
    with np.errstate(all="ignore"):
        stored = value.astype(dtype)
    if np.isfinite(stored) != np.isfinite(value) if stored.dtype.kind == "f" else stored.item() != value.item():
        raise ValueError(f"fill_value {fill_value!r} does not fit the type {dtype}")
    return stored.tobytes()


class Transfer:
    """An image of shape (..., *source_shape), and the room for it in shape (..., *target_shape)."""

    def __init__(
        self,
        data: Any,
        source_shape: tuple[int, ...],
        target_shape: tuple[int, ...],
        sigma: float,
        fill_value: Any,
        out: Any = None,
    ) -> None:
        found = _arrays.view(data, "data")
        split = len(found.shape) - len(source_shape)
        if split < 0 or found.shape[split:] != source_shape:
            raise ValueError(f"data has shape {found.shape}, which does not end in the source's shape {source_shape}")
        shape = found.shape[:split] + target_shape
        dtype = _arrays.distance_type(None, found.type) if sigma else found.type
        self.options = _binding.BlendOptions(
            ctypes.sizeof(_binding.BlendOptions), sigma, _fill_bytes(fill_value, dtype)
        )
        self.source = _arrays.fold(data, found, split, "data")
        self._out = out
        self._fill_value = fill_value
        target = None if out is None else self._check_out(shape, dtype).folded(split)
        self._array = None
        if target is None:
            self._array, view = _arrays.result(found.home, shape, dtype)
            target = _arrays.fold(self._array, view, split, "the result")
        self._target = target

        self._source_mask = self._target_mask = self._mask = None
        if _arrays.has_masked_entries(data):
            self._source_mask = _arrays.fold(data.mask, _arrays.view(data.mask, "data"), split, "data")
        if isinstance(data, np.ma.MaskedArray) or isinstance(out, np.ma.MaskedArray):
            self._mask, view = _arrays.result(NUMPY, shape, "bool")
            self._target_mask = view.folded(split)

    def _check_out(self, shape: tuple[int, ...], dtype: str) -> View:
        out = self._out
        view = _arrays.view(out, "out")
        if not view.home.can_write(out):
            raise TypeError("out must be a writable NumPy, torch or CuPy array in native byte order")
        if view.shape != shape or view.type != dtype:
            raise ValueError(f"out must be {dtype} of shape {shape}, not {view.type} of shape {view.shape}")
        if view.overlaps(self.source):
            raise ValueError("out must not share memory with data")
        return view

    def source_struct(self) -> _binding.Image:
        return _binding.Image(self.source.matrix(), optional_matrix(self._source_mask))

    def target_struct(self, first: int, count: int) -> _binding.Image:
        mask = self._target_mask and self._target_mask.stretch(1, first, count)
        return _binding.Image(self._target.stretch(1, first, count).matrix(), optional_matrix(mask))

    def result(self) -> Any:
        out = self._out
        if out is None:
            out = self.source.home.finish(self._array)
        elif self._array is not None:
            out[...] = self._array
        if self._mask is None:
            return out
        if not isinstance(out, np.ma.MaskedArray):
            return np.ma.MaskedArray(out, self._mask, fill_value=self._fill_value)
        out.mask = self._mask
        return out


def _in_parts(data: Any, fill_value: Any, out: Any, resample: Callable[[Any, Any, Any], Any]) -> Any:
    """Complex data goes as two channels, which are missing together."""
    lost = np.isnan(np.ma.getdata(data))
    parts = np.stack([np.where(lost, np.nan, np.ma.getdata(part)) for part in (data.real, data.imag)])
    mask = np.broadcast_to(np.ma.getmaskarray(data), parts.shape)
    real, imaginary = resample(np.ma.MaskedArray(parts, mask), None, None)
    values = np.empty(real.shape, data.dtype.newbyteorder("="))
    values.real, values.imag = real.data, imaginary.data
    if fill_value is not None:
        values[real.mask] = fill_value
    result = np.ma.MaskedArray(values, real.mask) if np.ma.isMaskedArray(data) or np.ma.isMaskedArray(out) else values
    if out is None:
        return result
    if out.shape != result.shape or out.dtype != result.dtype:
        raise ValueError(f"out must be {result.dtype} of shape {result.shape}, not {out.dtype} of shape {out.shape}")
    out[...] = result
    return out


def any_type(data: Any, fill_value: Any, out: Any, resample: Callable[[Any, Any, Any], Any]) -> Any:
    """`resample(data, fill_value, out)`, for the images that the library cannot take as they are too."""
    data = _arrays.keeping_masks(data)
    home = home_of(data)
    if home is NUMPY and _dlpack.is_on_device(data):
        data = home.to_numpy(data)
    dtype = getattr(data, "dtype", None)
    if getattr(dtype, "kind", "") != "c" and "complex" not in str(dtype):
        return resample(data, fill_value, out)
    if home is NUMPY:
        return _in_parts(np.asanyarray(data), fill_value, out, resample)
    if out is not None:
        raise TypeError("for complex data, out needs NumPy arrays")
    return home.from_numpy(_in_parts(home.to_numpy(data), fill_value, None, resample))


def blend(
    neighbors: Callable[[View], tuple[Any, Any]],
    data: Any,
    source_shape: tuple[int, ...],
    target_shape: tuple[int, ...],
    sigma: float,
    fill_value: Any,
) -> Any:
    """Resample with kept neighbours. `neighbors(image)` gives (distances, indices) that the image's device reads."""

    def resample(data: Any, fill_value: Any, out: None) -> Any:
        transfer = Transfer(data, source_shape, target_shape, sigma, fill_value, out)
        distances, indices = (
            _arrays.fold(part, _arrays.view(part, "neighbours"), len(target_shape), "neighbours")
            for part in neighbors(transfer.source)
        )
        images = transfer.source_struct(), transfer.target_struct(0, indices.shape[0])
        _call.run(
            lambda call: _binding.library.nmst_geo_blend(
                distances.matrix(), indices.matrix(), images[0], transfer.options, call, images[1]
            )
        )
        return transfer.result()

    return any_type(data, fill_value, None, resample)
