"""Runs one suite under pytest, with the drop-ins in place of the originals."""

import importlib
import os
import re
import tempfile
from collections import Counter
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import pytest

from nearmost import _call, _hand_over


class Swap:
    """Only the suite's module sees the drop-ins. The peer itself keeps its originals, to which they hand calls."""

    def __init__(self, suite):
        self.suite = suite
        self.counts = Counter()
        self._reached = False

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self, collector):
        if not isinstance(collector, pytest.Module):
            return (yield)
        home, ours = importlib.import_module(self.suite.home), importlib.import_module(self.suite.drop_ins)
        swapped = {name: getattr(ours, drop_in) for name, drop_in in self.suite.names.items()}
        with mock.patch.multiple(home, **swapped):
            report = yield
            stand_in = SimpleNamespace(**vars(home))
        if report.passed:
            members = vars(collector.obj)
            members.update({name: stand_in for name, value in members.items() if value is home})
        return report

    def pytest_itemcollected(self, item):
        for pattern, (kind, reason) in self.suite.expected.items():
            if re.match(pattern, item.name):
                item.add_marker(pytest.mark.xfail(reason=f"{kind}: {reason}", strict=False))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self):
        """Notes whether a test reaches a drop-in, and keeps a hand-over's warning from tests that count warnings."""
        run = _call.run

        def note(*_):
            self._reached = True

        def note_and_run(*arguments):
            note()
            return run(*arguments)

        self._reached = False
        with mock.patch.object(_call, "run", note_and_run), mock.patch.object(_hand_over, "warn", note):
            return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self):
        home, ours = importlib.import_module(self.suite.home), importlib.import_module(self.suite.drop_ins)
        with pytest.MonkeyPatch.context() as patch:
            for name in self.suite.late:
                patch.setattr(home, name, getattr(ours, self.suite.names[name]))
            return (yield)

    def pytest_runtest_logreport(self, report):
        if report.skipped:
            self.counts[getattr(report, "wasxfail", "").partition(":")[0] or "skipped"] += 1
        elif report.failed:
            self.counts["unexpected"] += 1
        elif report.when == "call" and type(report) is pytest.TestReport:  # and not a subtest's
            self.counts["passed"] += 1
            self.counts["on a drop-in"] += self._reached


def run(suite, arguments):
    """pytest's exit status, and the counts. This needs a process of its own, since the peers' conftests change it."""
    os.environ["SKLEARN_RUN_FLOAT32_TESTS"] = "1"
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")  # on a busy machine, spinning threads cost more than the tests
    packages = Path(importlib.import_module(suite.tests.partition(".")[0]).__file__).parent.parent
    options = ["-c", os.devnull, f"--rootdir={packages}", "-p", "no:cacheprovider", "-q", "-rfEX", "--disable-warnings"]
    swap = Swap(suite)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)  # away from this project's conftest
        status = pytest.main(["--pyargs", suite.tests, *options, "--tb=short", *arguments], [swap])
    return int(status), swap.counts
