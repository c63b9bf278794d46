"""List the devices, and say why a kind is absent."""

import argparse

import nearmost

from .._devices import problem


def add_arguments(parser: argparse.ArgumentParser) -> None:
    del parser


def run(options: argparse.Namespace) -> None:
    del options
    for device in nearmost.devices():
        print(f"{device.name:<10}{device.description}")
    for kind in ("cuda", "opencl"):
        if reason := problem(kind):
            print(reason)
