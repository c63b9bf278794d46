"""Where a source's pixels lie on a map."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._extras import require
from ..geo._geometry import Geometry
from ..geo._projection import Projection, in_threads
from ..geo._spacing import Spacing
from .messages import say

_MARGIN = 15  # degrees beyond a CRS's area of use, within which its maps are still of a sensible size


def _is_near(lon: Any, lat: Any, area: Any, margin: float) -> Any:
    width = (area.east - area.west) % 360 or 360
    beyond = abs((lon - area.west - width / 2 + 180) % 360 - 180) - width / 2
    # Cylindrical projections end short of the poles, and grow without bound towards them.
    south, north = max(area.south - margin, (area.south - 90) / 2), min(area.north + margin, (area.north + 90) / 2)
    return (lat >= south) & (lat <= north) & (beyond * np.cos(np.radians(lat)) <= margin)


class Outline(NamedTuple):
    """Of one file in a CRS. Each entry of a list holds the boxes round some pixels, one for each way to count x."""

    everything: list[Any]
    inside: list[Any]  # the CRS's area of use
    is_near: bool  # whether all the pixels are near that
    pixels: int
    pixels_inside: int


class Footprint(Spacing):
    """The source pixels that have a position."""

    def __init__(self, source: Geometry, device: str) -> None:
        super().__init__(source, device, "give --resolution and --radius")

    def as_swath(self) -> Any:
        lon, lat, valid = self._whole
        lon, lat = np.where(valid, (lon + 180) % 360 - 180, np.nan), np.where(valid, lat, np.nan)
        return require("pyresample", "an area").SwathDefinition(lon, lat)

    def outlines(self, crs: Any) -> list[Outline]:
        projection, area = Projection(crs), None if crs.is_geographic else crs.area_of_use
        is_inside = np.zeros(len(self.lon), bool) if area is None else _is_near(self.lon, self.lat, area, 0)
        is_near = area is None or bool(_is_near(self.lon, self.lat, area, _MARGIN).all())
        outline = Outline([], [], is_near, len(self.lon), int(is_inside.sum()))
        turn = projection.turn if crs.is_geographic else 0

        def enclose(block: slice) -> None:
            x, y = projection.from_lonlat(self.lon[block], self.lat[block])
            is_seen = np.isfinite(x) & np.isfinite(y)
            for boxes, chosen in ((outline.everything, is_seen), (outline.inside, is_seen & is_inside[block])):
                if chosen.any():
                    choices = [(x[chosen] + turn / 2) % turn - turn / 2, x[chosen] % turn] if turn else [x[chosen]]
                    boxes.append([(each.min(), y[chosen].min(), each.max(), y[chosen].max()) for each in choices])

        in_threads(enclose, len(self.lon))
        return [outline]


def _shown(outlines: Sequence[Outline], crs: Any) -> list[Any]:
    """Round the pixels that a map should hold. Far from its area of use, a projection makes them endlessly large."""
    everything = [box for each in outlines for box in each.everything]
    if all(each.is_near for each in outlines):
        return everything
    inside, total = sum(each.pixels_inside for each in outlines), sum(each.pixels for each in outlines)
    if not inside:
        say(f"warning: the swath is outside the CRS's area of use: {crs.area_of_use.name}")
        return everything
    say(f"extent: kept to the CRS's area of use, which holds {inside:,} of {total:,} pixels; --extent chooses another")
    return [box for each in outlines for box in each.inside]


def bounds_of(outlines: Sequence[Outline], crs: Any) -> tuple[float, float, float, float]:
    boxes = _shown(outlines, crs)
    if not boxes:
        raise ValueError("no pixel of the swath can be shown in this CRS")
    # Across the date line, longitudes from 0 to 360 give a much narrower box.
    lows, highs = np.min(boxes, axis=0), np.max(boxes, axis=0)
    widths = highs[:, 2] - lows[:, 0]
    choice = -1 if widths[-1] < 0.9 * widths[0] else 0
    return lows[choice, 0], lows[choice, 1], highs[choice, 2], highs[choice, 3]
