"""Sorts a dataset's variables by the pixels that they lie on."""

import warnings
from typing import Any, NamedTuple

import xarray

from .._warnings import warn
from ..geo._geometry import Geometry, geometry, is_mapping, marks


class Sheet(NamedTuple):
    """Variables on one geolocation."""

    source: Geometry
    steps: tuple[Any, ...]  # the dimensions along which its positions move
    dims: tuple[Any, ...]  # of the pixels
    model: Any  # the first of the variables
    variables: dict[Any, Any]

    @classmethod
    def of(cls, source: Geometry, model: Any) -> "Sheet":
        # The variables come with their geolocation, so they cannot be turned against it.
        source = source._replace(layout=source.layout._replace(probes=None))
        dims = source.layout.dims_in(model, str(model.name))
        return cls(source, dims[: source.step_axes], dims[source.step_axes :], model, {})


def _geolocation(dataset: Any) -> set[Any]:
    """The variables that say where the pixels are, which the target's take the place of."""

    def is_position(name: Any, variable: Any) -> bool:
        is_axis = variable.dims == (name,) and any(marks.runs_along(name, variable, role) for role in "xy")
        return bool(variable.ndim) and (marks.is_angle(name, variable) or is_axis or marks.is_on_map(variable))

    found = {name: each for name, each in dataset.variables.items() if is_position(name, each)}
    mappings = {name for name, each in dataset.variables.items() if each.size == 1 and is_mapping(each)}
    return {*found, *(marks.text(each, "bounds") for each in found.values()), *mappings}


def _area(dataset: Any, variable: Any) -> Any:
    area = variable.attrs.get("area", dataset.attrs.get("area"))
    return area if hasattr(area, "get_lonlats") else None


def _new_sheet(dataset: Any, variable: Any) -> Sheet:
    area = _area(dataset, variable)
    return Sheet.of(geometry(dataset if area is None else area, "source", variable), variable)


def _names_the_same(dataset: Any, one: Any, other: Any) -> bool:
    """Of two variables on the same dimensions: whether nothing says that they lie in different places."""

    def places(variable: Any) -> set[str]:
        return {name for name in marks.text(variable, "coordinates").split() if name in dataset.variables} & angles

    angles, areas = _geolocation(dataset), (_area(dataset, one), _area(dataset, other))
    is_same_area = areas[0] is areas[1] or any(area is None for area in areas) or areas[0] == areas[1]
    return is_same_area and (places(one) == places(other) or not (places(one) and places(other)))


def _spread(variable: Any, sheet: Sheet) -> Any:
    """Over all the pixels, as the time of a scan is."""
    lacking = {dim: sheet.model.sizes[dim] for dim in sheet.steps + sheet.dims if dim not in variable.dims}
    if not lacking:
        return variable
    sizes = {**variable.sizes, **lacking}
    order = [dim for dim in sizes if dim not in sheet.dims] + list(sheet.dims)
    values = variable.variable.to_base_variable().set_dims({dim: sizes[dim] for dim in order})
    labels = {dim: sheet.model.coords[dim] for dim in values.dims if dim in sheet.model.indexes}
    spread = xarray.DataArray(values, labels)
    spread.name, spread.encoding = variable.name, variable.encoding
    return spread


def _place(dataset: Any, variable: Any, sheets: list[Sheet]) -> bool:
    own = set(variable.dims)
    for sheet in sheets:
        is_whole = own >= set(sheet.dims)
        is_part = bool(own & set(sheet.dims)) and own <= set(sheet.model.dims)
        if _names_the_same(dataset, variable, sheet.model) if is_whole else is_part:
            sheet.variables[variable.name] = _spread(variable, sheet)
            return True
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error", UserWarning)  # which a pairing by shapes alone draws
            sheets.append(_new_sheet(dataset, variable))
    except (ValueError, UserWarning):
        return False
    sheets[-1].variables[variable.name] = variable
    return True


def _first_sheet(dataset: Any, variables: list[Any]) -> Sheet:
    if not variables:
        raise ValueError("the Dataset holds no variable but its geolocation")
    errors = []
    for variable in (each for each in variables if each.ndim >= min(variables[0].ndim, 2)):
        try:
            return _new_sheet(dataset, variable)
        except ValueError as error:
            errors.append(error)
    raise errors[0]


def sort_variables(dataset: Any) -> tuple[list[Sheet], list[Any]]:
    """Also gives the names of the variables that have nothing to do with any pixels."""
    positions = _geolocation(dataset)
    variables = [dataset[name] for name in dataset.variables if name not in positions]
    largest = sorted(variables, key=lambda each: (each.name in dataset.coords, -each.ndim, -each.size))
    sheets, apart, lost = [_first_sheet(dataset, largest)], [], []
    for variable in largest:
        is_label = variable.dims == (variable.name,) and variable.dtype.kind not in "Mm"
        if variable.ndim and not is_label and _place(dataset, variable, sheets):
            continue
        if not any(set(variable.dims) & set(sheet.dims) for sheet in sheets):
            apart.append(variable.name)
        elif not is_label:
            lost.append(str(variable.name))
    if lost:
        warn(f"left out, since no geolocation was found for them: {', '.join(lost)}")
    pixels = {dim for sheet in sheets for dim in sheet.dims}
    return sheets, [name for name in apart if not pixels & set(dataset[name].dims)]


def own_sheet(data: Any) -> Sheet:
    """Of a DataArray, which is under the key None, with its other coordinates that lie on its pixels."""
    sheet = Sheet.of(geometry(data, "source"), data)
    sheet.variables[None] = data
    positions = _geolocation(data.coords.to_dataset())
    for name, each in data.coords.items():
        is_wanted = name not in positions and each.dtype.kind in ("Mm" if name in data.dims else "biufMm")
        if is_wanted and set(each.dims) & set(sheet.dims):
            sheet.variables[name] = _spread(each, sheet)
    return sheet
