"""Jest, which probes/reporters.cjs asks for a JSON report."""

import re
from collections.abc import Iterator

from signoff.checks.runners import node, reports
from signoff.checks.runners.base import FilePatterns, Runner, RunnerOutput, as_relative_paths
from signoff.core.findings import Case


def _parse(seen: RunnerOutput) -> Iterator[Case]:
    for report in seen.reports("jest-*.json"):
        yield from reports.jest(report, seen.workspace)


RUNNER = Runner(
    name="jest",
    files=FilePatterns(settings="jest.setup.* jest-setup.* setupTests.*", source_settings="jest.config.*"),
    commands=("jest",),
    suffixes=node.SUFFIXES,
    select=as_relative_paths,
    instrument=node.startup_hook,
    wrapper="node",
    parse=_parse,
    load_errors=(
        # A syntax error comes after a page of general advice.
        re.compile(r"Test suite failed to run\s+Jest encountered an (?s:.*?)^ +(?P<error>\w*Error: .*)", re.MULTILINE),
        re.compile(r"Test suite failed to run\s+(?!Jest encountered an)(?P<error>\S.*)"),
    ),
)
