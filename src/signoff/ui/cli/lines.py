"""An event as lines in the terminal."""

from rich.text import Text

from signoff.core.events import Event
from signoff.core.text import escaped
from signoff.supervisor.reports import lines
from signoff.ui.cli.console import labelled, styled

_STYLES: dict[lines.Tone, str] = {
    "strong": "bold",
    "quiet": "dim",
    "warning": "yellow",
    "good": "green",
    "bad": "red",
    "action": "cyan",
    "agent": "magenta",
    "judge": "blue",
}


def describe(event: Event, at: float, *, verbose: bool) -> Text | None:
    rows = list(map(_styled, lines.describe(event, at)))
    if verbose and (detail := lines.detail(event)):
        rows.append(styled(("\n".join(f"    │ {row}" for row in detail.strip("\n").splitlines()), "dim")))
    return Text("\n").join(rows) if rows else None


def _styled(line: lines.Line) -> Text:
    label = escaped(line.label)
    if line.in_turn:
        label = f"  {label:<8} "
    elif line.text:
        label = f"{label:<9} "
    return labelled(label, _STYLES[line.tone], line.text)
