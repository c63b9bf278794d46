"""Describes an image and its resampled counterpart to the library."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .. import _arrays, _binding, _call, _results
from .._arrays import View
from .._handle import optional_matrix
from .._homes import NUMPY
from ._any_type import any_type, check_pixels
from ._fill import fill_bytes
from ._methods import USUAL_POWER, Method


class Transfer:
    """An image of shape (..., *source_shape), and the room for it in shape (..., *target_shape)."""

    def __init__(
        self,
        data: Any,
        source_shape: tuple[int, ...],
        target_shape: tuple[int, ...],
        result_type: Callable[[str], str],
        fill_value: Any,
        out: Any = None,
    ) -> None:
        found = _arrays.view(data, "data")
        split = check_pixels(found.shape, source_shape)
        shape = found.shape[:split] + target_shape
        dtype = result_type(found.type)
        self.fill = fill_bytes(fill_value, dtype)
        self.source = _arrays.fold(data, found, split, "data")
        self._out = out
        self._fill_value = fill_value
        target = None if out is None else self._check_out(shape, dtype).folded(split)
        self._array = None
        if target is None:
            [result] = _results.if_room(found.home, shape, dtype, advice="resample fewer channels or pixels at once")
            self._array, target = result[0], _results.folded(result, split)
        self._target = target

        self._source_mask = self._target_mask = self._mask = None
        if _arrays.has_masked_entries(data):
            self._source_mask = _arrays.fold(data.mask, _arrays.view(data.mask, "data"), split, "data")
        if isinstance(data, np.ma.MaskedArray) or isinstance(out, np.ma.MaskedArray):
            self._mask, view = _results.new(NUMPY, shape, "bool")
            self._target_mask = view.folded(split)

    def _check_out(self, shape: tuple[int, ...], dtype: str) -> View:
        view = _results.writable(self._out)
        if view.shape != shape or view.type != dtype:
            raise ValueError(f"out must be {dtype} of shape {shape}, not {view.type} of shape {view.shape}")
        if view.overlaps(self.source):
            raise ValueError("out must not share memory with data")
        return view

    @property
    def is_masked(self) -> bool:
        return self._mask is not None

    def blend_options(self, method: Method) -> _binding.BlendOptions:
        code = _binding.BLEND_METHODS[method.as_arguments().get("method", "by_sigma")]
        return _binding.sized(_binding.BlendOptions, method.sigma, self.fill, code, method.power or USUAL_POWER)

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


def blend(
    neighbors: Callable[[View], tuple[Any, Any]],
    data: Any,
    source_shape: tuple[int, ...],
    target_shape: tuple[int, ...],
    method: Method,
    fill_value: Any,
    mask: Any = None,
    skip_missing: bool = False,
) -> Any:
    """Resample with kept neighbours. `neighbors(image)` gives (distances, indices) that the image's device reads.

    For bilinear it gives the `Corners`, to which the last two arguments apply. `mask` is flat, and on the host.
    """

    def resample(data: Any, fill_value: Any, out: None) -> Any:
        transfer = Transfer(data, source_shape, target_shape, method.result_type, fill_value, out)
        reals, indices = (
            _arrays.fold(part, _arrays.view(part, "neighbours"), len(target_shape), "neighbours")
            for part in neighbors(transfer.source)
        )
        source, target = transfer.source_struct(), transfer.target_struct(0, indices.shape[0])
        if method.is_bilinear:
            left_out = None if mask is None else optional_matrix(_arrays.view(mask, "mask"))
            rules = max(source_shape[-1], 1), left_out, skip_missing, transfer.fill
            options = _binding.sized(_binding.InterpolateOptions, *rules)
            run = partial(_binding.library.nmst_geo_interpolate, indices.matrix(), reals.matrix(), source, options)
        else:
            weights = transfer.blend_options(method)
            run = partial(_binding.library.nmst_geo_blend, reals.matrix(), indices.matrix(), source, weights)
        _call.run(lambda call: run(call, target))
        return transfer.result()

    return any_type(data, source_shape, fill_value, None, resample)
