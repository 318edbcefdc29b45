"""Reads report files. A damaged one holds no tests, and that never counts as a pass."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

from signoff.core.findings import Case, CaseOutcome


def junit(data: bytes) -> Iterator[Case]:
    try:
        elements = list(ElementTree.fromstring(data).iter("testcase"))
    except (ElementTree.ParseError, ValueError, LookupError):
        return
    for element in elements:
        group, name, file = element.get("classname", ""), element.get("name", ""), element.get("file")
        marks = {child.tag: child.get("message", "") for child in element}
        outcome: CaseOutcome = (
            "failed" if {"failure", "error"} & marks.keys() else "skipped" if "skipped" in marks else "passed"
        )
        if "collection failure" in marks.values():
            outcome = "unloaded"
        if name:
            file = file.replace("\\", "/") if file else None
            yield Case(id=_junit_id(group, name, file), name=name.partition("[")[0], file=file, outcome=outcome)


def _junit_id(group: str, name: str, file: str | None) -> str:
    """For pytest, the id that it takes on its command line."""
    module = (file or "").removesuffix(".py").replace("/", ".")
    if file and f"{group}.".startswith(f"{module}."):
        return "::".join([file, *filter(None, group.removeprefix(module).split(".")), name])
    return f"{group}.{name}" if group else name


def jest(data: bytes, workspace: Path) -> Iterator[Case]:
    """Vitest writes the same format."""
    outcomes: dict[str, CaseOutcome] = {"passed": "passed", "failed": "failed"}
    with suppress(ValueError, LookupError, TypeError):
        for suite in json.loads(data)["testResults"]:
            file = _relative(suite["name"], workspace)
            if suite["status"] == "failed" and not suite["assertionResults"]:
                yield Case(id=str(file), name="", file=file, outcome="unloaded")
            for test in suite["assertionResults"]:
                title = " > ".join(filter(None, [file, *test["ancestorTitles"], test["title"]]))
                yield Case(id=title, name=test["title"], file=file, outcome=outcomes.get(test["status"], "skipped"))


def unittest(data: bytes, workspace: Path) -> Iterator[Case]:
    """The lines that probes/sitecustomize.py writes."""
    cases: dict[str, Case] = {}
    for line in data.splitlines():
        with suppress(ValueError, TypeError, AttributeError):
            test, file, outcome = json.loads(line)
            # These stand for a module or a class that failed before its tests could run.
            if outcome == "failed" and (test.startswith("unittest.loader.") or " (" in test):
                outcome = "unloaded"
            if test not in cases or cases[test].outcome != "failed":
                cases[test] = Case(
                    id=test, name=test.rpartition(".")[2], file=_relative(file, workspace), outcome=outcome
                )
    yield from cases.values()


def _relative(file: str | None, workspace: Path) -> str | None:
    path = Path(os.path.normpath(workspace / file)) if file else None
    return path.relative_to(workspace).as_posix() if path and path.is_relative_to(workspace) else None
