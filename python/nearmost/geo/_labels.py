"""The dimensions, coordinates and attributes of a resampled image: a DataArray's own, and those of a grid in CF."""

import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ._geometry import Geometry, stale_labels
from ._grid import Grid


def coords_along(like: Any, dims: Sequence[Any]) -> dict[Any, Any]:
    return {name: coord.variable for name, coord in like.coords.items() if set(coord.dims) <= set(dims)}


def labelled(values: Any, like: Any, dims: Sequence[Any], coords: dict[Any, Any]) -> Any:
    result = sys.modules["xarray"].DataArray(values, coords, dims, attrs=dict(like.attrs))
    result.name = like.name  # which would otherwise be the Dask array's
    return result


def label_image(
    data: Any, arranged: Any, source: Geometry, target: Geometry, resample: Callable[[], tuple[Any, Any]]
) -> Any:
    """The target's dimensions take the place of the source's. `resample` gives the image and its fill."""
    split = arranged.ndim - len(source.shape) + source.step_axes
    leading, old, new = arranged.dims[:split], arranged.dims[split:], target.dims
    if set(leading) & set(new):
        raise ValueError(f"the target's dimensions {new} clash with the data's {leading}; rename one of them")
    stale_coords, stale_attributes = stale_labels(data)
    coords = {name: each for name, each in coords_along(arranged, leading).items() if name not in stale_coords}
    image, fill = resample()
    result = labelled(image, data, [*leading, *new], {**coords, **target.coordinates})
    result.attrs = {key: value for key, value in data.attrs.items() if key not in stale_attributes}
    if target.mapping_name:
        result.attrs["grid_mapping"] = target.mapping_name
    if fill is not None and (fill == fill or "_FillValue" in data.attrs):
        result.attrs["_FillValue"] = fill
    kept = [dim for dim in data.dims if dim in leading]
    place = min((data.dims.index(dim) for dim in old if dim in data.dims), default=len(kept))
    return result.transpose(*kept[:place], *new, *kept[place:])


def axis_attributes(grid: Grid) -> dict[str, dict[str, Any]]:
    found = {axis.get("axis"): axis for axis in grid.crs.cs_to_cf()}
    attributes = {name: found.get(name.upper(), {}) for name in "xy"}
    # pyproj labels polar axes by their direction, which is the same for both.
    for name, axis in attributes.items():
        if grid.crs.is_projected:
            units = (axis or next(iter(found.values())))["units"]
            attributes[name] = {"axis": name.upper(), "standard_name": f"projection_{name}_coordinate", "units": units}
    return attributes


def mapping_attributes(grid: Grid) -> Any:
    try:
        return grid.crs.to_cf()
    except KeyError:  # pyproj needs some parameters that PROJ has defaults for
        return {"crs_wkt": grid.crs.to_wkt()}


def count_attributes(attributes: Mapping[str, Any], name: Any) -> dict[str, Any]:
    """With none of those that describe the values that were counted."""
    counted = attributes.get("long_name", name)
    kept = {key: value for key, value in attributes.items() if key == "grid_mapping"}
    return {"long_name": "number of values" + (f" of {counted}" if counted else ""), "units": "1", **kept}


def as_count(image: Any) -> Any:
    image.attrs = count_attributes(image.attrs, image.name)
    return image
