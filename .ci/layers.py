"""Fails if an include points up the layers, or if some files need each other. Takes the build's folder."""

import graphlib
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

SOURCES = Path(__file__).parent.parent / "src"
JOBS = {"matrix", "kmeans", "geo", "farthest", "pairs"}
# A folder may use itself and the layers before its own.
LAYERS = [{"math"}, {"base"}, {"device"}, {"cpu", "gpu"}, {"cells"}, {"search"}, JOBS, {"chunks"}]
Needs = dict[str, set[str]]


def includes() -> Needs:
    files = [path for path in SOURCES.rglob("*") if path.is_file()]
    return {str(path.relative_to(SOURCES)): set(re.findall(r'#include "(\w+/.*)"', path.read_text())) for path in files}


def links(build: Path) -> Needs:
    objects = build / "CMakeFiles" / "nearmost_core.dir" / "src"
    wanted: Needs = {}
    owners = {}
    for source in SOURCES.rglob("*.c"):
        name = str(source.relative_to(SOURCES))
        if (compiled := objects / f"{name}.o").exists():
            listing = subprocess.run(["nm", "-gP", compiled], capture_output=True, text=True, check=True).stdout
            symbols = [line.split()[:2] for line in listing.splitlines()]
            wanted[name] = {symbol for symbol, kind in symbols if kind == "U"}
            owners.update({symbol: name for symbol, kind in symbols if kind != "U"})
    if not wanted:
        sys.exit(f"{objects} holds no objects: build first")
    return {name: {owners[symbol] for symbol in symbols if symbol in owners} for name, symbols in wanted.items()}


def upward(needs: Needs) -> Iterator[str]:
    height = {folder: level for level, folders in enumerate(LAYERS) for folder in folders}
    for name, headers in needs.items():
        for header in headers:
            own, other = name.split("/")[0], header.split("/")[0]
            if own != other and height[other] >= height[own]:
                yield f"{name} includes {header}, which is not below it"


def circles(needs: Needs) -> Iterator[str]:
    try:
        graphlib.TopologicalSorter(needs).prepare()
    except graphlib.CycleError as error:
        yield "these need each other: " + ", ".join(error.args[1])


if __name__ == "__main__":
    included = includes()
    sys.exit("\n".join([*upward(included), *circles(included), *circles(links(Path(sys.argv[1])))]) or 0)
