"""Draws the first table of docs/benchmarks.md as docs/benchmarks.png: python -m bench.chart"""

import re
from itertools import takewhile
from pathlib import Path

import matplotlib.pyplot as plt

_PAGE = Path(__file__).parent.parent / "docs" / "benchmarks.md"
_MARKS = {"Floor": ("|", "#666666"), "nearmost": ("o", "#0b6fb8"), "Peer": ("s", "#d9730d")}


def first_table(text: str) -> list[dict[str, str]]:
    lines = takewhile(lambda line: line.startswith("|"), text[text.index("\n|") + 1 :].splitlines())
    header, _, *rows = ([cell.strip(" `") for cell in line.strip("|").split("|")] for line in lines)
    return [dict(zip(header, row, strict=True)) for row in rows]


def _number(cell: str) -> float:
    """The last one in the cell, or NaN."""
    found = re.findall(r"\d[\d,.]*", cell)
    return float(found[-1].replace(",", "")) if found else float("nan")


def main() -> None:
    rows = first_table(_PAGE.read_text())
    figure, axes = plt.subplots(figsize=(8, 0.3 * len(rows) + 1), layout="constrained")
    names = [row["Case"] for row in rows]
    for column, (marker, colour) in _MARKS.items():
        axes.plot([_number(row[column]) for row in rows], names, marker, color=colour, label=column, mew=2)
    for place, row in enumerate(rows):
        if row["Peer"]:
            label = row["Peer"].rpartition(" ")[0]
            axes.annotate(label, (_number(row["Peer"]), place), (8, -3), textcoords="offset points", fontsize=8)
    axes.set(xscale="log", xlabel="Milliseconds; less is better", xmargin=0.17)
    axes.invert_yaxis()
    axes.grid(color="#e6e6e6")
    figure.legend(loc="outside upper center", ncols=len(_MARKS), frameon=False)
    figure.savefig(_PAGE.with_suffix(".png"), dpi=110)


if __name__ == "__main__":
    main()
