"""The two-step interface: neighbour arrays, and samples taken with them."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearmost import Device, geo

from .._warnings import warn
from ..geo._geometry import Geometry, geometry
from ._conventions import arc_radius, chords, distance_type, finish, has_position, in_memory, pixel_rows, ranks

WeightFunctions = Callable[[Any], Any] | Sequence[Callable[[Any], Any]]
_ROWS_AT_ONCE = 1 << 15


def places_of(geo_def: Any, name: str) -> Geometry:
    return in_memory(geometry(geo_def, name).bare())


def search(
    source: Geometry, target: Geometry, radius_of_influence: float, neighbours: int, device: str | Device
) -> geo.Resampler:
    found = geo.Resampler(source, target, arc_radius(radius_of_influence), k=neighbours, device=device)
    # Both warnings have pyresample's words, by which its users filter them.
    if (size := math.prod(source.shape)) < neighbours:
        warn(f"Searching for {neighbours} neighbours in {size} data points")
    if neighbours > 1 and found.indices[..., -1].max(initial=-1) >= 0:
        warn(f"Possible more than {neighbours} neighbours within {radius_of_influence} m for some data points")
    return found


def get_neighbour_info(
    source_geo_def: Any,
    target_geo_def: Any,
    radius_of_influence: float,
    neighbours: int = 8,
    epsilon: float = 0,
    reduce_data: bool = True,
    nprocs: int = 1,
    segments: int | None = None,
    *,
    device: str | Device = "auto",
) -> tuple[NDArray[np.bool_], NDArray[np.bool_], NDArray[np.uint32], NDArray[np.floating[Any]]]:
    """(valid_input_index, valid_output_index, index_array, distance_array).

    There is a row for each valid target. Indices count the valid source pixels, and their number means no neighbour.
    Distances are chords in metres, rounded to float32 if the source's geolocation is float32. `epsilon`,
    `reduce_data`, `nprocs` and `segments` have no effect.
    """
    source, target = places_of(source_geo_def, "source"), places_of(target_geo_def, "target")
    found = search(source, target, radius_of_influence, neighbours, device)
    valid_input, valid_output = (has_position(each.positions).reshape(-1) for each in (source, target))
    rows = slice(None) if valid_output.all() else valid_output
    picks, arcs = (part.reshape(-1, neighbours)[rows] for part in (found.indices, found.distances))
    indices = ranks(valid_input, valid_input.sum(), np.uint32)[picks]
    distances = chords(arcs).astype(distance_type(source_geo_def), copy=False)
    if neighbours == 1:
        return valid_input, valid_output, indices[:, 0], distances[:, 0]
    return valid_input, valid_output, indices, distances


class _Sample(NamedTuple):
    """Each of shape (targets, channels)."""

    values: Any
    found: Any
    hidden: Any
    spread: Any
    count: Any


def _weigh(
    image: Any, indices: Any, distances: Any, functions: Sequence[Any], *, with_spread: bool, may_be_narrow: bool
) -> _Sample:
    """`image` is (pixels + 1, channels), and its last row of zeros stands for no neighbour."""
    present: Any = indices < len(image) - 1
    reach = np.where(present, distances, 1).reshape(-1)
    by_identity = {
        key: np.broadcast_to(function(reach), reach.shape).reshape(present.shape) * present
        for key, function in dict(zip(map(id, functions), functions, strict=True)).items()
    }
    weights = np.stack([by_identity[id(function)] for function in functions], axis=-1)
    # As in pyresample, the result has the type of a weight times a value. The sums are float64 all the same.
    dtype = np.result_type(weights.dtype if may_be_narrow and weights.dtype.kind == "f" else np.float64, image.dtype)
    weights = weights.astype(np.float64, copy=False)
    values = np.ma.getdata(image)[indices]
    total = weights.sum(axis=1)
    count = np.broadcast_to(present.sum(axis=1, keepdims=True), total.shape)
    hidden = spread = np.zeros(total.shape, bool)
    if np.ma.isMaskedArray(image):
        hidden = (np.ma.getmaskarray(image)[indices] & (weights != 0)).any(axis=1)
    with np.errstate(invalid="ignore", divide="ignore"):
        mean = np.einsum("tnc,tnc->tc", weights, values) / total
        if with_spread:
            # The unbiased variance for reliability weights.
            scatter = np.einsum("tnc,tnc->tc", weights, (values - mean[:, None]) ** 2)
            spread = np.where(count > 1, np.sqrt(scatter * total / (total**2 - (weights**2).sum(axis=1))), np.nan)
    return _Sample(mean.astype(dtype, copy=False), total > 0, hidden, spread, count)


def _nearest(image: Any, indices: Any) -> _Sample:
    found = np.broadcast_to((indices < len(image) - 1)[:, None], (len(indices), image.shape[1]))
    return _Sample(np.ma.getdata(image)[indices], found, np.ma.getmaskarray(image)[indices], np.nan, found)


def _weigh_in_blocks(image: Any, indices: Any, distances: Any, functions: Sequence[Any], **options: bool) -> _Sample:
    blocks = [slice(first, first + _ROWS_AT_ONCE) for first in range(0, max(len(indices), 1), _ROWS_AT_ONCE)]
    parts = [_weigh(image, indices[block], distances[block], functions, **options) for block in blocks]
    return _Sample(*map(np.concatenate, zip(*parts, strict=True)))


def _functions(resample_type: str, weight_funcs: WeightFunctions | None, channels: int) -> Sequence[Any]:
    if resample_type not in ("nn", "custom"):
        raise TypeError(f"resample_type must be 'nn' or 'custom', not {resample_type!r}")
    if resample_type == "nn":
        return []
    if weight_funcs is None:
        raise ValueError("custom resampling needs weight_funcs")
    functions = list(weight_funcs) if isinstance(weight_funcs, Sequence) else [weight_funcs] * channels
    if not all(map(callable, functions)):
        raise TypeError("weight_funcs must be a function, or a list of functions")
    if len(functions) < channels:
        raise ValueError(f"data has {channels} channels, but there are {len(functions)} weight functions")
    return functions[:channels]


def get_sample_from_neighbour_info(
    resample_type: str,
    output_shape: Sequence[int],
    data: Any,
    valid_input_index: NDArray[np.bool_],
    valid_output_index: NDArray[np.bool_],
    index_array: NDArray[Any],
    distance_array: NDArray[Any] | None = None,
    weight_funcs: WeightFunctions | None = None,
    fill_value: Any = 0,
    with_uncert: bool = False,
) -> Any:
    """Resample `data`, channels last, with what `get_neighbour_info` gave, ours or pyresample's.

    `resample_type` is "nn" or "custom". `fill_value=None` gives a masked array. `with_uncert` gives
    (result, standard deviation, count).
    """
    rows = pixel_rows(data, valid_input_index.size)
    image = rows.reshape(len(rows), -1)[valid_input_index]
    is_masked = np.ma.is_masked(image)
    channels = image.shape[1]
    padded = (np.ma if is_masked else np).concatenate([image, np.zeros((1, channels), image.dtype)])
    functions = _functions(resample_type, weight_funcs, channels)
    if index_array.ndim > 1 and (resample_type == "nn" or distance_array is None):
        raise ValueError("an index_array of several neighbours needs 'custom' resampling, and a distance_array")
    indices = np.minimum(index_array, len(image))
    padded = padded if is_masked else np.asarray(padded)
    if index_array.ndim == 1:
        sample = _nearest(padded, indices)
    else:
        is_plain = rows.ndim == 1 and not is_masked  # pyresample's weights for channels or a mask are float64
        sample = _weigh_in_blocks(
            padded, indices, distance_array, functions, with_spread=with_uncert, may_be_narrow=is_plain
        )

    def spread_out(part: Any, empty: Any, dtype: Any) -> Any:
        whole = np.full((valid_output_index.size, channels), empty, dtype)
        whole[valid_output_index] = part
        return whole.reshape(*output_shape, *rows.shape[1:])

    hidden = spread_out(sample.hidden, False, bool) if is_masked else None
    result = finish(
        spread_out(sample.values, 0, sample.values.dtype), spread_out(sample.found, False, bool), hidden, fill_value
    )
    if not with_uncert:
        return result
    spread, count = spread_out(sample.spread, np.nan, float), spread_out(sample.count, 0, float)
    if np.ma.isMaskedArray(result):
        count = np.ma.MaskedArray(count, result.mask)
    return result, np.ma.MaskedArray(spread, np.isnan(spread) | np.ma.getmaskarray(result)), count
