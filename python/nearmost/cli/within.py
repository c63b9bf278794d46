"""Find all the points within a radius of each query."""

import argparse

from .searching import add_search_arguments, run_search


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-r", "--radius", type=float, required=True, metavar="R", help="inclusive")
    add_search_arguments(parser, "--radius")


def run(options: argparse.Namespace) -> None:
    run_search(options, lambda index, queries, **rest: index.within(*queries, options.radius, **rest))
