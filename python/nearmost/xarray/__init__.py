"""nearmost for xarray: resampling a DataArray or a Dataset, and trees for its NDPointIndex."""

from .._extras import require

require("xarray", "nearmost.xarray")

from ._adapters import GeoTreeAdapter, TreeAdapter  # noqa: E402
from ._resample import resample  # noqa: E402

__all__ = ["GeoTreeAdapter", "TreeAdapter", "resample"]
