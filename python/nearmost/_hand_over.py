"""How a drop-in hands what nearmost does not do to its original.

The `unserved_` functions name what a call asks for that nearmost lacks, or give None. `hands_over` takes that name.
"""

from collections.abc import Collection, Mapping
from typing import Any

from ._warnings import warn


def hands_over(unserved: str | None, original: str) -> bool:
    """Whether the caller must pass its call on to `original`. If so, the user has been told."""
    if unserved is not None:
        warn(f"nearmost does not serve {unserved}, so this goes to {original}; call that directly to avoid the warning")
    return unserved is not None


def unserved_power(p: Any) -> str | None:
    """`p` is the power of a Minkowski distance."""
    return None if p == 2 else f"p={p}"


def unserved_metric(metric: Any, served: Collection[str], p: Any, options: Mapping[str, Any]) -> str | None:
    """`served` has the original's names for nearmost's metrics. `options` are the metric's other arguments."""
    if not isinstance(metric, str):
        return f"the metric {getattr(metric, '__name__', type(metric).__name__)}"
    if metric not in served:
        return f"metric={metric!r}"
    given = [repr(name) for name, value in options.items() if value is not None]
    return f"a metric with {' and '.join(given)}" if given else unserved_power(p)


def unserved_input(*arrays: Any) -> str | None:
    """scikit-learn takes a pandas frame whose columns are all sparse for a sparse matrix."""
    is_sparse = any(hasattr(each, "tocsr") or hasattr(getattr(each, "sparse", None), "to_coo") for each in arrays)
    return "sparse input" if is_sparse else None
