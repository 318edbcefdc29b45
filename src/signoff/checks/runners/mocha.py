"""Mocha, of which only the totals are read."""

import re
from collections.abc import Iterator

from signoff.checks.runners.base import FilePatterns, Runner, RunnerOutput
from signoff.checks.runners.console import unnamed
from signoff.core.findings import Case

_TOTALS = re.compile(r"^ +(\d+) passing \(\w+\)\n(?: +(\d+) pending\n)?(?: +(\d+) failing\n)?", re.MULTILINE)


def _parse(seen: RunnerOutput) -> Iterator[Case]:
    for passing, pending, failing in _TOTALS.findall(seen.transcript):
        yield from unnamed(int(passing), int(failing or 0), int(pending or 0))


RUNNER = Runner(name="mocha", files=FilePatterns(settings=".mocharc*"), parse=_parse)
