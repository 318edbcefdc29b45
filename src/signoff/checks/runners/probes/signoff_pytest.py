"""A pytest plugin that notes subtests, copies a JUnit report that went elsewhere, and runs only the tests in focus.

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


class _Selector:
    def __init__(self, names: list[str]) -> None:
        self._names = set(names)

    def pytest_collection_finish(self, session: Any) -> None:
        wanted = [item for item in session.items if item.name.partition("[")[0] in self._names]
        session.items[:] = wanted or session.items[:1]  # with no test pytest fails, and `pytest a && pytest b` stops


def _focus(config: Any) -> None:
    with suppress(FileNotFoundError), open(os.path.join(_HERE, "focus.json")) as file:
        focus = json.load(file)
        config.option.tbstyle = "no"  # nobody reads these failures, and tracebacks are slow
        if focus["stops_early"]:
            config.option.maxfail = 1
        if focus["tests"]:
            config.pluginmanager.register(_Selector(focus["tests"]))


def pytest_configure(config: Any) -> None:
    # A worker of xdist reports to its controller, and a session inside a test is not the project's suite.
    if hasattr(config, "workerinput") or "PYTEST_CURRENT_TEST" in os.environ:
        return
    report = getattr(config.option, "xmlpath", None)
    if report:
        report = os.path.abspath(os.path.expanduser(os.path.expandvars(report)))
    config.pluginmanager.register(_Recorder(report))
    _focus(config)


_hide_from_child_processes()
