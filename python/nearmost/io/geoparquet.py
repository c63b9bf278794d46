"""The geometry of GeoParquet and GeoArrow: which column it is, its CRS, and the coordinates of its points."""

import json
import struct
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .faults import Refusal
from .names import SPACE
from .table import System

_DEGREES = "OGC:CRS84"
# The WKB types of a point, in ISO's numbering and PostGIS's, and how many of x, y and z each has.
_POINT_TYPES = {1: 2, 1001: 3, 2001: 2, 3001: 3, 0x80000001: 3, 0x40000001: 2, 0xC0000001: 3}
_HAS_SRID = 0x20000000
_WKB_HEAD_BYTES = 5


class Geometry(NamedTuple):
    column: str
    system: System | None


def _geometry(column: str, crs: Any) -> Geometry:
    return Geometry(column, System(crs if isinstance(crs, str) else json.dumps(crs)) if crs else None)


def find_geometry(file: Any) -> Geometry | None:
    schema = file.schema_arrow
    geo = json.loads((schema.metadata or {}).get(b"geo", "{}"))
    if (name := geo.get("primary_column")) in schema.names:
        return _geometry(name, geo["columns"][name].get("crs", _DEGREES))
    for field in schema:
        said = field.metadata or {}
        if said.get(b"ARROW:extension:name") in (b"geoarrow.wkb", b"geoarrow.point"):
            return _geometry(field.name, json.loads(said.get(b"ARROW:extension:metadata") or "{}").get("crs"))
    for column in map(file.schema.column, range(len(file.schema))):
        if column.path in schema.names and str(column.logical_type).startswith(("Geometry", "Geography")):
            return _geometry(column.path, json.loads(column.logical_type.to_json()).get("crs") or _DEGREES)
    return None


def _wkb_layout(wkb: bytes) -> tuple[str, int, int]:
    """The struct code of a point's numbers, how many are x, y and z (0 for another shape), and where they start."""
    code = int.from_bytes(wkb[1:_WKB_HEAD_BYTES], "little" if wkb[0] else "big")
    return (
        "<d" if wkb[0] else ">d",
        _POINT_TYPES.get(code & ~_HAS_SRID, 0),
        _WKB_HEAD_BYTES + 4 * bool(code & _HAS_SRID),
    )


def dimensions(column: Any) -> int:
    """Of its first point; 0 if it holds other shapes."""
    first = next((each for each in column.to_pylist() if each), [0, 0])
    if isinstance(first, bytes):
        return _wkb_layout(first)[1]
    if isinstance(first, dict):
        return 2 + ("z" in first)
    return 0 if isinstance(first[0], list | dict) else min(len(first), 3) - str(column.type).count("xym:")


def coordinate(column: Any, axis: int, first_row: int) -> NDArray[np.float64]:
    """NaN for a null or an empty point."""
    if str(column.type).startswith("struct"):
        return np.asarray(column.flatten()[column.type.get_field_index(SPACE[axis])], np.float64)
    values = np.full(len(column), np.nan)
    for row, point in enumerate(column.to_pylist()):
        if isinstance(point, bytes):
            code, count, start = _wkb_layout(point)
            if count <= axis:
                problem = (
                    f"has no {SPACE[axis]}; choose with --columns" if count else "is not a point; keep only the points"
                )
                raise Refusal(f"the geometry of row {first_row + row} {problem}")
            values[row] = struct.unpack_from(code, point, start + 8 * axis)[0]
        elif point:
            values[row] = point[axis]
    return values
