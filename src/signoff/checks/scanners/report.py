"""The one format of all scanners."""

from dataclasses import dataclass

UNREAD = "unread"
"""The rule of a note that a scanner could not read a file, which therefore is not known to be clean."""


@dataclass(frozen=True)
class Issue:
    scanner: str
    rule: str
    path: str
    line: int
    message: str
    serious: bool
    """A real security finding, which must be answered."""


@dataclass(frozen=True)
class Report:
    scanner: str
    issues: tuple[Issue, ...] = ()
    skipped: str | None = None
    """Why the tool did not run to its end."""


class ToolError(Exception):
    """A tool could not run to its end. The message becomes the reason in a skipped report."""
