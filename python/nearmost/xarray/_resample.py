"""Resampling a DataArray or a Dataset that brings its own geolocation."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import xarray

from .. import _options
from .._devices import Device
from .._extras import require
from .._warnings import warn
from ..geo._cells import statistic_type
from ..geo._geometry import Geometry, is_labelled, marks
from ..geo._labels import as_count, label_image
from ..geo._methods import NEAREST, USUAL_POWER, Method
from ..geo._spacing import Spacing
from ..geo._stream import Job
from ..geo._values import bare_values, masks_for, result_fill
from ..geo._variables import Way, choose_way, resample_all, usual_radius, way_for
from ._sorting import Sheet, own_sheet, sort_variables
from ._targets import read_target

_NO_TIME = np.iinfo(np.int64).min
_PACKING = ("dtype", "scale_factor", "add_offset", "_FillValue", "_Unsigned")
_RANGES = ("valid_range", "valid_min", "valid_max")


class _Item(NamedTuple):
    given: Any
    arranged: Any  # with times as integers
    way: Way
    fill: Any


def _item(given: Any, source: Geometry, way: Way, fill_value: Any) -> _Item:
    arranged = source.layout.arrange(given, str(given.name), stays_lazy=True)
    if given.dtype.kind in "Mm":
        arranged, fill_value = arranged.astype(np.int64).assign_attrs(_FillValue=_NO_TIME), None
    own = arranged.dtype.name
    if arranged.dtype.kind == "c" and isinstance(way, Method):
        dtype = own
    else:
        dtype = way.result_type(own) if isinstance(way, Method) else statistic_type(way, own)
    try:
        fill = None if way == "count" else result_fill(arranged, np.dtype(dtype), fill_value)
    except ValueError as error:
        raise ValueError(f"{given.name or 'data'}: {error}") from None
    return _Item(given, arranged, way, fill)


def _items(sheet: Sheet, way: Way, fill_values: Mapping[Any, Any]) -> dict[Any, _Item]:
    items, senseless, texts = {}, [], []
    for name, given in sheet.variables.items():
        if way in ("count", "sum") and name in sheet.model.coords:  # which would no longer label anything
            continue
        own = way_for(way, given.attrs, given.dtype)
        if given.dtype.kind not in "biufcMm":
            texts.append(str(given.name))
        elif own is None:
            senseless.append(str(given.name))
        else:
            items[name] = _item(given, sheet.source, own, fill_values.get(name))
    for names, reason in ((texts, "they hold neither numbers nor times"), (senseless, f"flags or times have no {way}")):
        if names and (not items or (None in sheet.variables and None not in items)):
            raise ValueError(f"{', '.join(names)} cannot be resampled, since {reason}")
        if names:
            warn(f"left out, since {reason}: {', '.join(names)}")
    return items


def _at_once(job: Job, source: Geometry, items: list[_Item], mask: Any) -> list[Any]:
    def values(item: _Item) -> Any:
        bare = np.asanyarray(bare_values(item.arranged))
        return bare if item.fill != item.fill else np.ma.asarray(bare)

    return resample_all(job, source, [values(item) for item in items], [item.way for item in items], mask)


def _lazily(job: Job, source: Geometry, items: list[_Item], mask: Any) -> list[Any]:
    lazy, target = require("nearmost.dask", "resampling lazy arrays"), job.target
    methods = [item.way for item in items if isinstance(item.way, Method)]
    shared = None
    if len(methods) > 1 and not (job.skip_missing or source.step_axes):
        shared = lazy.Resampler(source, target, job.radius, k=max(methods).k, mask=mask, device=job.device)

    def image(item: _Item) -> Any:
        values, way, common = bare_values(item.arranged), item.way, {"mask": mask, "device": job.device}
        if not isinstance(way, Method):
            return lazy.aggregate(source, values, target, way, fill_value=item.fill, **common)
        if shared:
            return shared._resample(values, way, item.fill)
        common |= {"skip_missing": job.skip_missing, "fill_value": item.fill}
        return lazy.resample(source, values, target, job.radius, **way.as_arguments(), **common)

    return [image(item) for item in items]


def _labelled(item: _Item, image: Any, source: Geometry, target: Geometry) -> Any:
    given, is_time = item.given, item.given.dtype.kind in "Mm" and item.way != "count"
    image = image if item.fill is None else masks_for(image).filled(image, item.fill)
    fill = None if is_time or image.dtype.kind in "bc" else item.fill
    result = label_image(
        given, item.arranged, source, target, lambda: (image.astype(given.dtype) if is_time else image, fill)
    )
    if item.way == "count":
        return as_count(result)
    # A valid range is in the units of the file's packed values, and so can stay only beside their packing.
    is_packed = any(key in given.encoding for key in _PACKING[1:3])
    keeps_packing = "_FillValue" in given.encoding and "_FillValue" not in result.attrs and item.way != "sum"
    if keeps_packing and not is_time and (is_packed or item.way == NEAREST):
        result.encoding = {key: given.encoding[key] for key in _PACKING if key in given.encoding}
    elif is_packed or item.way == "sum":
        result.attrs = {key: value for key, value in result.attrs.items() if key not in _RANGES}
    return result


def _resample_sheet(
    sheet: Sheet, job: Job, radius: float | None, way: Way, mask: Any, fill_values: Mapping[Any, Any]
) -> dict[Any, Any]:
    source, items = sheet.source, _items(sheet, way, fill_values)
    if radius is None and isinstance(way, Method):
        job = job._replace(radius=usual_radius(Spacing(source, job.device, "give a radius"), way))
    mask = None if mask is None else source.layout.arrange_mask(mask, stays_lazy=True)
    places = [part for side in (source, job.target) if isinstance(side.positions, tuple) for part in side.positions]
    is_lazy = any(hasattr(each, "dask") for each in (*(item.arranged.data for item in items.values()), *places, mask))
    images = (_lazily if is_lazy else _at_once)(job, source.bare(), list(items.values()), mask)
    return {
        name: _labelled(item, image, source, job.target)
        for (name, item), image in zip(items.items(), images, strict=True)
    }


def _beside(name: Any, target: Geometry) -> Any:
    """The target's labels keep their names."""
    return _beside(f"{name}_source", target) if name in target.coordinates or name in target.dims else name


def resample(
    data: Any,
    target: Any,
    radius: float | None = None,
    *,
    method: str | None = None,
    k: int | None = None,
    sigma: float | None = None,
    power: float = USUAL_POWER,
    mask: Any = None,
    skip_missing: bool = False,
    fill_value: Any = None,
    device: str | Device = "auto",
) -> Any:
    """Resample a DataArray, or every variable of a Dataset, from its own geolocation. It is lazy if its input is.

    `method` is one of `nearmost.geo.resample`'s, or a statistic of `nearmost.geo.aggregate`, which takes no radius.
    Flags and decoded times are never interpolated. By default `radius` is about one source pixel, and `k` is 8. For a
    Dataset, `fill_value` may be a dict by variable. The other arguments are those of `nearmost.geo.resample`.
    """
    if not (is_labelled(data) or marks.is_dataset(data)):
        raise TypeError(f"data must be a DataArray or a Dataset, not {type(data).__name__}; geo.resample takes arrays")
    way = choose_way(method, k, sigma, power)
    if radius is not None and not isinstance(way, Method):
        raise ValueError(f"radius does not go with {way}, which takes all the pixels of a cell")
    onto = read_target(target)
    job = Job(onto, 0.0 if radius is None else _options.distance(radius, "radius"), bool(skip_missing), device)
    if is_labelled(data):
        images = _resample_sheet(own_sheet(data), job, radius, way, mask, {None: fill_value})
        return images.pop(None).assign_coords({_beside(name, onto): each.variable for name, each in images.items()})

    fill_values = fill_value if isinstance(fill_value, Mapping) else dict.fromkeys(data.data_vars, fill_value)
    if unknown := [str(name) for name in fill_values if name not in data.variables]:
        raise ValueError(f"fill_value names {', '.join(unknown)}, which the Dataset does not hold")
    sheets, apart = sort_variables(data)
    found = {name: data.variables[name] for name in apart}
    for sheet in sheets:
        found |= {
            name: each.variable for name, each in _resample_sheet(sheet, job, radius, way, mask, fill_values).items()
        }
    variables = {_beside(name, onto): found[name] for name in data.data_vars if name in found}
    coordinates = {_beside(name, onto): found[name] for name in data.coords if name in found}
    attributes = {key: value for key, value in data.attrs.items() if key != "area"}
    return xarray.Dataset(variables, {**coordinates, **onto.coordinates}, attributes)
