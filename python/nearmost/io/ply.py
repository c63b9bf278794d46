"""PLY, text or binary: the properties of the vertices that are not lists. No other element is parsed."""

import codecs
import re
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .records import HEADER_BYTES, Field, binary_table, record_type, row_blocks, text_table
from .streams import Stream
from .table import AGAIN, CUT_SHORT, System, Table

_END = re.compile(rb"([\r\n])[ \t]*end_header[ \t]*")
_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
_TYPES = {"char": "i1", "uchar": "u1", "bool": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4"}
_TYPES |= {"half": "f2", "float": "f4", "double": "f8"}
_TYPES |= {np.dtype(code).name: code for code in (*_TYPES.values(), "i8", "u8")}


class _Property(NamedTuple):
    name: str
    type: str
    length_type: str | None  # of a list


class _Element(NamedTuple):
    name: str
    rows: int
    properties: list[_Property]

    @property
    def has_lists(self) -> bool:
        return any(each.length_type for each in self.properties)


def _elements(header: list[list[str]]) -> list[_Element]:
    """Lines of any other kind are comments, whether or not they say so."""
    elements: list[_Element] = []
    for words in header:
        is_list = words[1:2] == ["list"]
        if words[0] == "element" and len(words) == 3 and re.fullmatch(r"\+?[0-9]{1,18}", words[2]):
            elements.append(_Element(words[1].lower(), int(words[2]), []))
        elif words[0] == "property" and elements and len(words) >= 3 + 2 * is_list:
            name = " ".join(words[2 + 2 * is_list :])
            elements[-1].properties.append(_Property(name, words[1 + 2 * is_list], words[2] if is_list else None))
        elif words[0] in ("element", "property"):
            if "vertex" in [each.name for each in elements[: -1 if words[0] == "property" else None]]:
                return [*elements, _Element("?", 1, [])]
            raise ValueError(f"its header's line {' '.join(words)[:60]!r} is not understood; mend it")
    return elements


def _dtype(name: str, order: str) -> np.dtype[Any]:
    if name not in _TYPES and order != "=":
        raise ValueError(f"the size of its type {name[:40]} is not known; save it as text, or without that property")
    return np.dtype(order + _TYPES.get(name, "f8"))


def _without_lists(row: str, element: _Element) -> str:
    cells, kept, at = row.split(), [], 0
    for each in element.properties:
        length = cells[at] if each.length_type and at < len(cells) else ""
        if length.isdecimal() and len(length) < 10:
            at += int(length)
        else:
            kept += cells[at : at + 1]
        at += 1
    return " ".join(kept + cells[at:]) or "?"


def _text_rows(file: IO[bytes], elements: list[_Element], at: int, notes: list[str]) -> Iterator[list[str]]:
    start, seen, vertex = sum(each.rows for each in elements[:at]), 0, elements[at]
    for block in row_blocks(file):
        rows = block[max(0, start - seen) : max(0, start + vertex.rows - seen)]
        seen += len(block)
        yield [_without_lists(row, vertex) for row in rows] if vertex.has_lists else rows
    if seen != (promised := sum(each.rows for each in elements)):
        cause = f"the header counts {promised:,} rows, but the file holds {seen:,}"
        if seen < start + vertex.rows or not any(each.rows for each in elements[at + 1 :]):
            raise ValueError(f"{cause}; mend the count, or {AGAIN}")
        notes.append(f"warning: {cause}; the first {vertex.rows:,} are taken for the vertices")


def _least_bytes(element: _Element) -> int:
    return element.rows * sum(
        np.dtype(_TYPES.get(each.length_type or each.type, "u1")).itemsize for each in element.properties
    )


def _binary_rows(body: NDArray[np.uint8], element: _Element, order: str) -> tuple[NDArray[np.uint8], int]:
    """The element's bytes without its lists, and how many it takes with them."""
    if _least_bytes(element) > len(body):
        raise ValueError(CUT_SHORT)
    sizes = [
        (_dtype(each.type, order).itemsize, each.length_type and _dtype(each.length_type, order).itemsize)
        for each in element.properties
    ]
    if not element.has_lists:
        return body[: _least_bytes(element)], _least_bytes(element)
    data, kept, at = body.data, bytearray(), 0
    for _ in range(element.rows):
        for size, length_size in sizes:
            if length_size:
                at += length_size + size * int.from_bytes(
                    data[at : at + length_size], "big" if order == ">" else "little"
                )
            else:
                kept += data[at : at + size]
                at += size
        if at > len(body):
            raise ValueError(CUT_SHORT)
    return np.frombuffer(kept, np.uint8), at


def read_ply(stream: Stream) -> Table:
    head = stream.peek(HEADER_BYTES)
    end = _END.search(head)
    lines = head[: end.start() if end else 0].removeprefix(codecs.BOM_UTF8).splitlines()
    header = [[word.decode(errors="replace") for word in line.split()] for line in lines if line.strip()]
    order = next((_ORDERS.get(words[1]) for words in header if words[0] == "format" and words[1:]), None)
    if not end or not order:
        raise ValueError(f"not a readable PLY file: it has no header with a format and an end_header line; {AGAIN}")
    elements = _elements(header)
    at = next((at for at, each in enumerate(elements) if each.name == "vertex"), None)
    if at is None:
        raise ValueError("the PLY file has no vertex element; export the points or the mesh again")
    fields = [Field(each.name, _dtype(each.type, order)) for each in elements[at].properties if not each.length_type]
    if not fields:
        raise ValueError("its vertices have no properties; export them again")
    # Where lines end in a lone carriage return, a line feed after it is data.
    start = end.end() + 1 + (head[end.end() : end.end() + 2] == b"\r\n" and b"\n" in head[: end.end()])
    if order == "=":
        stream.file.read(end.end())
        notes: list[str] = []
        table = text_table(fields, _text_rows(stream.file, elements, at, notes), notes)
    else:
        body = np.memmap(stream.on_disk(start + sum(map(_least_bytes, elements[: at + 1]))), np.uint8, "r")[start:]
        for element in elements[: at + 1]:
            rows, size = _binary_rows(body, element, order)
            body = body[size:]
        table = binary_table(fields, rows.view(record_type(fields)))
        later = [each for each in elements[at + 1 :] if each.rows]
        if len(body) < sum(map(_least_bytes, later)):
            table.notes.append("warning: it is cut short after its vertices, or the header counts too many of them")
        elif not later and body[:HEADER_BYTES].tobytes().strip(b"\0\r\n"):
            table.notes.append(f"warning: {len(body):,} bytes after the vertices that its header counts are not read")
    comments = " ".join(" ".join(words) for words in header if words[0] in ("comment", "obj_info"))
    if len(codes := set(re.findall(r"\bEPSG:+ ?([0-9]{4,6})\b", comments, re.IGNORECASE))) == 1:
        table.system = System(f"EPSG:{codes.pop()}")
    return table
