"""A pytest plugin that notes subtests, and copies the JUnit report when the command has sent it elsewhere.

It runs in the project's own Python and pytest, which may be of any version.
"""

from __future__ import annotations

import json
import os
import shutil
import time
from contextlib import suppress
from typing import Any

_HERE = os.path.dirname(os.path.abspath(__file__))


def _hide_from_child_processes() -> None:
    """Take this plugin out of PYTEST_PLUGINS, as a pytest that a test starts may be unable to import it."""
    others = [name for name in os.environ.pop("PYTEST_PLUGINS", "").split(",") if name and name != __name__]
    if others:
        os.environ["PYTEST_PLUGINS"] = ",".join(others)


class _Recorder:
    def __init__(self, report: str | None) -> None:
        self._report = report
        self._subtests: list[list[str]] = []

    def pytest_runtest_logreport(self, report: Any) -> None:
        if type(report).__name__.lower() == "subtestreport":  # of pytest 9, or of the plugin that came before it
            file, _, title = report.location
            self._subtests.append([report.nodeid, report.head_line[len(title) :].strip(), file, report.outcome])

    def pytest_unconfigure(self) -> None:
        if self._subtests:
            with open(os.path.join(_HERE, "pytest-subtests.jsonl"), "a") as file:
                file.write("".join(json.dumps(subtest) + "\n" for subtest in self._subtests))
        if self._report and os.path.dirname(self._report) != _HERE and os.path.isfile(self._report):
            with suppress(OSError):
                if os.stat(self._report).st_mtime_ns >= os.stat(__file__).st_ctime_ns:  # or it is an old one
                    shutil.copyfile(self._report, os.path.join(_HERE, f"copy-of-pytest-{time.time_ns()}.xml"))


def pytest_configure(config: Any) -> None:
    # A worker of xdist reports to its controller, and a session inside a test is not the project's suite.
    if hasattr(config, "workerinput") or "PYTEST_CURRENT_TEST" in os.environ:
        return
    report = getattr(config.option, "xmlpath", None)
    if report:
        report = os.path.abspath(os.path.expanduser(os.path.expandvars(report)))
    config.pluginmanager.register(_Recorder(report))


_hide_from_child_processes()
