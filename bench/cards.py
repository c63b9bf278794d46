"""Stand-ins for the cards that are not at hand: their tensor-core loop, and the float64 that they would have to do."""

import csv
import os
import subprocess
import tempfile
from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial
from unittest import mock

from . import dense, kmeans, matrices

_METRIC = "smsp__inst_executed_pipe_fp64.sum"
_GEFORCE_PER_MS = 2e7  # 128 multiprocessors at 2.5 GHz, each with 2 of a warp's 32 lanes a clock
_NAMED_KERNELS = 3


def count_float64(command: list[str], env: Mapping[str, str]) -> int:
    """Runs a case under Nsight Compute, prints the float64 instructions of one call, and returns the exit status."""
    with tempfile.NamedTemporaryFile("r") as log:
        options = ["--profile-from-start=off", "--clock-control=none", "--cache-control=none", f"--metrics={_METRIC}"]
        status = subprocess.call(["ncu", *options, "--csv", f"--log-file={log.name}", *command, "--profiled"], env=env)
        counts: Counter[str] = Counter()
        for row in csv.DictReader(line for line in log if line.startswith('"')):
            counts[row["Kernel Name"]] += int(row["Metric Value"].replace(",", ""))
    total, most = counts.total(), counts.most_common(_NAMED_KERNELS)
    print(f"  {total / 1e6:.1f}M float64 instructions, or {total / _GEFORCE_PER_MS:.2f} ms on a GeForce")
    print("  " + ", ".join(f"{kernel} {count / 1e6:.1f}M" for kernel, count in most), flush=True)
    return status


def _with_mma(case: Callable[[], None]) -> None:
    with mock.patch.dict(os.environ, NEARMOST_FILTER="mma"):
        case()


CASES: dict[str, Callable[[], None]] = {
    "mma-128": partial(_with_mma, dense.CASES["dense-128"]),
    "mma-768": partial(_with_mma, dense.CASES["dense-768"]),
    "mma-matrix": partial(_with_mma, matrices.CASES["matrix-768"]),
    "mma-kmeans": partial(_with_mma, kmeans.CASES["kmeans-768"]),
}
