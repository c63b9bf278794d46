"""Warnings that name the line of the user who made the call."""

import inspect
import warnings

# Frames of these packages lie between the user's line and a warning.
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
