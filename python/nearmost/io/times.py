"""Times that are stored as numbers, in units such as "seconds since 2020-01-01"."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from .._extras import require


def decoded_times(variable: Any) -> Any:
    """Its values as dates. They stay numbers if its units are no time, or one that no calendar has."""
    xarray = require("xarray", "reading times")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            stored = xarray.Dataset({"times": variable})
            return xarray.decode_cf(stored, concat_characters=False, decode_timedelta=False)["times"].values
    except (ValueError, OverflowError):
        return variable.values


def counted_as(values: Any, attributes: Mapping[str, Any], wanted: Mapping[str, Any]) -> Any:
    """Times in the units of other attributes, as floats. None unless both are times of one calendar."""
    variable = require("xarray", "reading times").Variable
    own, other = (
        decoded_times(variable("end", [0, 1], {key: each[key] for key in ("units", "calendar") if key in each}))
        for each in (attributes, wanted)
    )
    if own.dtype.kind not in "MO" or own.dtype.kind != other.dtype.kind:
        return None
    try:
        step, start = (span / (other[1] - other[0]) for span in (own[1] - own[0], own[0] - other[0]))
    except TypeError:
        return None
    return np.ma.asarray(values, float) * step + start
