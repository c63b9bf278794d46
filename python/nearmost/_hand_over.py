"""How a drop-in hands what nearmost does not do to its original.

The `unserved_` functions name what a call asks for that nearmost lacks, or give None. `hands_over` takes that name.
"""

import inspect
import warnings
from collections.abc import Collection, Mapping
from typing import Any

# Frames of these packages lie between the user's line and a drop-in's warning.
_GO_BETWEENS = ("nearmost", "sklearn", "joblib", "pyresample", "satpy")
_COMPILER = "torch._dynamo."  # which wraps every public call, once it is imported


def _goes_between(module: str) -> bool:
    return module.partition(".")[0] in _GO_BETWEENS or module.startswith(_COMPILER)


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the user's own line, however deep the call is."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_back and _goes_between(frame.f_globals.get("__name__", "")):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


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
