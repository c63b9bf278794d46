"""What --explain prints."""

from collections.abc import Iterator, Sequence
from typing import Any


def summarise(calls: Sequence[dict[str, Any]]) -> Iterator[str]:
    """A line for all the calls that ran alike, and one for each of their fall-backs."""
    alike: dict[str, list[dict[str, Any]]] = {}
    for call in calls:
        parts = [call["device"], call["method"], call["arithmetic"]]
        alike.setdefault(f"{call['job']} on {', '.join(filter(None, parts))}", []).append(call)
    for way, group in alike.items():
        facts = [f"{len(group)} calls"] if len(group) > 1 else []
        if group[0]["candidates"] is not None:
            facts.append(f"{sum(call['candidates'] or 0 for call in group):,} candidates")
        facts.append(f"{sum(call['seconds'] for call in group):.4f} s")
        yield f"{way}: {', '.join(facts)}"
        for fallback in dict.fromkeys(fallback for call in group for fallback in call["fallbacks"]):
            yield f"  fell back: {fallback}"
