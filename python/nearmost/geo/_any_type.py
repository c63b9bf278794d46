"""Images that the library cannot take as they are: complex ones, and those of a GPU library that gets NumPy back."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _arrays, _dlpack
from .._homes import NUMPY, home_of
from ._fill import fill_element

_Resample = Callable[[Any, Any, Any], Any]


def check_pixels(shape: tuple[int, ...], source_shape: tuple[int, ...]) -> int:
    """How many axes of channels come before the pixels."""
    split = len(shape) - len(source_shape)
    if split < 0 or shape[split:] != source_shape:
        raise ValueError(f"data has shape {shape}, which does not end in the source's shape {source_shape}")
    return split


def copy_out(result: Any, out: Any) -> Any:
    if out.shape != result.shape or out.dtype != result.dtype:
        raise ValueError(f"out must be {result.dtype} of shape {result.shape}, not {out.dtype} of shape {out.shape}")
    out[...] = result
    return out


def _in_parts(data: Any, fill_value: Any, out: Any, resample: _Resample) -> Any:
    """Complex data goes as two channels, which are missing together."""
    fill: Any = None if fill_value is None else fill_element(fill_value, data.dtype.name)
    lost = np.isnan(np.ma.getdata(data))
    parts = np.stack([np.where(lost, np.nan, np.ma.getdata(part)) for part in (data.real, data.imag)])
    mask = np.broadcast_to(np.ma.getmaskarray(data), parts.shape)
    real, imaginary = resample(np.ma.MaskedArray(parts, mask), None, None)
    result = np.empty(real.shape, data.dtype.newbyteorder("="))
    result.real, result.imag = real.data, imaginary.data
    if fill is not None:
        result[real.mask] = fill
    if np.ma.isMaskedArray(data) or np.ma.isMaskedArray(out):
        result = np.ma.MaskedArray(result, real.mask, fill_value=fill)
    return result if out is None else copy_out(result, out)


def readable(data: Any) -> Any:
    """With its mask, and on the host if it belongs to a GPU library whose results are NumPy's."""
    data = _arrays.keeping_masks(data)
    return NUMPY.to_numpy(data) if home_of(data) is NUMPY and _dlpack.is_on_device(data) else data


def any_type(data: Any, source_shape: tuple[int, ...], fill_value: Any, out: Any, resample: _Resample) -> Any:
    """`resample(data, fill_value, out)`, whatever the image."""
    data = readable(data)
    home, dtype = home_of(data), getattr(data, "dtype", None)
    if getattr(dtype, "kind", "") != "c" and "complex" not in str(dtype):
        return resample(data, fill_value, out)
    check_pixels(tuple(data.shape), source_shape)
    if out is not None and not (home is NUMPY and isinstance(out, np.ndarray)):
        raise TypeError("for complex data, out needs NumPy arrays")
    if home is NUMPY:
        return _in_parts(np.asanyarray(data), fill_value, out, resample)
    return home.from_numpy(_in_parts(home.to_numpy(data), fill_value, None, resample))
