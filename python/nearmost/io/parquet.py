"""Parquet, through pyarrow: a column to a coordinate, one column of vectors, or one of points."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._extras import require
from . import geoparquet
from .faults import Refusal, damaged
from .names import SPACE, has_axes, key
from .streams import Stream
from .table import AGAIN, CUT_SHORT, SAMPLE_ROWS, Default, Kind, Loaded, Rows, Table, blocks, side_by_side

_BATCH_ROWS = 4096
_TENSOR = "arrow.fixed_shape_tensor"
_ODD_METADATA = (ValueError, KeyError, TypeError, AttributeError)  # the columns are sound without it


class _Column(NamedTuple):
    name: str  # in the file
    kind: Kind
    axis: int | None = None  # of a column of points


def _kind(column_type: Any) -> Kind:
    types = require("pyarrow", "reading Parquet").types
    if getattr(column_type, "extension_name", None) == _TENSOR:
        return _kind(column_type.storage_type)
    if types.is_integer(column_type) or types.is_floating(column_type) or types.is_decimal(column_type):
        return Kind.NUMBER
    is_list = types.is_list(column_type) or types.is_large_list(column_type) or types.is_fixed_size_list(column_type)
    return Kind.VECTOR if is_list and _kind(column_type.value_type) is Kind.NUMBER else Kind.TEXT


def _check_claims(metadata: Any) -> None:
    """Rows are read a batch at a time, so no count is ever allocated.

    The metadata of the column chunks is left alone: pyarrow aborts the process if it is asked for a damaged one.
    """
    if sum(metadata.row_group(at).num_rows for at in range(metadata.num_row_groups)) != metadata.num_rows:
        raise Refusal(f"the footer counts {metadata.num_rows:,} rows, which its row groups do not hold; {AGAIN}")


def _labels(schema: Any) -> set[int]:
    """pandas' index and categories, and numbers that stand for something else, such as periods of time."""
    found = {
        field.name
        for field in schema
        if (field.metadata or {}).get(b"ARROW:extension:name", _TENSOR.encode()) != _TENSOR.encode()
    }
    with suppress(*_ODD_METADATA):
        pandas = json.loads(schema.metadata[b"pandas"])
        found |= {each for each in pandas["index_columns"] if isinstance(each, str)}
        found |= {each["field_name"] for each in pandas["columns"] if each["pandas_type"] == "categorical"}
    return {at for at, name in enumerate(schema.names) if name in found}


def _stored(batch: Any, name: str) -> Any:
    column = batch.column(name)
    return getattr(column, "storage", column)


def _numbers(column: Any) -> NDArray[Any]:
    """Integers with a null among them come as floats."""
    if str(column.type).startswith("decimal"):
        column = column.cast("string").cast("float64")  # the direct cast does not round correctly
    values: NDArray[Any] = column.to_numpy(zero_copy_only=False)
    return values


def _vectors(column: Any, name: str, first: int, widths: dict[str, int]) -> NDArray[Any]:
    lengths = require("pyarrow.compute", "reading Parquet").list_value_length(column).fill_null(0).to_numpy()
    width = widths.setdefault(name, int(lengths[0]))
    for odd in np.flatnonzero(lengths != width)[:1]:
        raise Refusal(
            f"row {first + odd} has {lengths[odd]} values in {name}, but row 0 has {width}; mend or remove it"
        )
    return _numbers(column.flatten()).reshape(len(column), width)


def _batches(file: Any, names: Sequence[str], rows: int) -> Iterator[Any]:
    return filter(len, file.iter_batches(rows, columns=list(dict.fromkeys(names)), use_threads=False))


def _values(batch: Any, column: _Column, first: int, widths: dict[str, int]) -> NDArray[Any]:
    stored = _stored(batch, column.name)
    if column.axis is not None:
        return geoparquet.coordinate(stored, column.axis, first)
    return _vectors(stored, column.name, first, widths) if column.kind is Kind.VECTOR else _numbers(stored)


def _load(file: Any, sources: Sequence[_Column], positions: Sequence[int], id_position: int | None) -> Loaded:
    for name, kind, _ in (sources[at] for at in positions):
        if kind is Kind.TEXT and (held := str(file.schema_arrow.field(name).type)) != "bool":
            raise Refusal(f"column {name} holds {held}, not numbers; choose others with --columns")
    rows = Rows()
    ids: list[Any] = []
    widths: dict[str, int] = {}
    block = np.empty((0, len(positions)), bool)
    with damaged("Parquet"):
        for batch in _batches(
            file, [sources[at].name for at in (*positions, id_position) if at is not None], _BATCH_ROWS
        ):
            columns = [_values(batch, sources[at], rows.count, widths) for at in positions]
            before, block = block.dtype, side_by_side(columns)
            block = block.astype(np.result_type(before, block), copy=False)
            if block.dtype != before:
                earlier, rows = rows.finish(before, block.shape[1]), Rows()
                for part in blocks(len(earlier), block[0].nbytes):
                    rows.add(earlier[part].astype(block.dtype))
            rows.add(block)
            ids += [] if id_position is None else batch.column(sources[id_position].name).to_pylist()
    if rows.count != file.metadata.num_rows:
        raise Refusal(CUT_SHORT)
    return rows.finish(block.dtype, block.shape[1]), None if id_position is None else ids


def _geometry_axes(file: Any, geometry: geoparquet.Geometry) -> list[_Column]:
    first = next(_batches(file, [geometry.column], SAMPLE_ROWS), None)
    count = 2 if first is None else geoparquet.dimensions(_stored(first, geometry.column))
    return [_Column(geometry.column, Kind.NUMBER, axis) for axis in range(count)]


def read_parquet(stream: Stream) -> Table:
    parquet, geometry = require("pyarrow.parquet", "reading Parquet"), None
    if not stream.head.startswith(b"PAR"):
        raise Refusal(f"not a readable Parquet file: it does not start with PAR1; {AGAIN}")
    path = stream.on_disk()
    with damaged("Parquet"):
        file = parquet.ParquetFile(path, buffer_size=1 << 16, pre_buffer=False, page_checksum_verification=True)
        _check_claims(file.metadata)
        names, labels = file.schema_arrow.names, _labels(file.schema_arrow)
        with suppress(*_ODD_METADATA):
            geometry = geoparquet.find_geometry(file)
        axes = _geometry_axes(file, geometry) if geometry else []
        sources = [_Column(field.name, _kind(field.type)) for field in file.schema_arrow] + axes
        numbers = [at for at in range(len(names)) if sources[at].kind is Kind.NUMBER]
        first: Any = next(_batches(file, [names[at] for at in numbers], SAMPLE_ROWS), []) if numbers else []
        sample = np.full((len(first), len(sources)), np.nan)
        for at in numbers if len(first) else ():
            sample[:, at] = _numbers(first.column(names[at]))
    table = Table(
        len(sources),
        partial(_load, file, sources),
        Default.NUMBERS,
        names,
        [each.kind for each in sources],
        sample,
        labels=labels,
    )
    if geometry and axes:
        prefix = f"{geometry.column}." * bool(set(SPACE) & set(map(key, names)))
        table.names = [*names, *(prefix + axis for axis in SPACE[: len(axes)])]
        table.axes, table.system = range(len(names), len(sources)), geometry.system
    elif geometry and not has_axes(names):
        table.notes.append(
            f"warning: {geometry.column} holds shapes, not points, and is left out; save their centroids"
        )
    return table
