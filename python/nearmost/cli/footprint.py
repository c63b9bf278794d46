"""Where a source's pixels lie, and how far apart they are."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from .. import geo
from .._extras import require
from ..geo._geometry import Geometry
from ..geo._projection import Projection, in_threads
from .common import say

_SAMPLE = 4096
_RING = 8  # the pixels around one, on a square grid
_MARGIN = 15  # degrees beyond a CRS's area of use, within which its maps are still of a sensible size


def _is_near(lon: Any, lat: Any, area: Any, margin: float) -> Any:
    width = (area.east - area.west) % 360 or 360
    beyond = abs((lon - area.west - width / 2 + 180) % 360 - 180) - width / 2
    # Cylindrical projections end short of the poles, and grow without bound towards them.
    south, north = max(area.south - margin, (area.south - 90) / 2), min(area.north + margin, (area.north + 90) / 2)
    return (lat >= south) & (lat <= north) & (beyond * np.cos(np.radians(lat)) <= margin)


class Footprint:
    """The source pixels that have a position."""

    def __init__(self, source: Geometry, device: str) -> None:
        lon, lat = (np.asarray(part, np.promote_types(part.dtype, np.float32)) for part in source.lonlat())
        valid, given = (abs(lon) <= 360) & (abs(lat) <= 90), np.isfinite(lon) & np.isfinite(lat)
        if 2 * valid.sum() <= given.sum():
            ends = [part[given].flat[abs(part[given]).argmax()] for part in (lon, lat) if given.any()]
            rule = "longitudes and latitudes must be in degrees" + "".join(
                f"{words}{end:g}" for words, end in zip(("; they run to ", " and "), ends, strict=False)
            )
            if not valid.any():
                raise ValueError(f"no pixel has a position: {rule}")
            say(f"warning: most pixels have no position: {rule}")
        self.lon, self.lat = lon[valid], lat[valid]
        self._whole = lon, lat, valid
        self._steps, self._device = math.prod(source.shape[: source.step_axes]), device

    @cached_property
    def _ring_distances(self) -> Any:
        """For a sample of one step's pixels, the distance to the farthest of the nearest few."""
        lon, lat = self.lon, self.lat
        if self._steps > 1:
            *steps, valid = (part.reshape(self._steps, -1) for part in self._whole)
            fullest = valid.sum(axis=1).argmax()
            lon, lat = (part[fullest][valid[fullest]] for part in steps)
        sample = np.linspace(0, len(lon) - 1, _SAMPLE).astype(int)
        index = geo.Index(lon, lat, device=self._device)
        distances = index.query(lon[sample], lat[sample], min(_RING + 1, len(lon))).distances[:, -1]
        if not distances.any():
            raise ValueError("the pixels' spacing cannot be worked out; give --resolution and --radius")
        return distances[distances > 0]

    @property
    def spacing(self) -> float:
        return float(np.median(self._ring_distances)) / math.sqrt(2)

    @property
    def radius(self) -> float:
        """About one pixel, where pixels are largest: enough to leave no holes."""
        return float(f"{0.75 * np.percentile(self._ring_distances, 98):.2g}")

    def as_swath(self) -> Any:
        lon, lat, valid = self._whole
        lon, lat = np.where(valid, (lon + 180) % 360 - 180, np.nan), np.where(valid, lat, np.nan)
        return require("pyresample", "an area").SwathDefinition(lon, lat)

    def _shown(self, crs: Any) -> tuple[Any, Any]:
        """The pixels that a map should hold. Far from its area of use, a projection makes them endlessly large."""
        area = crs.area_of_use
        if area is None or crs.is_geographic or _is_near(self.lon, self.lat, area, _MARGIN).all():
            return self.lon, self.lat
        inside = _is_near(self.lon, self.lat, area, 0)
        if not inside.any():
            say(f"warning: the swath is outside the CRS's area of use: {area.name}")
            return self.lon, self.lat
        say(
            f"extent: kept to the CRS's area of use, which holds {inside.sum():,} of {inside.size:,} pixels; "
            "--extent chooses another"
        )
        return self.lon[inside], self.lat[inside]

    def bounds(self, crs: Any) -> tuple[float, float, float, float]:
        projection, (lon, lat) = Projection(crs), self._shown(crs)
        boxes = []

        def enclose(block: slice) -> None:
            x, y = projection.from_lonlat(lon[block], lat[block])
            seen = np.isfinite(x) & np.isfinite(y)
            if seen.any():
                turn = 2 * math.pi / crs.axis_info[0].unit_conversion_factor if crs.is_geographic else 0
                x, y = x[seen], y[seen]
                choices = [(x + turn / 2) % turn - turn / 2, x % turn] if turn else [x]
                boxes.append([(each.min(), y.min(), each.max(), y.max()) for each in choices])

        in_threads(enclose, len(lon))
        if not boxes:
            raise ValueError("no pixel of the swath can be shown in this CRS")
        # Across the date line, longitudes from 0 to 360 give a much narrower box.
        lows, highs = np.min(boxes, axis=0), np.max(boxes, axis=0)
        widths = highs[:, 2] - lows[:, 0]
        choice = -1 if widths[-1] < 0.9 * widths[0] else 0
        return lows[choice, 0], lows[choice, 1], highs[choice, 2], highs[choice, 3]
