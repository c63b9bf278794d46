"""NumPy's .npy: mapped rather than loaded, and never unpickled."""

import tokenize
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .fields import coordinate_fields


def read_npy(path: Path) -> NDArray[Any]:
    try:
        array: NDArray[Any] = np.lib.format.open_memmap(path, mode="r")
    except (ValueError, EOFError, OverflowError, SyntaxError, TypeError, tokenize.TokenError) as error:
        if "Python objects" in str(error):
            raise ValueError("it holds pickled Python objects, which are never loaded") from None
        if "mmap length" in str(error):
            raise ValueError("the file is cut short: its header promises more data than it holds") from None
        raise ValueError(f"not a readable .npy file: {error}") from None
    return coordinate_fields(array) if array.dtype.names else array
