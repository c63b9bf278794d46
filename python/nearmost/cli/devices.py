"""List the devices, and say why a kind is absent."""

import argparse

import nearmost

from .._devices import problem


def add_arguments(parser: argparse.ArgumentParser) -> None:
    del parser


def run(options: argparse.Namespace) -> None:
    del options
    devices = nearmost.devices()
    for device in devices:
        print(f"{device.name:<10}{device.description}")
    # The refusal of a number beyond the last names the devices that have none.
    if left_out := (problem(f"opencl:{len(devices)}") or "").partition("; left out: ")[2]:
        print(f"{'left out':<10}{left_out}")
    for kind in ("cuda", "opencl"):
        if reason := problem(kind):
            print(reason)
