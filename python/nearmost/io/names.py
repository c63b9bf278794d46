"""What a column's name says about it."""

import re
from collections.abc import Sequence

PLACE = ("lon", "lat")
SPACE = ("x", "y", "z")
_AXES = {"x": "x", "y": "y", "z": "z", "lat": "lat", "latitude": "lat"} | dict.fromkeys(
    ("lon", "long", "lng", "longitude"), "lon"
)
_UNIT = re.compile(r"[(\[].*[)\]]")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|[^\W\d_]+")
_NOT_DEGREES = {"rad", "radian", "radians", "min", "sec", "minutes", "seconds", "dms", "err", "error", "std", "sigma"}
_NOT_DEGREES |= {"w", "west", "s", "south"}  # the sign would be the wrong way round
_ANGLE_PARTS = {"min", "mins", "minute", "minutes", "sec", "secs", "second", "seconds"}
_ANGLE_PARTS |= {"ns", "ew", "hem", "hemi", "hemisphere", "dir", "direction", "ref", "sign"}
_ID_WORDS = {"no", "nr", "id", "idx", "index", "uid", "uuid", "unnamed"}
_ID_NAMES = {"", "#", "name", "key", "number", "row", "fid", "gid", "objectid", "rowid", "pointid", "code", "zip"}
_ATTRIBUTES = {"label", "class", "classification", "cluster", "target", "intensity", "rgb", "rgba", "color", "colour"}
_COLOURS = [("r", "g", "b", "a"), ("red", "green", "blue", "alpha")]


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


def key(name: str) -> str:
    """Two columns with one key are the same coordinate."""
    plain = name.strip().casefold()
    return _AXES.get(plain.strip("'"), plain)


def unit(name: str) -> str:
    """Of length, as in X (km) or z_ft; empty if there is none."""
    return next((word for word in _words(name)[1:][-1:] if word in ("mm", "cm", "m", "km", "ft")), "")


def _exact(name: str) -> tuple[str, str] | None:
    return (key(name), "") if key(name) in _AXES else None


def _with_unit(name: str) -> tuple[str, str] | None:
    """As in X (m), x_m or lat [°]."""
    plain = re.sub(r"(?i)[ _](m|ft|mm|km|coord|coordinate)$|°", "", _UNIT.sub("", name).strip())
    return None if _NOT_DEGREES.intersection(_words(name)) else _exact(plain)


def _qualified(name: str) -> tuple[str, str] | None:
    """As in stop_lat or decimalLongitude: the axis, and the rest of the name, which the other axis must share."""
    words = _words(name)
    axes = [_AXES[word] for word in words if _AXES.get(word) in PLACE]
    if len(axes) != 1 or _NOT_DEGREES.intersection(words):
        return None
    return axes[0], " ".join(word for word in words if _AXES.get(word) not in PLACE)


def find_axes(names: Sequence[str], axes: Sequence[str]) -> list[list[int]] | None:
    """For each of the axes that is there, the columns that claim to be it. None without the first two."""
    found: dict[str, list[int]] = {}
    for spelling in (_exact, _with_unit, _qualified):
        claims = [(position, *claim) for position, claim in enumerate(map(spelling, names)) if claim]
        paired = set.intersection(*({rest for _, axis, rest in claims if axis == each} for each in axes[:2])) | {""}
        for each in axes:
            found[each] = found.get(each) or [at for at, axis, rest in claims if axis == each and rest in paired]
    return [found[each] for each in axes if found[each]] if found[axes[0]] and found[axes[1]] else None


def has_axes(names: Sequence[str]) -> bool:
    return bool(find_axes(names, SPACE) or find_axes(names, PLACE))


def hints_at_place(name: str) -> bool:
    return any(_AXES.get(word) in PLACE and word != "long" for word in _words(name))


def is_part_of_angle(name: str, is_beside: bool) -> bool:
    """As in lat_min or LonHemisphere; or a bare min or NS, if it stands just after a coordinate."""
    words = _words(name.replace("/", ""))
    rest = [word for word in words if _AXES.get(word) not in PLACE and not word.isdecimal()]
    return bool(_ANGLE_PARTS.intersection(rest)) and (len(rest) < len(words) or (is_beside and len(rest) == 1))


def is_id(name: str) -> bool:
    return key(name).rstrip(".") in _ID_NAMES or bool(_ID_WORDS.intersection(_words(name)))


def attributes(names: Sequence[str]) -> set[int]:
    """The columns named as ids, labels or colours."""
    keys = [key(name) for name in names]
    known = _ATTRIBUTES.union(*(colour for colour in _COLOURS if set(colour[:3]) <= set(keys)))
    return {position for position, name in enumerate(names) if keys[position] in known or is_id(name)}
