"""How far apart a source's pixels are, for a resolution or a radius that was not given."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from .. import _call
from .._devices import Device
from .._warnings import warn
from ._geometry import Geometry
from ._index import Index

_SAMPLE = 4096
_RING = 8  # the pixels around one, on a square grid
SIGMAS_IN_RADIUS = 2  # at the least, by default


class Spacing:
    """Of the pixels that have a position. `cure` says how the user can do without."""

    def __init__(self, source: Geometry, device: str | Device, cure: str) -> None:
        lon, lat = (np.asarray(part, np.promote_types(part.dtype, np.float32)) for part in source.lonlat())
        valid, given = (abs(lon) <= 360) & (abs(lat) <= 90), np.isfinite(lon) & np.isfinite(lat)
        if not lon.size:
            raise ValueError(f"the source has no pixels: its shape is {lon.shape}")
        if 2 * valid.sum() <= given.sum():
            ends = [part[given].flat[abs(part[given]).argmax()] for part in (lon, lat) if given.any()]
            rule = "longitudes and latitudes must be in degrees" + "".join(
                f"{words}{end:g}" for words, end in zip(("; they run to ", " and "), ends, strict=False)
            )
            if not valid.any():
                raise ValueError(f"no pixel has a position: {rule}")
            warn(f"most pixels have no position: {rule}")
        self.lon, self.lat = lon[valid], lat[valid]
        self._whole = lon, lat, valid
        self._steps, self._device, self._cure = math.prod(source.shape[: source.step_axes]), device, cure

    @cached_property
    def _ring_distances(self) -> Any:
        """For a sample of one step's pixels, the distance to the farthest of the nearest few."""
        lon, lat = self.lon, self.lat
        if self._steps > 1:
            *steps, valid = (part.reshape(self._steps, -1) for part in self._whole)
            fullest = valid.sum(axis=1).argmax()
            lon, lat = (part[fullest][valid[fullest]] for part in steps)
        sample = np.linspace(0, len(lon) - 1, _SAMPLE).astype(int)
        with _call.progress(None):
            index = Index(lon, lat, device=self._device)
            distances = index.query(lon[sample], lat[sample], min(_RING + 1, len(lon))).distances[:, -1]
        if not distances.any():
            raise ValueError(f"the pixels' spacing cannot be worked out; {self._cure}")
        return distances[distances > 0]

    @property
    def spacing(self) -> float:
        return float(np.median(self._ring_distances)) / math.sqrt(2)

    @property
    def radius(self) -> float:
        """About one pixel, where pixels are largest: enough to leave no holes."""
        return float(f"{0.75 * np.percentile(self._ring_distances, 98):.2g}")
