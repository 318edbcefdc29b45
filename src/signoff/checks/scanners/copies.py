"""Copies of the source files, as the scanners see them.

Each copy gets a name of ours, such as `after/m7.py`. So no path can pass for an option, match a tool's list of folders
to pass over, shadow a module that a tool imports, or be a tool's settings.
"""

import io
import re
import tokenize
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Literal

from signoff.checks.scanners.kinds import is_python, is_source, is_test

Side = Literal["before", "after", "context"]

_DIRECTIVE = re.compile(r"noqa|nosec|nosem|(pylint|pyscn|ruff|flake8)\s*:|coding[:=]", re.IGNORECASE)
_NAME = re.compile(r"\b(?:before|after|context)[/\\](?:test_)?m(\d+)")


@dataclass(frozen=True)
class ScannedFile:
    side: Side
    path: str
    """The path in the project."""
    data: bytes


class ScanFolder:
    def __init__(
        self, folder: Path, before: Mapping[str, bytes], after: Mapping[str, bytes], context: Mapping[str, bytes]
    ) -> None:
        self.folder = folder
        self.copies = [
            *(ScannedFile("before", path, _plain(path, data)) for path, data in before.items() if is_source(path)),
            *(ScannedFile("after", path, _plain(path, data)) for path, data in after.items() if is_source(path)),
        ]
        if self.has("after", is_python):
            unchanged = (path for path in context if is_python(path) and path not in before and path not in after)
            self.copies += [ScannedFile("context", path, context[path]) for path in unchanged]
        folder.mkdir()
        for number, copy in enumerate(self.copies):
            file = folder / copy.side / _name(number, copy.path)
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(copy.data)

    def has(self, side: Side, concerns: Callable[[str], bool]) -> bool:
        return any(copy.side == side and concerns(copy.path) for copy in self.copies)

    def named_in(self, text: str) -> ScannedFile:
        """The copy that a tool speaks of."""
        if not (match := _NAME.search(text)):
            raise LookupError(f"no file is named in {text[:200]!r}")
        return self.copies[int(match[1])]


def _name(number: int, path: str) -> str:
    """The name of a copy. Tools go easier on `__init__.py` and on tests, so those stay recognisable."""
    if not is_python(path):
        return f"m{number}{PurePosixPath(path).suffix.replace('.mts', '.ts').replace('.cts', '.ts')}"
    if PurePosixPath(path).name == "__init__.py":
        return f"m{number}/__init__.py"
    if is_test(path):
        return f"test_m{number}.py"
    return f"m{number}.py"


def _plain(path: str, data: bytes) -> bytes:
    """Python as UTF-8, without the comments that speak to a scanner. Every line keeps its number."""
    if not is_python(path):
        return data
    try:
        encoding, _ = tokenize.detect_encoding(io.BytesIO(data).readline)
        text = re.sub(r"\r\n?", "\n", data.decode(encoding))
        return (_without_directives(text) if _DIRECTIVE.search(text) else text).encode()
    except (SyntaxError, ValueError, LookupError, tokenize.TokenError):
        return data  # the tools will say that they cannot read it


def _without_directives(text: str) -> str:
    lines = text.split("\n")
    for token in tokenize.generate_tokens(io.StringIO(text).readline):
        if token.type == tokenize.COMMENT and _DIRECTIVE.search(token.string):
            row, column = token.start
            lines[row - 1] = lines[row - 1][:column].rstrip()
    return "\n".join(lines)
