"""Find each query's k nearest points."""

import argparse
import math

from .searching import add_search_arguments, run_search


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-k", type=int, default=1, help="neighbours for each query (default 1)")
    parser.add_argument("--max-distance", type=float, default=math.inf, metavar="R", help="inclusive")
    add_search_arguments(parser, "--max-distance")


def run(options: argparse.Namespace) -> None:
    run_search(
        options,
        lambda index, queries, **rest: index.query(*queries, options.k, max_distance=options.max_distance, **rest),
    )
