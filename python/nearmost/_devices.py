"""The devices that can serve."""

import ctypes
from dataclasses import dataclass
from typing import Any

from ._binding import DeviceError, DeviceInfo, check, library, sized
from ._extras import is_a


@dataclass(frozen=True)
class Device:
    """A place to compute. Pass it, or its name, as `device`."""

    __module__ = "nearmost"

    name: str
    description: str
    is_gpu: bool


def devices() -> list[Device]:
    """The CPU, then the CUDA devices, then the OpenCL ones with GPUs first. This starts the drivers."""
    count = ctypes.c_int32()
    check(library.nmst_device_count(count))
    found = []
    for position in range(count.value):
        info = sized(DeviceInfo)
        check(library.nmst_device_get(position, info))
        found.append(Device(info.name.decode(), info.description.decode(errors="replace"), bool(info.is_gpu)))
    return found


def device_name(device: Any) -> str:
    name = device.name if isinstance(device, Device) else str(device) if is_a(device, "torch", "device") else device
    if not isinstance(name, str) or "\0" in name:
        raise TypeError(f"device must be a name such as 'cpu' or 'cuda:0', not {device!r}")
    return name


def problem(name: str) -> str | None:
    """Why the named device cannot serve, or None if it can."""
    try:
        check(library.nmst_device_check(name.encode()))
    except DeviceError as error:
        return str(error)
    return None
