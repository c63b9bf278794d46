"""The parts of NumPy's files that both the command and a resampler's file need."""

import math
import zipfile
from collections.abc import Mapping
from typing import IO, Any

import numpy as np


def read_header(file: IO[bytes]) -> tuple[np.dtype[Any], int]:
    """The type of a .npy, and the bytes that its header promises for the whole file."""
    is_first_format = np.lib.format.read_magic(file) == (1, 0)
    read = np.lib.format.read_array_header_1_0 if is_first_format else np.lib.format.read_array_header_2_0
    shape, _, dtype = read(file)
    return dtype, file.tell() + math.prod(shape) * dtype.itemsize


def write_arrays(file: IO[bytes], arrays: Mapping[str, Any]) -> None:
    """As `np.savez`, which in NumPy 1.24 leaves its archive open after a failed write, and prints a traceback later."""
    with zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(array), allow_pickle=False)
