"""Turns whatever a format's library raises on a damaged file into one refusal."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from .table import AGAIN


class Refusal(ValueError):
    """One of ours, which already names the cause."""


@contextmanager
def damaged(format_name: str, cure: str = AGAIN) -> Iterator[None]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    except (Refusal, MemoryError, ImportError):
        raise
    except BaseException as error:
        # A panic in a library written in Rust is no Exception.
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        raise Refusal(f"not a readable {format_name} file: it is damaged, or of another format; {cure}") from None
