"""Drop-ins for scikit-learn's neighbours, k-means and Euclidean matrices. docs/drop-ins.md lists the differences."""

from ._graphs import KNeighborsTransformer, NearestNeighbors, RadiusNeighborsTransformer
from ._kmeans import KMeans
from ._pairwise import euclidean_distances, rbf_kernel
from ._predictors import KNeighborsClassifier, KNeighborsRegressor

__all__ = [
    "KMeans",
    "KNeighborsClassifier",
    "KNeighborsRegressor",
    "KNeighborsTransformer",
    "NearestNeighbors",
    "RadiusNeighborsTransformer",
    "euclidean_distances",
    "rbf_kernel",
]
