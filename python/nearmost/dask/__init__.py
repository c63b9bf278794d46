"""nearmost for Dask and xarray arrays, on any scheduler, with the same bits as on one machine."""

from ._aggregate import aggregate
from ._kmeans import kmeans
from ._knn import knn
from ._matrices import cdist, rbf
from ._resampler import Resampler, resample

__all__ = ["Resampler", "aggregate", "cdist", "kmeans", "knn", "rbf", "resample"]
