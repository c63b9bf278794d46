"""Farthest point sampling."""

from typing import Any

from . import _binding, _call, _clouds, _options, _results, _shortcuts
from ._binding import library
from ._devices import Device, device_name
from ._entry import entry
from ._handle import optional_matrix
from ._options import Invalid


@entry
def farthest_points(
    points: Any,
    count: int,
    *,
    start: int = 0,
    offsets: Any = None,
    invalid: Invalid = "raise",
    device: str | Device = "auto",
) -> Any:
    """The int64 indices of `count` rows that spread over the points, of shape (count,), or (B, count) for a batch.

    The first is `start`. Each next one is the row not yet chosen that is farthest from the nearest chosen row, and the
    lowest index in a tie. Once a cloud's valid rows run out, the rest are -1.

    A 3-D array is B clouds, and indices count within each. With B + 1 `offsets`, the rows are ragged clouds, and
    indices count all rows. `start` counts within each cloud. If that row is skipped, the first valid one stands in.
    """
    if offsets is None and (compiled := _shortcuts.compiled):
        found = compiled.farthest_points(points, count, start, invalid, device)
        if found is not None:
            return found
    given = _clouds.read(points, "points", offsets)
    count = _options.unsigned(count, "count", 63)
    options = _binding.sized(
        _binding.FarthestOptions,
        device_name(device).encode(),
        _options.choice(invalid, "invalid", _binding.INVALID),
        _options.unsigned(start, "start", 63),
        given.even_count,
    )
    starts = given.starts()
    options.offsets = optional_matrix(starts)
    shape = (starts.shape[0] - 1, count) if starts else (*given.shape[:-1], count)
    home = given.rows.home
    [(result, target)] = _results.if_room(home, shape, home.index_type, advice="count is too large")
    rows = target if len(shape) == 2 else target.as_row()
    _call.run(lambda call: library.nmst_farthest_points(given.rows.matrix(), options, call, rows.matrix()))
    return home.finish(result)
