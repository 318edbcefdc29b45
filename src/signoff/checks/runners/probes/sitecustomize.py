"""Notes each result of unittest, which writes no report, and has pytest load our plugin.

It runs at the start of the project's own Python, which may be of any version 3.
"""

from __future__ import annotations

import os
import sys

_HERE = os.path.dirname(os.path.abspath(__file__))
_OUTCOMES = {
    "addSuccess": "passed",
    "addFailure": "failed",
    "addError": "failed",
    "addUnexpectedSuccess": "failed",
    "addSkip": "skipped",
    "addExpectedFailure": "skipped",
}
_running: list[object] = []


def _note(test: object, outcome: str) -> None:
    import json

    test = getattr(test, "test_case", test)  # a subtest counts for its test
    module = sys.modules.get(type(test).__module__)
    line = [test.id(), getattr(module, "__file__", None), outcome]  # type: ignore[attr-defined]
    with open(os.path.join(_HERE, "unittest.jsonl"), "a") as file:
        file.write(json.dumps(line) + "\n")


def _watch(result_class: type) -> None:
    def wrap(name: str) -> None:
        original = getattr(result_class, name)

        def method(self: object, test: object, *arguments: object) -> object:
            if name == "startTest":
                _running.append(self)
                os.environ["SIGNOFF_INSIDE_TEST"] = "1"
            # A test may run a suite of its own, which is meant to fail.
            elif self is (_running or [self])[0] and (name != "addSubTest" or arguments[1]):
                _note(test, _OUTCOMES.get(name, "failed"))
            return original(self, test, *arguments)

        setattr(result_class, name, method)

    for name in (*_OUTCOMES, "addSubTest", "startTest"):
        wrap(name)


def _focus(loader_class: type, result_class: type) -> None:
    """Have unittest run only the tests that focus.json names."""
    import json

    with open(os.path.join(_HERE, "focus.json")) as file:
        focus = json.load(file)
    all_names = loader_class.getTestCaseNames  # type: ignore[attr-defined]

    def wanted_names(self: object, test_class: type) -> list[str]:
        is_inside_a_test = _running or "PYTEST_CURRENT_TEST" in os.environ
        return [name for name in all_names(self, test_class) if is_inside_a_test or name in focus["tests"]]

    def stop_at_a_failure(self: object) -> None:
        if not _running:
            self.failfast = True  # type: ignore[attr-defined]

    if focus["tests"]:
        loader_class.getTestCaseNames = wanted_names  # type: ignore[attr-defined]
    if focus["stops_early"]:
        result_class.startTestRun = stop_at_a_failure  # type: ignore[attr-defined]


def _watch_unittest() -> None:
    unittest = __import__("unittest.runner")
    _watch(unittest.runner.TextTestResult)
    if os.path.exists(os.path.join(_HERE, "focus.json")):
        _focus(unittest.loader.TestLoader, unittest.runner.TextTestResult)


def _add_pytest_plugin() -> None:
    if _HERE in map(os.path.abspath, sys.path):  # pytest would stop at a plugin that it cannot import
        os.environ["PYTEST_PLUGINS"] = ",".join(filter(None, [os.environ.get("PYTEST_PLUGINS"), "signoff_pytest"]))


class _Finder:
    """Waits for a runner to be imported, so that no other program is slowed or changed."""

    def __init__(self) -> None:
        # pytest imports this module when a session starts, and not for a mere `import pytest`.
        self._waiting = {"unittest.main": _watch_unittest, "_pytest.junitxml": _add_pytest_plugin}

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name in self._waiting:
            self._waiting.pop(name)()


def _run_the_users_own() -> None:
    from importlib.machinery import PathFinder
    from importlib.util import module_from_spec

    spec = PathFinder.find_spec("sitecustomize", [entry for entry in sys.path if os.path.abspath(entry) != _HERE])
    if spec and spec.loader:
        spec.loader.exec_module(module_from_spec(spec))


if not {"SIGNOFF_INSIDE_TEST", "PYTEST_CURRENT_TEST"} & set(os.environ):
    sys.meta_path.insert(0, _Finder())
_run_the_users_own()
