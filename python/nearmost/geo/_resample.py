"""Resampling in one streaming pass."""

import math
from typing import Any, NamedTuple

import numpy as np

from .. import _arrays, _binding, _call, _options
from .._devices import Device
from .._entry import entry
from .._handle import optional_matrix
from ._any_type import any_type, check_pixels, copy_out
from ._culling import cull
from ._fitted import AnyPlaces
from ._geometry import Geometry, Layout, geometry, is_labelled
from ._grid import Grid
from ._images import Transfer
from ._index import create_handle
from ._places import pixel_mask, places
from ._tiles import for_each_tile
from ._values import gaussian_width, with_fill


class _Job(NamedTuple):
    target: Geometry
    radius: float
    k: int
    width: float
    skip_missing: bool
    device: str | Device

    def _check_apart(self, out: Any, source: Geometry, left_out: _arrays.View | None) -> None:
        if "complex" in str(getattr(out, "dtype", "")):  # it is written only at the end
            return
        given = (each.positions for each in (source, self.target) if not isinstance(each.positions, Grid))
        read = [view for pair in given for view in places(*pair)[:2]]
        if any(map(_arrays.view(out, "out").overlaps, filter(None, [*read, left_out]))):
            raise ValueError("out must not share memory with the longitudes, the latitudes or the mask")

    def one_step(self, source: Geometry, data: Any, mask: Any, fill_value: Any, out: Any) -> Any:
        data, left_out = _arrays.keeping_masks(data), pixel_mask(mask, Layout.plain(source.shape))
        if out is not None:
            self._check_apart(out, source, left_out)
        may_crop = isinstance(data, np.ndarray) and (mask is None or isinstance(mask, np.ndarray))
        culled = cull(source, self.target, self.radius, may_crop=may_crop)
        source_places = culled.places
        if culled.window:
            check_pixels(data.shape, source.shape)
            if isinstance(out, np.ndarray) and np.may_share_memory(out, data):
                raise ValueError("out must not share memory with data")
            data = culled.cut(data)
            mask = None if mask is None else culled.cut(mask.reshape(source.shape))
            left_out = pixel_mask(mask, Layout.plain(source_places.shape))
        options = _binding.sized(
            _binding.ResampleOptions, self.radius, self.k, optional_matrix(left_out), self.skip_missing
        )
        handle = create_handle(source_places, self.device, copy=False)

        def run(data: Any, fill_value: Any, out: Any) -> Any:
            transfer = Transfer(data, source_places.shape, self.target.shape, self.width, fill_value, out)

            def run_tile(first: int, count: int, tile: AnyPlaces) -> None:
                images = transfer.source_struct(), transfer.target_struct(first, count)
                _call.run(
                    lambda call: _binding.library.nmst_geo_resample(
                        handle.pointer, images[0], tile.struct(), options, transfer.options, call, images[1]
                    )
                )

            for_each_tile(self.target, source_places, self.radius, run_tile)
            return transfer.result()

        return any_type(data, source_places.shape, fill_value, out, run)

    def every_step(self, source: Geometry, data: Any, mask: Any, fill_value: Any) -> Any:
        if not source.step_axes:
            return self.one_step(source, data, mask, fill_value, None)
        data = np.asanyarray(_arrays.keeping_masks(data))
        split, steps = check_pixels(data.shape, source.shape), source.shape[: source.step_axes]
        masks, images = None if mask is None else np.reshape(mask, source.shape), []
        for number, (at, step) in enumerate(source.steps()):
            with _call.part_of_work(number * math.prod(self.target.shape), math.prod(steps + self.target.shape)):
                images.append(self.one_step(step, data[at], None if masks is None else masks[at], fill_value, None))
        image = (np.ma if np.ma.isMaskedArray(data) else np).stack(images, split)
        return image.reshape(data.shape[:split] + steps + self.target.shape)


@entry
def resample(
    source: Any,
    data: Any,
    target: Any,
    radius: float,
    *,
    k: int = 1,
    sigma: float | None = None,
    mask: Any = None,
    skip_missing: bool = False,
    fill_value: Any = None,
    out: Any = None,
    device: str | Device = "auto",
) -> Any:
    """Resample `data`, of shape (..., *source shape), to shape (..., *target shape), keeping no neighbours.

    `source` and `target` are (lon, lat) pairs, Grids, pyresample areas or swaths, or DataArrays or Datasets that hold
    their geolocation. Each target takes its nearest source pixel within `radius` metres or, with `sigma`, the Gaussian
    mean of its k nearest. `mask` is True for source pixels to leave out. With `skip_missing`, each channel also leaves
    out its own NaN and masked pixels. A DataArray is laid on the source by its dimensions and coordinates.

    A target with no neighbour gets `fill_value`: by default NaN, or the type's largest value. Masked data gives a
    masked result.
    """
    pixels, k = geometry(source, "source", data), _options.positive_integer(k, "k")
    radius, width = _options.distance(radius, "radius"), gaussian_width(sigma, k, data)
    job = _Job(geometry(target, "target"), radius, k, width, bool(skip_missing), device)
    arranged, mask = pixels.layout.arrange(data), None if mask is None else pixels.layout.arrange_mask(mask)
    if not pixels.step_axes and not (is_labelled(data) and "_FillValue" in data.attrs):
        return job.one_step(pixels, arranged.data if is_labelled(data) else arranged, mask, fill_value, out)

    def run(values: Any, fill_value: Any) -> Any:
        return job.every_step(pixels, values, mask, fill_value)

    if is_labelled(data):
        image = with_fill(arranged, width, fill_value, job.skip_missing, run)[0]
        kept = arranged.dims[: image.ndim - len(job.target.shape)]
        image = np.moveaxis(image, [kept.index(dim) for dim in data.dims if dim in kept], range(len(kept)))
    else:
        image = run(arranged, fill_value)
    return image if out is None else copy_out(image, out)
