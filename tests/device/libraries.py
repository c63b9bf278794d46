"""One way to put an array on a GPU, and to get it back, for each library that has such arrays."""

import numpy as np


class Torch:
    def __init__(self, module):
        self.module, self.kind = module, module.Tensor

    def put(self, array):
        return self.module.as_tensor(array, device="cuda")

    def get(self, array):
        assert array.is_cuda
        return array.cpu().numpy()


class CuPy:
    def __init__(self, module):
        self.kind, self.put, self.get = module.ndarray, module.asarray, module.asnumpy


class Jax:
    def __init__(self, module):
        self.kind, self.put = module.Array, module.numpy.asarray

    def get(self, array):
        assert next(iter(array.devices())).platform == "gpu"
        return np.asarray(array).astype(np.int64) if array.dtype == np.int32 else np.asarray(array)


ADAPTERS = {"torch": Torch, "cupy": CuPy, "jax": Jax}
