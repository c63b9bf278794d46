"""Obeys the coordinate systems that files state, through pyproj, or says why the distances mean little."""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from .._extras import require
from .names import PLACE, SPACE
from .points import Points
from .table import System, blocks, check_fits

_DEGREES = System("OGC:CRS84")
_MOST_STRETCH = 1.01
_BLOCK_ROW_BYTES = 128


class _Frame(NamedTuple):
    crs: Any  # of x and y
    heights: str | None  # the name of z's datum
    z_metres: float


def _frame(system: System) -> _Frame | None:
    """None for one that cannot be tied to the Earth."""
    pyproj = require("pyproj", "obeying a CRS")
    try:
        crs = pyproj.CRS(system.text)
    except pyproj.exceptions.CRSError:
        return None
    crs, vertical = crs.sub_crs_list[:2] if crs.sub_crs_list[1:] else (crs, None)
    with suppress(pyproj.exceptions.CRSError):
        vertical = pyproj.CRS(system.heights) if system.heights else vertical
    if not (crs.is_projected or crs.is_geographic or crs.is_geocentric):
        return None
    axes = vertical.axis_info if vertical and vertical.is_vertical else crs.axis_info[2 * crs.is_geographic :]
    return _Frame(crs, vertical and vertical.name, system.z_metres or (axes[-1].unit_conversion_factor if axes else 1))


def _noted(points: Points, note: str) -> Points:
    return points._replace(notes=[*points.notes, note])


def _own_frame(points: Points, system: System) -> tuple[Points, _Frame | None]:
    """No frame if the CRS cannot be applied to these columns."""
    frame = _frame(system)
    if frame is None:
        return _noted(points, "its CRS is local or not known"), None
    points = _noted(points, f"CRS {frame.crs.name}, unit {frame.crs.axis_info[0].unit_name}")
    if points.keys not in (SPACE, SPACE[:2]):
        advice = "warning: its CRS is in degrees, which are taken as plain numbers; choose x,y or x,y,z with --columns"
        return _noted(points, advice) if frame.crs.is_geographic and not points.is_places else points, None
    if frame.crs.is_geographic and np.fmax.reduce(np.abs(points.values[:, 1]), initial=0) > 100:  # a pole, in grads
        return _noted(points, "warning: its CRS is in degrees, which its y cannot be, so the CRS is ignored"), None
    return points, frame


def _converted(points: Points, source: _Frame, target: _Frame) -> Points:
    has_z, scale = points.values.shape[1] == 3, source.z_metres / target.z_metres
    if has_z and source.heights and target.heights and source.heights != target.heights:
        points = _noted(points, f"warning: its heights are {source.heights}, but are compared with {target.heights}")
    if source.crs.equals(target.crs, ignore_axis_order=True) and (not has_z or math.isclose(scale, 1)):
        return points
    pyproj, cure = require("pyproj", "obeying a CRS"), "if its CRS is wrong, give --ignore-crs"
    try:
        transform = pyproj.Transformer.from_crs(source.crs, target.crs, always_xy=True).transform
    except pyproj.exceptions.ProjError:
        raise ValueError(
            f"{points.label}: {source.crs.name} cannot be converted to {target.crs.name}; {cure}"
        ) from None
    is_solid = source.crs.is_geocentric or target.crs.is_geocentric
    if is_solid and not has_z:
        raise ValueError(f"{points.label}: a geocentric CRS needs x, y and z; choose them with --columns")
    check_fits(points.values.size * 8)
    values = points.values.astype(np.float64)
    for block in blocks(len(values), _BLOCK_ROW_BYTES):
        part = values[block]
        was_valid = np.isfinite(part).all(axis=1)
        part[:, 2:] *= source.z_metres
        part[:, : 2 + is_solid] = np.transpose(transform(*part.T[: 2 + is_solid]))
        part[:, 2:] /= target.z_metres
        for row in block.start + np.flatnonzero(was_valid & ~np.isfinite(part).all(axis=1))[:1]:
            raise ValueError(f"{points.label}: row {row} has no position in {target.crs.name}; {cure}")
    return _noted(points._replace(values=values), f"converted to {target.crs.name}")


def _distortion(points: Points, frame: _Frame) -> Points:
    unit, pyproj = frame.crs.axis_info[0], require("pyproj", "obeying a CRS")
    if points.values.shape[1] == 3 and not math.isclose(frame.z_metres, unit.unit_conversion_factor, rel_tol=1e-3):
        mix = f"x and y in {unit.unit_name}, but z in units of {frame.z_metres:.4g} m"
        points = _noted(points, f"warning: its CRS has {mix}, and distances mix them; --columns x,y leaves z out")
    with suppress(pyproj.exceptions.ProjError):
        projection = pyproj.Proj(frame.crs)
        x, y = points.values[:: max(1, len(points.values) // 100), :2].T
        factors = projection.get_factors(*projection(x, y, inverse=True))
        scales = np.array([factors.tissot_semimajor, factors.tissot_semiminor])
        stretch = np.exp(np.abs(np.log(scales[np.isfinite(scales) & (scales > 0)])).max(initial=0))
        if stretch > _MOST_STRETCH:
            problem = f"its CRS distorts distances here by up to {stretch - 1:.0%}"
            points = _noted(points, f"warning: {problem}; a search with --lonlat measures on the globe")
    return points


def _geocentric() -> _Frame:
    return _Frame(require("pyproj", "obeying a CRS").CRS("EPSG:4978"), None, 1)


def _reconciled(inputs: Sequence[Points], is_lonlat: bool, is_planar: bool, can_move: bool) -> list[Points]:
    degrees = _frame(_DEGREES)
    pairs = [
        _own_frame(each, each.system) if each.system else (each, degrees if each.is_places else None) for each in inputs
    ]
    first, *others = (each for each, _ in pairs if each.system)
    if any(each.system and not frame for each, frame in pairs):
        doubt = (
            f"warning: its CRS is not that of {first.label}, and is not converted; give both the same CRS and columns"
        )
        differs = bool(others) and others[0].system != first.system
        return [_noted(each, doubt) if differs and each is others[0] else each for each, _ in pairs]
    stated = target = next(frame for each, frame in pairs if each.system and frame)
    width = first.values.shape[1]
    if any(each.values.shape[1] != width for each in inputs):
        return [each for each, _ in pairs]  # which the search refuses
    if degrees and width == 2 and (is_lonlat or any(each.is_places for each in inputs)):
        target = degrees
    elif degrees and target.crs.is_geographic and not is_planar:
        target = degrees if width == 2 else _geocentric() if can_move else target
    found = []
    for each, frame in pairs:
        # With no CRS of its own, an input is in the other's; but --lonlat says that it is in degrees.
        each = _converted(each, frame or (target if is_lonlat else stated), target)
        if target is degrees and each.keys == SPACE[:2]:
            each = each._replace(keys=PLACE)
        elif each.system and target.crs.is_geographic and not is_planar:
            each = _noted(each, "warning: its CRS is in degrees, which are mixed with heights; project it first")
        elif each.system and target.crs.is_projected:
            each = _distortion(each, target)
        found.append(each)
    return found


def reconciled(inputs: Sequence[Points], *, is_lonlat: bool, is_planar: bool, can_move: bool) -> list[Points]:
    """The inputs in one CRS, the first's. Degrees become places or, with heights and `can_move`, geocentric metres."""
    if not any(each.system for each in inputs):
        return list(inputs)
    try:
        return _reconciled(inputs, is_lonlat, is_planar, can_move)
    except ImportError as error:
        return [_noted(each, f"warning: its CRS is ignored: {error}") if each.system else each for each in inputs]
