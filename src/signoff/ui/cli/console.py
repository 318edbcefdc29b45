"""Writing to the terminal. Text from a user, a model or a repository is never markup or an escape code."""

import json
import os
import sys
from typing import Any

from rich.console import Console
from rich.text import Text

from signoff.core.text import harmless


class _Console(Console):
    def render_str(self, text: str, **options: Any) -> Text:
        """Makes a plain string as inert as `styled` would."""
        return super().render_str(harmless(text), **options)

    def on_broken_pipe(self) -> None:
        """Discard all further output, so that a run goes on when its reader goes away."""
        self.quiet = True
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.file.fileno())  # or Python's last flush would complain


def console(*, stderr: bool = False) -> Console:
    made = _Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    made.soft_wrap = not made.is_terminal
    return made


def styled(*parts: str | tuple[str, str]) -> Text:
    """Join plain strings and (string, style) pairs into one text, without any control characters."""
    pairs = [(part, "") if isinstance(part, str) else part for part in parts]
    return Text.assemble(*((harmless(text), style) for text, style in pairs))


def labelled(label: str, style: str, text: str) -> Text:
    """Put a label before a text. Further lines are indented and marked, so that none can pass for Signoff's own."""
    indent = " " * max(len(label) - 2, 0)
    return styled((label, style), text.replace("\n", f"\n{indent}│ "))


def complain(message: str) -> None:
    console(stderr=True).print(labelled("error: ", "bold red", message), soft_wrap=True)


def print_json(value: object) -> None:
    sys.stdout.write(json.dumps(value, indent=2) + "\n")
