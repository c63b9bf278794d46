"""The versions of pickled state."""

from collections.abc import Mapping
from typing import Any

VERSION = 1
# Only an index with a period is written as this, so that a release that would ignore the period refuses the pickle.
PERIODIC_VERSION = 2
BATCH_VERSION = 3  # likewise
METRIC_VERSION = 4  # likewise, for another metric or for removed rows
BILINEAR_VERSION = 5  # likewise, for a resampler with its quadrilaterals
LAZY_VERSION = 6  # for a resampler of nearmost.dask


def check(state: Mapping[str, Any], newest: int = VERSION) -> None:
    if state["version"] > newest:
        raise ValueError("this was pickled by a newer nearmost; upgrade to read it")
