"""Parquet, through pyarrow: a column to a coordinate, or one column of vectors."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._extras import require
from .faults import Refusal, damaged
from .table import CUT_SHORT, SAMPLE_ROWS, Default, Kind, Loaded, Rows, Table, blocks, side_by_side

_BATCH_ROWS = 4096


def _kind(column_type: Any) -> Kind:
    types = require("pyarrow", "reading Parquet").types
    if types.is_integer(column_type) or types.is_floating(column_type) or types.is_decimal(column_type):
        return Kind.NUMBER
    is_list = types.is_list(column_type) or types.is_large_list(column_type) or types.is_fixed_size_list(column_type)
    return Kind.VECTOR if is_list and _kind(column_type.value_type) is Kind.NUMBER else Kind.TEXT


def _check_claims(metadata: Any) -> None:
    """Rows are read a batch at a time, so no count is ever allocated.

    The metadata of the column chunks is left alone: pyarrow aborts the process if it is asked for a damaged one.
    """
    if sum(metadata.row_group(at).num_rows for at in range(metadata.num_row_groups)) != metadata.num_rows:
        raise Refusal(f"the footer counts {metadata.num_rows:,} rows, which its row groups do not hold")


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
        raise Refusal(f"row {first + odd} has {lengths[odd]} values in {name}, but row 0 has {width}")
    return _numbers(column.flatten()).reshape(len(column), width)


def _batches(file: Any, names: Sequence[str], rows: int) -> Iterator[Any]:
    return filter(len, file.iter_batches(rows, columns=list(dict.fromkeys(names)), use_threads=False))


def _load(file: Any, kinds: Sequence[Kind], positions: Sequence[int], id_position: int | None) -> Loaded:
    names = file.schema_arrow.names
    for at in positions:
        if kinds[at] is Kind.TEXT:
            raise Refusal(f"column {names[at]} holds {file.schema_arrow.types[at]}, not numbers")
    rows = Rows()
    ids: list[Any] = []
    widths: dict[str, int] = {}
    block = np.empty((0, len(positions)), bool)
    with damaged("Parquet"):
        for batch in _batches(file, [names[at] for at in (*positions, id_position) if at is not None], _BATCH_ROWS):
            columns = [
                _vectors(batch.column(names[at]), names[at], rows.count, widths)
                if kinds[at] is Kind.VECTOR
                else _numbers(batch.column(names[at]))
                for at in positions
            ]
            before, block = block.dtype, side_by_side(columns)
            block = block.astype(np.result_type(before, block), copy=False)
            if block.dtype != before:
                earlier, rows = rows.finish(before, block.shape[1]), Rows()
                for part in blocks(len(earlier), block[0].nbytes):
                    rows.add(earlier[part].astype(block.dtype))
            rows.add(block)
            ids += [] if id_position is None else batch.column(names[id_position]).to_pylist()
    if rows.count != file.metadata.num_rows:
        raise Refusal(CUT_SHORT)
    return rows.finish(block.dtype, block.shape[1]), None if id_position is None else ids


def read_parquet(path: Path) -> Table:
    parquet = require("pyarrow.parquet", "reading Parquet")
    with damaged("Parquet"):
        file = parquet.ParquetFile(path, buffer_size=1 << 16, pre_buffer=False, page_checksum_verification=True)
        _check_claims(file.metadata)
        names = file.schema_arrow.names
        kinds = [_kind(each) for each in file.schema_arrow.types]
        numbers = [at for at, kind in enumerate(kinds) if kind is Kind.NUMBER]
        first: Any = next(_batches(file, [names[at] for at in numbers], SAMPLE_ROWS), []) if numbers else []
        sample = np.full((len(first), len(names)), np.nan)
        for at in numbers if len(first) else ():
            sample[:, at] = _numbers(first.column(names[at]))
    return Table(len(names), partial(_load, file, kinds), Default.NUMBERS, names, kinds, sample)
