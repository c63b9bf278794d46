"""A command's outputs: checked before the work, and written as CSV, .npy or .npz after it."""

import argparse
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from .._atomic import check_writable, replacing
from .._npy import write_arrays
from ..io.plots import require_drawing
from ..io.spreadsheet import create_csv, id_cells

_LINES_AT_ONCE = 1 << 16


def check_output(path: Path, suffixes: Sequence[str], inputs: Sequence[Path | None]) -> None:
    """Refuse an output before the work, rather than after it."""
    if path.suffix.lower() not in suffixes:
        raise ValueError(f"cannot write {path}: the name must end in {' or '.join(suffixes)}")
    target = check_writable(path)
    if target.exists() and any(source and source.exists() and target.samefile(source) for source in inputs):
        raise ValueError(f"cannot write {path}: it is also an input; choose another name")


def check_plot(options: argparse.Namespace, inputs: Sequence[Path | None]) -> None:
    """Also gives its name to a plot that has none."""
    if options.plot is True:
        if not options.output:
            raise ValueError("--plot needs a name, or -o to go beside")
        options.plot = options.output.with_suffix(".png")
    if options.plot:
        check_output(options.plot, [".png"], inputs)
        require_drawing()


class Result(NamedTuple):
    """As named arrays, and as a table of `length` lines."""

    arrays: Mapping[str, Any]
    length: int
    columns: Callable[[slice], Mapping[str, Any]]  # of some lines: an array for each heading
    ids: Mapping[str, tuple[Any, str]]  # for each heading: the ids or None, and the column that numbers their rows
    main: str = ""  # the array that a .npy holds

    def write_csv(self, file: IO[str]) -> None:
        ids = {heading: each for heading, each in self.ids.items() if each[0] is not None}
        file.write(",".join([*self.columns(slice(0, 0)), *ids]) + "\n")
        for first in range(0, self.length, _LINES_AT_ONCE):
            columns = self.columns(slice(first, min(first + _LINES_AT_ONCE, self.length)))
            cells = [*map(_cells, columns.values()), *(id_cells(own, columns[rows]) for own, rows in ids.values())]
            file.write("\n".join(map(",".join, zip(*cells, strict=True))) + "\n")

    def save(self, path: Path) -> None:
        suffix = path.suffix.lower()
        with replacing(path) as draft:
            if suffix == ".csv":
                with create_csv(draft, *(ids for ids, _ in self.ids.values())) as text:
                    self.write_csv(text)
                return
            with draft.open("wb") as binary:
                if suffix == ".npy":
                    np.save(binary, self.arrays[self.main])
                else:
                    write_arrays(binary, self.arrays)


def _cells(column: Any) -> Iterable[str]:
    """NumPy's text for a float is the shortest that reads back as the same number of its own type."""
    return column.astype(str).tolist() if column.dtype.kind == "f" else map(str, column.tolist())
