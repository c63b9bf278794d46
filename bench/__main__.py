"""Runs the chosen cases, each in a process of its own so that none inherits another's caches or memory."""

import argparse
import fnmatch
import os
import subprocess
import sys

from . import (
    areas,
    auto,
    batches,
    calls,
    cards,
    cliffs,
    dense,
    embeddings,
    farthest,
    harness,
    kmeans,
    lazy,
    matrices,
    pairs,
    products,
    radius,
    small_matrices,
    swaths,
    sweeps,
    trees,
)

CASES = (
    trees.CASES
    | dense.CASES
    | embeddings.CASES
    | batches.CASES
    | calls.CASES
    | matrices.CASES
    | small_matrices.CASES
    | farthest.CASES
    | kmeans.CASES
    | radius.CASES
    | pairs.CASES
    | lazy.CASES
    | swaths.CASES
    | areas.CASES
    | products.CASES
    | cards.CASES
    | cliffs.CASES
    | sweeps.CASES
    | auto.CASES
)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench", epilog=f"cases: {' '.join(CASES)}")
    parser.add_argument("patterns", nargs="*", default=["*"], help="case names; * matches anything")
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--peer-runs", type=int, default=harness.RUNS, help="0 times the warm-up itself")
    parser.add_argument("--here", action="store_true", help="run in this process")
    parser.add_argument("--float64", action="store_true", help="count a CUDA call's float64 instructions, with ncu")
    parser.add_argument("--profiled", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    names = [name for name in CASES if any(fnmatch.fnmatch(name, pattern) for pattern in options.patterns)]
    if not names:
        parser.error("no case matches")
    harness.Settings.peer_runs = None if options.no_peers else options.peer_runs
    harness.Settings.is_profiled = options.profiled
    # These two pin OpenBLAS to an old kernel, which would slow the peers.
    environment = {
        key: value for key, value in os.environ.items() if key not in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
    }
    failures = 0
    for name in names:
        if options.here:
            failures += not harness.run_case(name, CASES[name])
        else:
            command = [sys.executable, "-m", "bench", "--here", name, *["--no-peers"] * options.no_peers]
            start = cards.count_float64 if options.float64 else subprocess.call
            failures += start([*command, f"--peer-runs={options.peer_runs}"], env=environment) != 0
    return int(failures > 0)


sys.exit(main())
