"""The public interfaces as facts, one to a line of record.txt. A release may add facts, and never drop or change one.

Each describer words its facts so that a compatible addition only adds lines. There are two exceptions: a Python
signature may grow, and a command may stop needing a flag.
"""

import tempfile
from pathlib import Path

from nearmost.cli import make_parser
from tests.programs import HEADER

from . import c, command, python

RECORD = Path(__file__).with_name("record.txt")
REFRESH = "make interface"
_TITLE = f"# The public interfaces, which are frozen. Only `{REFRESH}` writes here: see docs/developing.md.\n"


def describe():
    with tempfile.TemporaryDirectory() as folder:
        facts = c.describe(HEADER, Path(folder))
    for module in python.public_modules():
        facts |= python.describe(module)
    return facts | command.describe(make_parser())


def read():
    return dict(line.split(": ", 1) for line in RECORD.read_text().splitlines() if not line.startswith("#"))


def write(facts):
    RECORD.write_text(_TITLE + "".join(f"{name}: {fact}\n" for name, fact in facts.items()))


def _still_holds(old, new):
    return old == new or python.signature_grew(old, new) or command.needs_less(old, new)


def breaks(recorded, present):
    return [
        f"{name} was {fact}, and is {present.get(name, 'gone')}"
        for name, fact in recorded.items()
        if name not in present or not _still_holds(fact, present[name])
    ]


def additions(recorded, present):
    return [f"{name}: {fact}" for name, fact in present.items() if recorded.get(name) != fact]


def complaint(recorded, present):
    """What a change to the interfaces must do next, or nothing."""
    if found := breaks(recorded, present):
        return "\n".join(["The public interfaces are frozen, and this breaks them:", *found])
    if found := additions(recorded, present):
        return "\n".join([f"If these are meant to be public for good, record them with `{REFRESH}`:", *found])
    return ""
