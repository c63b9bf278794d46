"""Lazy resampling of Dask and xarray arrays, with the same bits as nearmost.geo."""

from ._resampler import Resampler

__all__ = ["Resampler"]
