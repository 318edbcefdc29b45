"""Reads the report formats that several runners share. A damaged report holds no tests, which is never a pass."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

from signoff.core.findings import Case, CaseOutcome


def junit(data: bytes) -> Iterator[Case]:
    """The tests in a JUnit XML report."""
    try:
        elements = list(ElementTree.fromstring(data).iter("testcase"))
    except (ElementTree.ParseError, ValueError, LookupError):
        return
    for element in elements:
        group, name = element.get("classname", ""), element.get("name", "")
        file = element.get("file", "").replace("\\", "/") or None
        if name:
            test = _junit_id(group, name, file)
            yield Case(id=test, name=name.partition("[")[0], file=file, outcome=_junit_outcome(element))


def _junit_outcome(test: ElementTree.Element) -> CaseOutcome:
    marks = {child.tag: child.get("message", "") for child in test}
    if "collection failure" in marks.values():
        return "unloaded"
    if "failure" in marks or "error" in marks:
        return "failed"
    return "skipped" if "skipped" in marks else "passed"


def _junit_id(group: str, name: str, file: str | None) -> str:
    """A test's id. For pytest, it is the one that pytest takes on its command line."""
    module = (file or "").removesuffix(".py").replace("/", ".")
    if file and f"{group}.".startswith(f"{module}."):
        return "::".join([file, *filter(None, group.removeprefix(module).split(".")), name])
    return f"{group}.{name}" if group else name


def jest(data: bytes, workspace: Path) -> Iterator[Case]:
    """The tests in Jest's JSON report, which Vitest writes too."""
    outcomes: dict[str, CaseOutcome] = {"passed": "passed", "failed": "failed"}
    with suppress(ValueError, LookupError, TypeError):
        for suite in json.loads(data)["testResults"]:
            file = relative(suite["name"], workspace)
            if suite["status"] == "failed" and not suite["assertionResults"]:
                yield Case(id=str(file), name="", file=file, outcome="unloaded")
            for test in suite["assertionResults"]:
                title = " > ".join(filter(None, [file, *test["ancestorTitles"], test["title"]]))
                yield Case(id=title, name=test["title"], file=file, outcome=outcomes.get(test["status"], "skipped"))


def relative(file: str | None, workspace: Path) -> str | None:
    """A file's name in the workspace, or None if it lies outside."""
    path = Path(os.path.normpath(workspace / file)) if file else None
    return path.relative_to(workspace).as_posix() if path and path.is_relative_to(workspace) else None
