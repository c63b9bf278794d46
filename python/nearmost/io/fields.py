"""Finds the coordinates among named fields."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def coordinate_fields(records: NDArray[Any]) -> NDArray[Any]:
    """The fields x, y and, if there is one, z, in any letter case, as columns."""
    names = records.dtype.names or ()
    matches = [[name for name in names if name.lower() == axis] for axis in "xyz"]
    if not (matches[0] and matches[1]) or any(len(found) > 1 for found in matches):
        raise ValueError(f"expected one field each named x, y and maybe z, but found {', '.join(names) or 'none'}")
    columns = [records[found[0]] for found in matches if found]
    if any(column.ndim != 1 or column.dtype.kind not in "iuf" for column in columns):
        raise ValueError("the fields x, y and z must each hold one number to a row")
    return np.stack(columns, axis=1)
