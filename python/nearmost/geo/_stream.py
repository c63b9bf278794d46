"""Searching and blending in one pass, which keeps no neighbours."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .. import _arrays, _binding, _call
from .._devices import Device
from .._handle import optional_matrix
from ._any_type import any_type, check_pixels
from ._culling import cull, cull_round_corners
from ._fitted import AnyPlaces
from ._geometry import Geometry, Layout
from ._grid import Grid
from ._images import Transfer
from ._index import create_handle
from ._methods import Method
from ._places import pixel_mask, places
from ._tiles import EachTile, for_each_tile


class Job(NamedTuple):
    target: Geometry
    radius: float
    skip_missing: bool
    device: str | Device


class Stream:
    """A source's index, for any number of images. `for_corners` says that some of them are bilinear."""

    def __init__(self, job: Job, source: Geometry, mask: Any, *, may_crop: bool, for_corners: bool) -> None:
        self.job, self._shape = job, source.shape
        self._mask = pixel_mask(mask, Layout.plain(source.shape))
        may_crop = may_crop and (mask is None or isinstance(mask, np.ndarray))
        self._culled = (cull_round_corners if for_corners else cull)(source, job.target, job.radius, may_crop=may_crop)
        if self._culled.window and mask is not None:
            self._mask = pixel_mask(self._culled.cut(mask.reshape(source.shape)), Layout.plain(self.places.shape))
        self.handle = create_handle(self.places, job.device, copy=False)

    @property
    def places(self) -> AnyPlaces:
        return self._culled.places

    def onto(
        self,
        shape: tuple[int, ...],
        each_tile: Callable[[EachTile], object],
        data: Any,
        method: Method,
        fill_value: Any = None,
        out: Any = None,
    ) -> Any:
        """The image on some places of this shape, which `each_tile` gives in stretches."""
        if self._culled.window:
            check_pixels(data.shape, self._shape)
            if isinstance(out, np.ndarray) and np.may_share_memory(out, data):
                raise ValueError("out must not share memory with data")
        rules = self.job.radius, method.k, optional_matrix(self._mask), self.job.skip_missing
        options = _binding.sized(_binding.ResampleOptions, *rules)

        def run(data: Any, fill_value: Any, out: Any) -> Any:
            transfer = Transfer(data, self.places.shape, shape, method.result_type, fill_value, out)
            blending = transfer.blend_options(method)

            def run_tile(first: int, count: int, tile: AnyPlaces) -> None:
                images = transfer.source_struct(), transfer.target_struct(first, count)
                _call.run(
                    lambda call: _binding.library.nmst_geo_resample(
                        self.handle.pointer, images[0], tile.struct(), options, blending, call, images[1]
                    )
                )

            each_tile(run_tile)
            return transfer.result()

        return any_type(self._culled.cut(data), self.places.shape, fill_value, out, run)


def _check_apart(out: Any, sides: tuple[Geometry, Geometry], mask: Any) -> None:
    if "complex" in str(getattr(out, "dtype", "")):  # it is written only at the end
        return
    given = (each.positions for each in sides if not isinstance(each.positions, Grid))
    read = [view for pair in given for view in places(*pair)[:2]]
    left_out = pixel_mask(mask, Layout.plain(sides[0].shape))
    if any(map(_arrays.view(out, "out").overlaps, filter(None, [*read, left_out]))):
        raise ValueError("out must not share memory with the longitudes, the latitudes or the mask")


def stream_image(job: Job, method: Method, source: Geometry, data: Any, mask: Any, fill_value: Any, out: Any) -> Any:
    """For a source with no steps, and bare arrays that are laid on it."""
    method.check_source(source.shape)
    data = _arrays.keeping_masks(data)
    if out is not None:
        _check_apart(out, (source, job.target), mask)
    stream = Stream(job, source, mask, may_crop=isinstance(data, np.ndarray), for_corners=method.is_bilinear)
    each_tile = partial(for_each_tile, job.target, stream.places, job.radius)
    return stream.onto(job.target.shape, each_tile, data, method, fill_value, out)


def every_step(
    source: Geometry, data: Any, mask: Any, shape: tuple[int, ...], run: Callable[[Geometry, Any, Any], Any], work: int
) -> Any:
    """`run(step, data, mask)` gives an image of this shape. Those of a source that moves are stacked.

    Each step's progress counts up to `work`.
    """
    if not source.step_axes:
        return run(source, data, mask)
    data = np.asanyarray(_arrays.keeping_masks(data))
    split, steps = check_pixels(data.shape, source.shape), source.shape[: source.step_axes]
    masks, images = None if mask is None else np.reshape(mask, source.shape), []
    for number, (at, step) in enumerate(source.steps()):
        with _call.part_of_work(number * work, math.prod(steps) * work):
            images.append(run(step, data[at], None if masks is None else masks[at]))
    image = (np.ma if np.ma.isMaskedArray(data) else np).stack(images, split)
    return image.reshape(data.shape[:split] + steps + shape)


def stream_steps(job: Job, method: Method, source: Geometry, data: Any, mask: Any, fill_value: Any) -> Any:
    def run(step: Geometry, data: Any, mask: Any) -> Any:
        return stream_image(job, method, step, data, mask, fill_value, None)

    return every_step(source, data, mask, job.target.shape, run, math.prod(job.target.shape))
