"""NumPy's .npy: mapped rather than loaded, and never unpickled."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .faults import Refusal, damaged
from .table import CUT_SHORT, Table, array_table


def map_npy(path: Path) -> NDArray[Any]:
    with damaged(".npy"):
        try:
            array: NDArray[Any] = np.lib.format.open_memmap(path, mode="r")
        except ValueError as error:
            if "Python objects" in str(error):
                raise Refusal("it holds pickled Python objects, which are never loaded") from None
            if "mmap length" in str(error):
                raise Refusal(CUT_SHORT) from None
            raise
    return array


def read_npy(path: Path) -> Table:
    array = map_npy(path)
    table = array_table(array)
    if isinstance(array, np.memmap) and (rest := path.stat().st_size - array.offset - array.nbytes):
        table.notes.append(f"warning: {rest:,} bytes after the first array are not read")
    return table
