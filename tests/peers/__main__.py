import argparse
import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor
from importlib.metadata import version

from . import __doc__ as description
from . import plugin
from .suites import DOCUMENTED, PRIVATE, SUITES, WORDING

COLUMNS = ("passed", "on a drop-in", PRIVATE, WORDING, DOCUMENTED, "skipped", "unexpected")


def main():
    parser = argparse.ArgumentParser("python -m tests.peers", description=description, epilog="The rest is for pytest.")
    parser.add_argument("--suite", action="append", choices=SUITES, help="run only this one; may be repeated")
    options, for_pytest = parser.parse_known_args()
    table, failed = [("suite", *COLUMNS), ("---", *["--:"] * len(COLUMNS))], []
    for name in options.suite or SUITES:
        suite = SUITES[name]
        title = f"{suite.distribution} {version(suite.distribution)}, {name}"
        print(f"\n{title}", flush=True)
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            status, counts = process.submit(plugin.run, suite, for_pytest).result()
        table.append((title, *(str(counts[column]) for column in COLUMNS)))
        if status:
            failed.append(f"{title}: pytest ended with status {status}")
        elif not counts["on a drop-in"]:
            failed.append(f"{title}: no test that passed reached a drop-in")
    print("", *(f"| {' | '.join(row)} |" for row in table), sep="\n")
    return "\n".join(failed) or None


sys.exit(main())
