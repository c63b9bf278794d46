"""Drop-ins for pyresample.kd_tree, and resamplers for pyresample and Satpy. docs/drop-ins.md lists the differences."""

from ._neighbours import get_neighbour_info, get_sample_from_neighbour_info
from ._one_call import resample_custom, resample_gauss, resample_nearest
from ._resamplers import NearestResampler, SatpyResampler
from ._xarray import XArrayResamplerNN

__all__ = [
    "NearestResampler",
    "SatpyResampler",
    "XArrayResamplerNN",
    "get_neighbour_info",
    "get_sample_from_neighbour_info",
    "resample_custom",
    "resample_gauss",
    "resample_nearest",
]
