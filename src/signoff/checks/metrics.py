"""Holds the numbers in result files against their gates."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from signoff.config.files import read_text
from signoff.core.errors import InputError
from signoff.core.findings import Finding
from signoff.core.protocol.feasibility import COMPARISONS
from signoff.core.protocol.model import Gate, Metric
from signoff.core.text import one_line
from signoff.workspace.sandbox.view import View


class Readings:
    """What a check has written counts, even if the agent's own version of that file is put back afterwards."""

    def __init__(self, gates: Sequence[Gate], view: View) -> None:
        self._metrics = [(gate, gate.metric) for gate in gates if gate.metric]
        self._view = view
        self._problems = {metric: _problem(metric, view) for _, metric in self._metrics}

    @contextmanager
    def of_a_check(self) -> Iterator[None]:
        before = {metric: self._written_at(metric) for metric in self._problems}
        yield
        for metric, moment in before.items():
            if self._written_at(metric) != moment:
                self._problems[metric] = _problem(metric, self._view)

    def unmet(self) -> Iterator[Finding]:
        for gate, metric in self._metrics:
            if problem := self._problems[metric]:
                summary = f"the gate “{gate.name}” needs {metric.key} {metric.op} {metric.value}, but {problem}"
                targets = (gate.target,) if gate.target else ()
                yield Finding(kind="proof", source="gate", summary=summary, targets=targets)

    def _written_at(self, metric: Metric) -> int | None:
        file = self._view.find(metric.file)
        return file.stat().st_ctime_ns if file.is_file() else None


def _problem(metric: Metric, view: View) -> str | None:
    file = view.find(metric.file)
    places = [view.folder, *(folder for overlay in view.overlays.values() for folder in overlay.folders)]
    if not file.is_file() or not any(map(file.resolve().is_relative_to, places)):
        return f"{metric.file} is not a file in the workspace"
    try:
        found = json.loads(read_text(file))
        is_one_key = isinstance(found, dict) and metric.key in found  # a key may hold dots itself
        parts = [metric.key] if is_one_key else metric.key.split(".")
        for part in parts:
            found = found[int(part) if isinstance(found, list) else part]
        holds = COMPARISONS[metric.op](found, metric.value) and found == found  # NaN meets no gate
    except (InputError, json.JSONDecodeError, RecursionError):
        return f"{metric.file} is not UTF-8 JSON of at most 1 MB"
    except (LookupError, ValueError, TypeError):
        return f"{metric.file} has no such value that can be compared"
    return None if holds else f"it is {one_line(json.dumps(found), 60)} in {metric.file}"
