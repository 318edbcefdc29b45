"""Vitest, which probes/reporters.cjs asks for a JSON report."""

import re
from collections.abc import Iterator, Sequence

from signoff.checks.runners import node, reports
from signoff.checks.runners.base import FilePatterns, Runner, RunnerOutput, as_relative_paths
from signoff.core.findings import Case


def _select(paths: Sequence[str]) -> list[str]:
    return ["run", *as_relative_paths(paths)]


def _parse(seen: RunnerOutput) -> Iterator[Case]:
    for report in seen.reports("vitest-*.json"):
        yield from reports.jest(report, seen.workspace)


RUNNER = Runner(
    name="vitest",
    files=FilePatterns(
        settings="vitest.workspace.* vitest.setup.*", source_settings="vitest.config.*", build="vite.config.*"
    ),
    commands=("vitest",),
    suffixes=node.SUFFIXES,
    select=_select,
    instrument=node.startup_hook,
    wrapper="node",
    parse=_parse,
    load_errors=(re.compile(r"^ FAIL .* \[ .* \]\n(?P<error>\w*Error: .*)", re.MULTILINE),),
)
