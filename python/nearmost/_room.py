"""Whether a result can fit. Linux grants memory that it lacks, and later kills the process that uses it."""

import ctypes
import os
import re
import shutil
import sys
from contextlib import suppress
from pathlib import Path

CERTAIN_BYTES = 64 << 20  # asking would take longer than filling a small result
_MEMINFO = Path("/proc/meminfo")
_OWN_GROUPS = Path("/proc/self/cgroup")
_GROUPS = Path("/sys/fs/cgroup")


def size_text(size: int) -> str:
    for power, unit in ((15, "PB"), (12, "TB"), (9, "GB"), (6, "MB")):
        if size >= 10**power:
            return f"{size / 10**power:,.1f} {unit}"
    return f"{size:,} bytes"


def _group_limits() -> list[int]:
    """Those of this process's groups and their ancestors, in either version."""
    files = []
    with suppress(OSError):
        for controllers, path in re.findall(r"^\d+:([^:]*):/(.*)", _OWN_GROUPS.read_text(), re.MULTILINE):
            groups = [Path(path), *Path(path).parents]
            if not controllers:
                files += [_GROUPS / group / "memory.max" for group in groups]
            elif "memory" in controllers.split(","):
                files += [_GROUPS / "memory" / group / "memory.limit_in_bytes" for group in groups]
    limits = []
    for file in files:
        with suppress(OSError, ValueError):
            limits.append(int(file.read_text()))
    return limits


def _room() -> int:
    """The memory and the swap that are left."""
    if sys.platform == "win32":
        # A MEMORYSTATUSEX: its size and the load, then the total and what is left of the memory, and of it with swap.
        status = (ctypes.c_uint64 * 8)(64)
        if not ctypes.windll.kernel32.GlobalMemoryStatusEx(status):
            raise ctypes.WinError()
        return int(status[4])
    if sys.platform == "darwin":
        # Swap grows for as long as the disk has room.
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") + shutil.disk_usage("/").free
    fields = {name: int(value) << 10 for name, value in re.findall(r"(\w+):\s*(\d+)", _MEMINFO.read_text())}
    return min([fields["MemAvailable"], *_group_limits()]) + fields["SwapFree"]


def host_shortfall(size: int) -> str | None:
    """Why the host cannot hold `size` more bytes, or None if it may."""
    if size <= CERTAIN_BYTES:
        return None
    try:
        room = _room()
    except (OSError, KeyError):
        return None
    return f"the host has room for {size_text(room)}" if size > room else None
