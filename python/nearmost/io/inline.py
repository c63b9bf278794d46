"""Points typed on the command line: 1,2,3, or lat=48.86,lon=2.35."""

from collections.abc import Sequence

import numpy as np

from .names import PLACE, SPACE, key
from .points import Points
from .text.numbers import parse


def _point(text: str) -> tuple[tuple[str, ...] | None, list[float]]:
    parts = [part.rpartition("=") for part in text.split(",")]
    keys = [key(name) for name, _, _ in parts]
    values = [value for _, _, number in parts if (value := parse(number, ".")) is not None]
    if len(values) < len(parts) or (any(keys) and (not all(keys) or len(set(keys)) < len(keys))):
        raise ValueError(f"--at takes a point such as 1.5,2 or lat=48.86,lon=2.35, not {text!r}")
    if not any(keys):
        return None, values
    order = next((axes for axes in (PLACE, SPACE[:2], SPACE) if set(axes) == set(keys)), tuple(keys))
    return order, [values[keys.index(name)] for name in order]


def typed_points(texts: Sequence[str]) -> Points:
    keys, rows = zip(*map(_point, texts), strict=True)
    if len(set(keys)) > 1 or len(set(map(len, rows))) > 1:
        raise ValueError("every --at must have the same coordinates")
    return Points("--at", np.array(rows), keys[0])
