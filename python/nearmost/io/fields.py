"""Finds the coordinates among named fields."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_SPELLINGS: list[list[tuple[str, ...]]] = [[("x",), ("y",), ("z",)], [("lon", "longitude"), ("lat", "latitude")]]


def coordinate_fields(records: NDArray[Any]) -> NDArray[Any]:
    """As columns: the fields x, y and maybe z, or else longitude and latitude, in any letter case."""
    names = records.dtype.names or ()
    for axes in _SPELLINGS:
        matches = [[name for name in names if name.lower() in axis] for axis in axes]
        if matches[0] and matches[1] and all(len(found) < 2 for found in matches):
            columns = [records[found[0]] for found in matches if found]
            if any(column.ndim != 1 or column.dtype.kind not in "iuf" for column in columns):
                raise ValueError("the coordinate fields must each hold one number to a row")
            return np.stack(columns, axis=1)
    raise ValueError(f"expected fields named x, y and maybe z, or lon and lat, but found {', '.join(names) or 'none'}")
