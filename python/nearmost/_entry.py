"""What every public call does first, so that it works among torch's and CuPy's own."""

import functools
import sys
from collections.abc import Callable, Iterable
from typing import Any, ParamSpec, TypeVar

from . import _stream
from ._homes import Home, home_of

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def _lender_among(values: Iterable[Any]) -> _stream.Lender | None:
    for value in values:
        kind = type(value)
        if kind is tuple:
            lender = _lender_among(value[:2])
        elif hasattr(kind, "__cuda_array_interface__"):
            lender = home_of(value).lender()
        else:
            home = getattr(value, "_home", None) if kind.__module__.startswith("nearmost") else None
            lender = home.lender() if isinstance(home, Home) else None
        if lender:
            return lender
    return None


def entry(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """A call on GPU arrays runs in their library's stream, with its allocator. torch.compile leaves it alone."""

    def lent(*arguments: _Arguments.args, **options: _Arguments.kwargs) -> _Result:
        before = _stream.state.lender
        try:
            _stream.state.lender = _lender_among((*arguments, *options.values()))
            return function(*arguments, **options)
        finally:
            _stream.state.lender = before

    uncompiled: Callable[_Arguments, _Result] | None = None

    @functools.wraps(function)
    def enter(*arguments: _Arguments.args, **options: _Arguments.kwargs) -> _Result:
        if "torch._dynamo" in sys.modules:
            nonlocal uncompiled
            uncompiled = uncompiled or sys.modules["torch"].compiler.disable(lent)
            return uncompiled(*arguments, **options)
        may_lend = "torch" in sys.modules or "cupy" in sys.modules
        return (lent if may_lend else function)(*arguments, **options)

    return enter
