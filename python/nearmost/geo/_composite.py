"""Paints granules that are laid on their sources onto one target, for `mosaic` and the command."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _call
from .._devices import Device, device_name
from ._any_type import check_pixels
from ._canvases import Choice, Mean
from ._coverage import Coverage
from ._fitted import AnyPlaces
from ._geometry import Geometry
from ._groups import Groups
from ._methods import NEAREST, Method
from ._stream import Job, Stream

RULES = ("first", "last", "mean", "lowest")


class Mosaic:
    """Several variables, each with its own method and rule. Only the windows that a granule covers are touched."""

    def __init__(self, target: Geometry, skip_missing: bool, device: str | Device) -> None:
        self._job = Job(target, 0.0, skip_missing, device_name(device))
        with _call.progress(None):
            self._coverage = Coverage(target)
        self._canvases: list[Choice | Mean] = []

    def _prepare(
        self, source: Geometry, images: Sequence[Any], methods: Sequence[Method], rules: Sequence[str]
    ) -> None:
        if source.step_axes:
            raise ValueError(f"its positions change with {source.dims[0]}; make a granule of each step")
        channels = [image.shape[: check_pixels(image.shape, source.shape)] for image in images]
        for canvas, own in zip(self._canvases, channels, strict=False):
            if own != (before := canvas.shape[:-2]):
                raise ValueError(f"its data has channels of shape {own}, but that of the first granule has {before}")
        for method in methods:
            method.check_source(source.shape)
        self._canvases = self._canvases or [
            _new_canvas(rule, own + self._coverage.shape, _result_type(image.dtype, method))
            for image, method, rule, own in zip(images, methods, rules, channels, strict=True)
        ]

    def add(
        self,
        source: Geometry,
        images: Sequence[Any],
        methods: Sequence[Method],
        rules: Sequence[str],
        radius: float,
        score: Any = None,
    ) -> None:
        """Images are host arrays that are laid on the source. `score` is a float, or such an image of floats."""
        self._prepare(source, images, methods, rules)
        images = [image if image.dtype.kind in "fc" else np.ma.asarray(image) for image in images]
        has_pixels = np.ndim(score) > 0
        groups = Groups(source.shape, [*images, *[score] * has_pixels], [*methods, *[NEAREST] * has_pixels])
        for_corners = any(method.is_bilinear for method in methods)
        stream = Stream(self._job._replace(radius=radius), source, None, may_crop=True, for_corners=for_corners)
        for window in self._coverage.windows(stream.handle, radius):
            found = _resample_window(stream, self._coverage.places(window), groups)
            for canvas, image in zip(self._canvases, found, strict=False):
                canvas.paint(window, image, np.ma.getdata(found[-1]) if has_pixels else score)

    def finish(self) -> list[Any]:
        """Masked where no granule has data."""
        shape = self._job.target.shape
        return [canvas.finish().reshape(canvas.shape[:-2] + shape) for canvas in self._canvases]


def _new_canvas(rule: str, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Choice | Mean:
    return Mean(shape, dtype) if rule == "mean" else Choice(rule, shape, dtype)


def _result_type(dtype: np.dtype[Any], method: Method) -> np.dtype[Any]:
    return np.dtype(method.result_type(dtype.name)) if method.is_mean and dtype.kind != "c" else dtype.newbyteorder("=")


def _resample_window(stream: Stream, tile: AnyPlaces, groups: Groups[Method]) -> list[Any]:
    def run(data: Any, method: Method) -> Any:
        return stream.onto(tile.shape, lambda each: each(0, math.prod(tile.shape), tile), data, method)

    return groups.map(run)
