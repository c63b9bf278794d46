"""Drop-ins for scipy.spatial's trees and Euclidean distance matrices. docs/drop-ins.md lists the differences."""

from ._distance import cdist, pdist
from ._tree import KDTree, cKDTree

__all__ = ["KDTree", "cKDTree", "cdist", "pdist"]
