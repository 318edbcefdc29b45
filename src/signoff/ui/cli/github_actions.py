"""Writes a review's result as GitHub Actions takes it: workflow commands, a job summary and the step's outputs."""

import os
import secrets
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stderr

from signoff.core.text import harmless
from signoff.supervisor.reports.annotations import Annotation

_SHOWN_OF_EACH_LEVEL = 10
_LARGEST_SUMMARY = 1_000_000


@contextmanager
def commands_stopped() -> Iterator[None]:
    """Nothing that the block prints can pass for a workflow command, whatever a test or a file is named."""
    token = secrets.token_hex(16)
    print(f"::stop-commands::{token}", flush=True)
    try:
        with redirect_stderr(sys.stdout):  # the runner reads the two streams in no fixed order
            yield
    finally:
        print(f"\n::{token}::", flush=True)


def annotate(annotations: Iterable[Annotation], folder: str = "") -> None:
    """`folder` leads from the repository's top to the project, and ends with a slash."""
    shown = Counter[str]()
    left_out = 0
    for one in annotations:
        shown[one.level] += 1
        if shown[one.level] > _SHOWN_OF_EACH_LEVEL:
            left_out += 1
        else:
            print(_command(one, folder))
    if left_out:
        print(
            f"GitHub shows only so many annotations, so {left_out:,} were left out. The job summary has the findings."
        )


def add_to_summary(markdown: str) -> None:
    data = markdown.encode(errors="backslashreplace")
    if len(data) > _LARGEST_SUMMARY:  # GitHub drops a larger one whole
        data = data[:_LARGEST_SUMMARY].rpartition(b"\n")[0] + b"\n\nThe rest is too long for a job summary."
    _append("GITHUB_STEP_SUMMARY", data)


def set_status(status: str) -> None:
    _append("GITHUB_OUTPUT", f"status={status}".encode())


def _append(variable: str, data: bytes) -> None:
    if name := os.environ.get(variable):
        with open(name, "ab") as file:
            file.write(data + b"\n")


def _command(annotation: Annotation, folder: str) -> str:
    properties = {"title": f"Signoff: {annotation.title}"}
    if annotation.path:
        properties |= {"file": folder + annotation.path, "line": str(annotation.line or 1)}
    listed = ",".join(f"{name}={_as_property(value)}" for name, value in properties.items())
    return f"::{annotation.level} {listed}::{_as_data(annotation.text)}"


def _as_data(text: str) -> str:
    return harmless(text).replace("%", "%25").replace("\n", "%0A")  # no carriage return is left


def _as_property(text: str) -> str:
    return _as_data(text).replace(":", "%3A").replace(",", "%2C")
