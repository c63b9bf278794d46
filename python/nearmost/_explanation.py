"""The library's account of one call, as a dict."""

from collections.abc import Callable
from typing import Any

Explanation = dict[str, Any]

TEXT_BYTES = 8192
_KINDS: dict[str, Callable[[str], object]] = {
    "job": str,
    "device": str,
    "method": str,
    "arithmetic": str,
    "candidates": int,
    "batches": int,
    "memory_limit": int,
    "estimated_seconds": float,
    "seconds": float,
}


def parse(text: bytes) -> Explanation:
    """Every key is present, with None for what the call did not tell."""
    told: Explanation = {**dict.fromkeys(_KINDS), "fallbacks": []}
    for line in text.decode(errors="replace").removesuffix("\n").split("\n"):
        name, _, value = line.partition(": ")
        if name == "fallback":
            told["fallbacks"].append(value)
        else:
            told[name] = _KINDS[name](value)
    return told
