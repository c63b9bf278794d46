"""Operators for torch, with gradients. They work under torch.compile and autocast, and small ones in a CUDA graph.

They run in the current stream, with memory from torch's allocator. Rows that hold NaN or infinity are skipped, so that
no check waits for the GPU.
"""

from ._cdist import cdist
from ._chamfer import chamfer
from ._farthest import farthest_points
from ._graph import knn_graph
from ._knn import knn

__all__ = ["cdist", "chamfer", "farthest_points", "knn", "knn_graph"]
