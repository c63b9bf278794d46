"""families.py LIBRARY CUOBJDUMP: the library has code for every family of GPU that nvcc knows, and PTX for the rest."""

import platform
import re
import struct
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

FATBIN_START = struct.pack("<IHH", 0xBA55ED50, 1, 16)  # the magic number, the version and the header's size
OLDEST_FAMILY = 6
AMPERE = 8
ONLY_ON_ARM = {11}


def fatbins(library: bytes) -> Iterator[bytes]:
    """They are plain arrays in the library, where cuobjdump does not look."""
    for match in re.finditer(re.escape(FATBIN_START), library):
        (size,) = struct.unpack_from("<Q", library, match.end())
        yield library[match.start() : match.start() + 16 + size]


def contents(fatbin: bytes, cuobjdump: str) -> tuple[str, ...]:
    with tempfile.NamedTemporaryFile(suffix=".fatbin") as file:
        Path(file.name).write_bytes(fatbin)
        command = [cuobjdump, "--list-elf", "--list-ptx", file.name]
        listing = subprocess.check_output(command, text=True, stderr=subprocess.STDOUT)
    return tuple(re.findall(r"sm_\w+\.(?:cubin|ptx)", listing))


def families(names: str, suffix: str = "") -> set[int]:
    found = {int(number) // 10 for number in re.findall(rf"sm_(\d+){suffix}", names)}
    return {family for family in found if family >= OLDEST_FAMILY}


def main(library: str, cuobjdump: str) -> None:
    known = families(subprocess.check_output(["nvcc", "--list-gpu-code"], text=True))
    known -= set() if platform.machine() == "aarch64" else ONLY_ON_ARM
    programs = Counter(" ".join(contents(fatbin, cuobjdump)) for fatbin in fatbins(Path(library).read_bytes()))
    for names, count in programs.most_common():
        print(f"{count:3} programs: {names}")
        if names != "sm_90a.cubin":  # Hopper's own, which has a fall-back
            assert ".ptx" in names
            assert families(names, ".cubin") >= {family for family in known if family >= AMPERE}
    assert families(programs.most_common(1)[0][0], ".cubin") == known


if __name__ == "__main__":
    main(*sys.argv[1:])
