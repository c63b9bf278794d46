"""HDF5, through h5py: any dataset, and the train and test of ann-benchmarks."""

import math
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._extras import require
from .archive import choose_array
from .faults import Refusal, damaged
from .table import CUT_SHORT, Request, Table, blocks, check_fits


def _check_stored(name: str, dataset: Any, file_size: int) -> None:
    """HDF5 reads what was never written as zeros, and follows a dataset into other files."""
    if dataset.is_virtual or dataset.external:
        raise Refusal(f"{name} is stored in other files, which are not followed")
    if dataset.ndim not in (1, 2):
        raise Refusal(f"expected one point to a row, but {name} has shape {dataset.shape}")
    if {"scale_factor", "add_offset"} & set(dataset.attrs):
        raise Refusal(f"{name} is packed with a scale or an offset, which is not applied to points")
    stored = dataset.id.get_storage_size()
    if dataset.chunks:
        needed = math.prod(-(-size // chunk) for size, chunk in zip(dataset.shape, dataset.chunks, strict=True))
        is_whole = dataset.id.get_num_chunks() >= needed
    else:
        is_whole = stored >= math.prod(dataset.shape) * dataset.dtype.itemsize
    if not is_whole or stored > file_size:
        raise Refusal(f"{name}: {CUT_SHORT}")


def _load(name: str, dataset: Any, file_size: int) -> NDArray[Any]:
    with damaged("HDF5"):
        _check_stored(name, dataset, file_size)
        row_bytes = math.prod(dataset.shape[1:]) * dataset.dtype.itemsize
        check_fits(len(dataset) * row_bytes)
        values = np.empty(dataset.shape, dataset.dtype)
        # Whole chunks at a time, so that each is unpacked once.
        height, width = (*dataset.chunks, 1)[:2] if dataset.chunks else (1, 1)
        for band in blocks(-(-len(values) // height), height * row_bytes):
            rows = slice(band.start * height, band.stop * height)
            if values.ndim == 1:
                values[rows] = dataset[rows]
                continue
            for part in blocks(-(-values.shape[1] // width), height * width * values.itemsize):
                tile = rows, slice(part.start * width, part.stop * width)
                values[tile] = dataset[tile]
    return values


def read_hdf5(path: Path, request: Request, stack: ExitStack) -> Table:
    h5py = require("h5py", "reading HDF5")
    datasets: dict[str, Any] = {}
    with damaged("HDF5"):
        file = stack.enter_context(h5py.File(path, "r"))
        file.visititems(lambda name, each: datasets.update({str(name): each} if isinstance(each, h5py.Dataset) else {}))
        metric = file.attrs.get("distance", "euclidean")
        metric = metric.decode() if isinstance(metric, bytes) else str(metric)
    table = choose_array(list(datasets), lambda name: _load(name, datasets[name], path.stat().st_size), request)
    if metric != "euclidean":
        table.notes.append(f"warning: it was made for the {metric} distance, and this one is Euclidean")
    return table
