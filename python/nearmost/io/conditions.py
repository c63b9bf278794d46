"""Conditions on a file's variables, such as quality_level>=4. They are parsed, and never evaluated as code."""

import operator
import re
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "=": operator.eq,
    "==": operator.eq,
    "!=": operator.ne,
}
_SPELLINGS = str.maketrans({"≥": ">=", "≤": "<=", "≠": "!=", "\N{MINUS SIGN}": "-"})
_BITS = r"0x[0-9a-f]{1,16}|0b[01]{1,64}|[0-9]{1,20}"
_CONDITION = re.compile(
    rf"(?P<name>[^<>=!&|()]+?)(?:&\s*(?P<bits>{_BITS})\s*)?(?P<sign>[<>=]=?|!=)\s*"
    rf"(?:(?P<whole>[+-]?(?:{_BITS}))|(?P<real>[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[+-]?[0-9]+)?))",
    re.IGNORECASE,
)
_AND = re.compile(r"\s+and\s+|&&|&(?!\s*[0-9])", re.IGNORECASE)
_MOST_CHARACTERS = 1000


def _whole(text: str) -> int:
    return int(text) if text.lstrip("+-").isdecimal() else int(text, 0)


class Condition(NamedTuple):
    name: str
    bits: int | None
    sign: str
    value: int | float

    def holds(self, values: Any) -> NDArray[np.bool_]:
        """Of decoded values. It never holds for a missing one."""
        known, numbers = ~np.ma.getmaskarray(values), np.ma.getdata(values)
        if self.bits is not None:
            if numbers.dtype.kind not in "iu" or self.bits >> 8 * numbers.itemsize:
                raise ValueError(f"{self.name} is {numbers.dtype}, and has no bits {self.bits:#x} to test")
            numbers = numbers.astype(f"u{numbers.itemsize}") & np.dtype(f"u{numbers.itemsize}").type(self.bits)
        value: Any = self.value
        if numbers.dtype.kind == "f":
            with np.errstate(over="ignore"):
                value = numbers.dtype.type(value)  # so that 0.1 is the 0.1 that the file holds
        elif numbers.dtype.kind == "b" or not np.iinfo(numbers.dtype).min <= value <= np.iinfo(numbers.dtype).max:
            numbers, value = numbers.astype(float), float(value)
        return np.asarray(_COMPARISONS[self.sign](numbers, value) & known & (numbers == numbers))


def parse_conditions(text: str) -> list[Condition]:
    """All of which must hold."""
    if len(text) > _MOST_CHARACTERS:
        raise ValueError(f"a condition may have at most {_MOST_CHARACTERS} characters")
    conditions = []
    for part in _AND.split(text.translate(_SPELLINGS)):
        found = _CONDITION.fullmatch(part.replace("(", " ").replace(")", " ").strip())
        if not found:
            raise ValueError(
                f"{text!r} is not a condition such as 'quality_level>=4', 'flags&0x2==0' or 'a>0 and a<9'; "
                "in a shell, put it in quotes"
            )
        value = _whole(found["whole"]) if found["whole"] else float(found["real"])
        bits = _whole(found["bits"]) if found["bits"] else None
        conditions.append(Condition(found["name"].strip(), bits, found["sign"], value))
    return conditions
