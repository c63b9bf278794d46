"""HDF5, through h5py: any dataset, and the train and test of ann-benchmarks."""

import math
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._extras import require
from .faults import Refusal, damaged
from .table import CUT_SHORT, Request, Table, blocks, check_fits
from .variables import Stored, variables_table

_BARE_DIMENSION = "This is a netCDF dimension but not a netCDF variable"
_METRICS = {"angular": "cosine", "dot": "inner_product", "ip": "inner_product"}  # as benchmarks name them
_LINKS = ("DIMENSION_LIST", "REFERENCE_LIST")


def _unwritten(dataset: Any) -> Any:
    """HDF5's own fill, which the NetCDF library sets. The default of 0 is also a value."""
    return dataset.fillvalue if dataset.dtype.kind in "iuf" and dataset.fillvalue != 0 else None


def _check_stored(name: str, dataset: Any, file_size: int) -> None:
    """HDF5 reads what was never written as zeros, and follows a dataset into other files."""
    if dataset.is_virtual or dataset.external:
        raise Refusal(f"{name} is stored in other files, which are not followed")
    if not dataset.ndim:
        raise Refusal(f"expected one point to a row, but {name} has shape {dataset.shape}")
    stored = dataset.id.get_storage_size()
    if dataset.chunks:
        needed = math.prod(-(-size // chunk) for size, chunk in zip(dataset.shape, dataset.chunks, strict=True))
        is_whole = dataset.id.get_num_chunks() >= needed
    else:
        is_whole = stored >= math.prod(dataset.shape) * dataset.dtype.itemsize
    # Where there is a fill, what was never written is known to be missing.
    if not (is_whole or _unwritten(dataset) is not None) or stored > file_size:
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


def _dims(dataset: Any) -> tuple[str, ...] | None:
    """By its dimension scales, which are how NetCDF-4 keeps dimensions."""
    if dataset.is_scale and dataset.ndim == 1:
        scales = [dataset]
    else:
        scales = [axis[0] for axis in dataset.dims if len(axis)] if "DIMENSION_LIST" in dataset.attrs else []
    names = tuple(str(scale.name).strip("/") for scale in scales)
    return names if names and len(set(names)) == dataset.ndim else None


def _plain(attribute: Any) -> Any:
    """As the NetCDF library gives it: text as a string, and one number as a scalar."""
    value = attribute.flat[0] if isinstance(attribute, np.ndarray) and attribute.size == 1 else attribute
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def _is_variable(h5py: Any, item: Any) -> bool:
    return isinstance(item, h5py.Dataset) and not (item.is_scale and _BARE_DIMENSION in str(item.attrs.get("NAME")))


def read_hdf5(path: Path, request: Request, stack: ExitStack) -> Table:
    h5py = require("h5py", "reading HDF5")
    datasets: dict[str, Any] = {}
    with damaged("HDF5"):
        file = stack.enter_context(h5py.File(path, "r"))
        file.visititems(lambda name, each: datasets.update({str(name): each} if _is_variable(h5py, each) else {}))
        metric = file.attrs.get("distance", "euclidean")
        metric = metric.decode() if isinstance(metric, bytes) else str(metric)

    @cache
    def describe(name: str) -> Stored:
        dataset = datasets[name]
        with damaged("HDF5"):
            attributes = {key: _plain(dataset.attrs[key]) for key in dataset.attrs if key not in _LINKS}
            read = partial(_load, name, dataset, path.stat().st_size)
            return Stored(dataset.shape or (), _dims(dataset), attributes, _unwritten(dataset), read)

    table = variables_table(list(datasets), describe, request)
    if _METRICS.get(metric, metric) != request.metric:
        used = request.metric.replace("euclidean", "Euclidean")
        table.notes.append(f"warning: it was made for the {metric} distance, and this one is {used}; see --metric")
    return table
