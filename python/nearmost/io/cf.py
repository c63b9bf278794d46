"""Stored values to physical ones: the one decoder of NetCDF and HDF5.

netCDF4 scales by NumPy's promotion rules, which differ between releases, and xarray knows no valid range and turns
integers into floats. Neither reads HDF-EOS's spellings, so the rules are here.
"""

import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..geo._fill import as_stored

Warn = Callable[[str], object]

# What NetCDF leaves in cells that nobody wrote.
_UNWRITTEN_FLOAT = 9.969209968386869e36
# CF's name comes first. The others are those of HDF-EOS, GPM and JAXA.
_SCALE = ("scale_factor", "ScaleFactor", "SCALE FACTOR", "Scale_Factor")
_OFFSET = ("add_offset", "Offset", "AddOffset", "Add_Offset")
_FILLS = ("_FillValue", "missing_value", "MissingValue", "FillValue", "fill_value", "CodeMissingValue")
_RANGE = ("valid_range", "ValidRange")
# Producers differ on whether these multiply or divide, and on what comes first.
_OTHER_PACKING = re.compile(r"(?i)(\w+_)?(scales?|scale_?factor|scaling(_?factor)?)|slope|gain")
_HDF4_MARKS = ("calibrated_nt", "Cell_Along_Swath_Sampling")
_REACH_SLACK = 0.1


class _Attributes:
    def __init__(self, attributes: Mapping[str, Any], warn: Warn) -> None:
        self.all, self.warn = attributes, warn

    def first(self, *names: str) -> str:
        return next((name for name in names if name in self.all), names[0])

    def numbers(self, name: str, count: int | None = None, *, is_needed: bool = False) -> NDArray[Any]:
        """An attribute's values; none if it is absent."""
        if name not in self.all:
            return np.empty(0)
        given = self.all[name]
        values = np.ravel(given)
        if values.dtype.kind in "SUO":
            values = _parsed(" ".join(each.decode() if isinstance(each, bytes) else str(each) for each in values))
            if values.size and count in (None, len(values)) and name != "CodeMissingValue":  # which is always text
                self.warn(f"its {name} is text, which is read as {' and '.join(map(str, values))}")
        if values.dtype.kind in "iuf" and values.size and count in (None, len(values)):
            return values
        problem = f"its {name} is {given!r}, not {({1: 'a number', 2: 'two numbers'}).get(count or 0, 'numbers')}"
        if is_needed:
            raise ValueError(problem)
        self.warn(f"{problem}, and is not applied")
        return np.empty(0)


def _parsed(text: str) -> NDArray[Any]:
    """As in "0, 100" or ncdump's "-999.f"; none if it is anything else."""
    words = [re.sub(r"(?<=[\d.])[bsflBSFL]$", "", word) for word in re.findall(r"[^\s,;()\[\]]+", text)]
    try:
        return np.array([int(word) if word.lstrip("+-").isdecimal() else float(word) for word in words])
    except ValueError:
        return np.empty(0)


def _with_sign(stored: NDArray[Any], attributes: Mapping[str, Any]) -> NDArray[Any]:
    stated = np.ravel(attributes.get("_Unsigned", "")).astype(str)
    kind = {"true": "u", "false": "i"}.get("".join(stated).lower())
    is_other = kind and stored.dtype.kind in "iu" and stored.dtype.kind != kind
    return stored.view(f"{stored.dtype.byteorder}{kind}{stored.itemsize}") if is_other else stored


def in_stored_type(values: NDArray[Any], dtype: np.dtype[Any]) -> list[Any]:
    """Attributes as they compare with stored values under any NumPy: rounded alike, or as Python's exact numbers."""
    if dtype.kind == "f":
        with np.errstate(over="ignore"):
            return list(values.astype(dtype))
    # A wider type means the number itself, as a valid_min of -1 does on bytes.
    return [np.asarray(as_stored(each, dtype) if values.itemsize <= dtype.itemsize else each).item() for each in values]


def _packing(found: _Attributes) -> tuple[NDArray[Any], NDArray[Any]]:
    """The scale and the offset, each of one number or none."""
    names = found.first(*_SCALE), found.first(*_OFFSET)
    scale = found.numbers(names[0], 1, is_needed=names[0] == _SCALE[0])
    # Alone, a plain Offset could mean anything.
    has_offset = names[1] != "Offset" or (scale.size and names[0] != _SCALE[0])
    offset = found.numbers(names[1], 1, is_needed=names[1] == _OFFSET[0]) if has_offset else np.empty(0)
    if not (np.isfinite(scale).all() and scale.all() and np.isfinite(offset).all()):
        raise ValueError(
            f"its {names[0]} and {names[1]} are {scale.tolist()} and {offset.tolist()}, which lose every value"
        )
    for name, value in found.all.items():
        is_other = not scale.size and name not in _SCALE and _OTHER_PACKING.fullmatch(str(name))
        if is_other and np.asarray(value).dtype.kind in "iuf" and np.any(np.asarray(value) != 1):
            found.warn(f"its {name} is not a CF scale_factor and is not applied, so its values are as they are stored")
    if offset.any() and (scale != 1).any() and any(name in found.all for name in _HDF4_MARKS):
        found.warn(
            "it is read as stored × scale_factor + add_offset, but some MODIS products subtract the offset first"
        )
    return scale, offset


def _unpacked(stored: NDArray[Any], scale: NDArray[Any], offset: NDArray[Any]) -> NDArray[Any]:
    if not ((scale != 1).any() or offset.any()):
        return stored
    # From types alone: before NumPy 2, a scalar's value had a say.
    dtype = np.result_type(np.float32, stored.dtype, *(part.dtype for part in (scale, offset) if part.size))
    values = stored.astype(dtype)
    with np.errstate(over="ignore"):  # of fills
        values *= dtype.type(scale[0] if scale.size else 1)
        values += dtype.type(offset[0] if offset.size else 0)
    return values


def _filled(stored: NDArray[Any], found: _Attributes, unwritten: Any, is_packed: bool) -> NDArray[np.bool_]:
    fills = [each for name in _FILLS for each in in_stored_type(found.numbers(name), stored.dtype)]
    if stored.dtype.kind == "f" and stored.itemsize > 2:
        fills.append(stored.dtype.type(_UNWRITTEN_FLOAT))
    if unwritten is not None and "_FillValue" not in found.all:
        [unwritten] = in_stored_type(np.ravel(unwritten), stored.dtype)
        if stored.itemsize > 1 or is_packed:
            fills.append(unwritten)
        elif count := np.count_nonzero(stored == unwritten):  # plain bytes often use every value
            found.warn(
                f"{count:,} cells hold {unwritten}, as unwritten ones do, but are data since it has no _FillValue"
            )
    missing = np.zeros(stored.shape, bool)
    for fill in fills:
        missing |= stored == fill
    return missing


def _outside(values: NDArray[Any], low: list[Any], high: list[Any]) -> NDArray[np.bool_]:
    outside = np.zeros(values.shape, bool)
    for limits, is_beyond in ((low, np.less), (high, np.greater)):
        for limit in limits:
            outside |= is_beyond(values, limit)
    return outside


def _out_of_range(
    stored: NDArray[Any], values: NDArray[Any], reach: NDArray[Any], missing: NDArray[np.bool_], found: _Attributes
) -> NDArray[np.bool_] | bool:
    """`reach` is the least and the greatest value that the stored type can stand for."""
    both = found.numbers(found.first(*_RANGE), 2)
    ends = (both[:1], both[1:]) if both.size else (found.numbers("valid_min", 1), found.numbers("valid_max", 1))
    low, high = (in_stored_type(end, stored.dtype) for end in ends)
    if not (low or high):
        return False
    stated = f"its valid range, {low[0] if low else 'any'} to {high[0] if high else 'any'},"
    bits = found.numbers("flag_masks") if "flag_masks" in found.all and stored.dtype.kind in "iu" else np.empty(0)
    if high and bits.size and max(in_stored_type(bits, np.dtype(f"u{stored.itemsize}"))) > high[0]:
        found.warn(f"{stated} leaves out some of its own flag_masks, and is not applied")
        return False
    if low and high and low[0] > high[0]:
        found.warn(f"{stated} is empty, and is not applied")
        return False
    outside = _outside(stored, low, high)
    if values is stored or stored.dtype.kind == "f" or all(end.dtype.kind != "f" for end in ends if end.size):
        return outside

    # CF gives the range of packed integers in their own type. Producers who give floats mean it either way.
    unpacked, limits, held = _outside(values, low, high), np.array(low + high, float), np.iinfo(stored.dtype)
    if not ((limits == limits.round()) & (limits >= held.min) & (limits <= held.max)).all():
        return unpacked
    slack = _REACH_SLACK * np.ptp(reach)
    is_unpacked = bool(((limits >= reach.min() - slack) & (limits <= reach.max() + slack)).all())
    if ((unpacked if is_unpacked else outside) | missing).all():
        is_unpacked = not is_unpacked
    if ((outside != unpacked) & ~missing).any():
        found.warn(f"{stated} is in floats, and is applied {'after' if is_unpacked else 'before'} the scale and offset")
    return unpacked if is_unpacked else outside


def decode(
    stored: NDArray[Any], attributes: Mapping[str, Any], warn: Warn, *, unwritten: Any = None, has_range: bool = True
) -> Any:
    """A masked array: scaled and offset, without fill and values outside the valid range.

    Integers that have no scale or offset stay integers. `unwritten` is the value of cells that nobody wrote, if the
    format has one. `warn` hears of whatever was doubtful.
    """
    if stored.dtype.kind not in "biuf":
        raise ValueError("it does not hold numbers")
    found, stored = _Attributes(attributes, warn), _with_sign(stored, attributes)
    packing = _packing(found)
    values = _unpacked(stored, *packing)
    missing = _filled(stored, found, unwritten, values is not stored)
    if has_range and stored.dtype.kind != "b":
        held = np.iinfo(stored.dtype if stored.dtype.kind in "iu" else np.int8)
        reach = _unpacked(np.array([held.min, held.max], float), *packing)
        had_data = not missing.all()
        missing |= _out_of_range(stored, values, reach, missing, found)
        if had_data and missing.all():
            warn("all of its values are outside its valid range")
    return np.ma.MaskedArray(values, missing)
