"""Chooses among the arrays of a file that holds several."""

from collections.abc import Callable, Sequence
from typing import Any

from numpy.typing import NDArray

from .columns import are_among
from .names import has_axes
from .table import Request, Table, array_table, named_table


def choose_array(names: Sequence[str], load: Callable[[str], NDArray[Any]], request: Request) -> Table:
    name = request.array and request.array.strip("/")
    if name is None and len(names) == 1:
        name = names[0]
    elif name is None and {"train", "test"} <= set(names):
        name = "test" if request.is_queries else "train"
    elif name is None and (has_axes(names) or (request.columns and are_among(request.columns, names))):
        return named_table(names, load)
    if name is None or name not in names:
        problem = (
            "it holds no arrays" if not names else f"it has no array {name}" if name else "it holds several arrays"
        )
        choices = f"; choose from {', '.join(names[:20])} with {request.flag('array')}" if names else ""
        raise ValueError(problem + choices)
    table = array_table(load(name))
    table.notes.append(f"array {name}")
    return table
