"""Search and sample in one call. `epsilon`, `reduce_data`, `nprocs` and `segments` have no effect."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from nearmost import Device, geo

from ._conventions import arc_radius, distance_type, finish, has_position, on_pixels_of, pixel_rows
from ._gauss import gaussian_mean
from ._neighbours import WeightFunctions, get_neighbour_info, get_sample_from_neighbour_info, places_of, search


def resample_nearest(
    source_geo_def: Any,
    data: Any,
    target_geo_def: Any,
    radius_of_influence: float,
    epsilon: float = 0,
    fill_value: Any = 0,
    reduce_data: bool = True,
    nprocs: int = 1,
    segments: int | None = None,
    *,
    device: str | Device = "auto",
) -> Any:
    """Each target's nearest value, channels last. `fill_value=None` gives a masked array."""
    radius = arc_radius(radius_of_influence)
    rows = pixel_rows(on_pixels_of(source_geo_def, data), source_geo_def.size)
    shape, dtype = (*target_geo_def.shape, *rows.shape[1:]), rows.dtype.newbyteorder("=")

    def resample(pixels: Any, **options: Any) -> Any:
        image = pixels.T.reshape(*pixels.shape[1:], *source_geo_def.shape)
        return geo.resample(source_geo_def, image, target_geo_def, radius, device=device, **options)

    is_masked = np.ma.isMaskedArray(rows)
    if is_masked or dtype.kind not in "biufc":
        # pyresample takes dates and text, keeps the values under a mask, and tells a masked neighbour from none. The
        # library does none of these.
        positions = resample(np.arange(len(rows)), fill_value=-1)
        values = np.ma.getdata(rows).take(positions, axis=0)
        hidden = rows.mask.take(positions, axis=0) if is_masked else None
        found = np.broadcast_to((positions[..., None] if rows.ndim > 1 else positions) >= 0, shape)
        return finish(values.astype(dtype, copy=False), found, hidden, fill_value)
    result = np.empty(shape, dtype)
    out = np.moveaxis(result, -1, 0) if rows.ndim > 1 else result
    if fill_value is not None and np.ndim(fill_value) == 0:
        resample(rows, fill_value=np.array(fill_value, dtype), out=out)
        return result
    missing = resample(rows, fill_value=0, out=np.ma.MaskedArray(out)).mask
    return finish(result, ~(np.moveaxis(missing, 0, -1) if rows.ndim > 1 else missing), None, fill_value)


def resample_custom(
    source_geo_def: Any,
    data: Any,
    target_geo_def: Any,
    radius_of_influence: float,
    weight_funcs: WeightFunctions,
    neighbours: int = 8,
    epsilon: float = 0,
    fill_value: Any = 0,
    reduce_data: bool = True,
    nprocs: int = 1,
    segments: int | None = None,
    with_uncert: bool = False,
    *,
    device: str | Device = "auto",
) -> Any:
    """The mean of each target's neighbours, weighted by a function of the chord in metres, or one for each channel."""
    data = on_pixels_of(source_geo_def, data)
    info = get_neighbour_info(source_geo_def, target_geo_def, radius_of_influence, neighbours, device=device)
    return get_sample_from_neighbour_info(
        "custom", target_geo_def.shape, data, *info, weight_funcs, fill_value, with_uncert
    )


def _bell(sigma: float) -> Callable[[Any], Any]:
    if isinstance(sigma, str) or not hasattr(sigma, "__float__"):
        raise TypeError(f"sigmas must be numbers, not {sigma!r}")
    return lambda chord: np.exp(-np.square(chord / float(sigma)))


def resample_gauss(
    source_geo_def: Any,
    data: Any,
    target_geo_def: Any,
    radius_of_influence: float,
    sigmas: float | Sequence[float],
    neighbours: int = 8,
    epsilon: float = 0,
    fill_value: Any = 0,
    reduce_data: bool = True,
    nprocs: int = 1,
    segments: int | None = None,
    with_uncert: bool = False,
    *,
    device: str | Device = "auto",
) -> Any:
    """`resample_custom` with the weight exp(-r² / sigma²), for one sigma or one for each channel."""
    widths = np.asarray(sigmas).tolist()
    bells = {sigma: _bell(sigma) for sigma in np.ravel(sigmas).tolist()}
    rows = pixel_rows(on_pixels_of(source_geo_def, data), source_geo_def.size)
    channels = math.prod(rows.shape[1:])
    each = [abs(float(sigma)) for sigma in (widths if isinstance(widths, list) else [widths] * channels)][:channels]
    is_usual = 0 < len(each) == channels and all(0 < sigma < math.inf for sigma in each)
    # The library gives no spread, and sums only real numbers of up to 64 bits.
    if is_usual and neighbours > 1 and not with_uncert and np.can_cast(rows.dtype, np.float64):
        source = places_of(source_geo_def, "source")
        found = search(source, places_of(target_geo_def, "target"), radius_of_influence, neighbours, device)
        is_masked = np.ma.is_masked(rows) and rows.mask[has_position(source.positions).reshape(-1)].any()
        return gaussian_mean(found, rows, each, distance_type(source_geo_def), is_masked, fill_value)
    return resample_custom(
        source_geo_def,
        rows,
        target_geo_def,
        radius_of_influence,
        [bells[sigma] for sigma in widths] if isinstance(widths, list) else bells[widths],
        neighbours,
        fill_value=fill_value,
        with_uncert=with_uncert,
        device=device,
    )
