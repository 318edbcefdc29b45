"""One mention of a package in a manifest or a lock file."""

from dataclasses import dataclass
from typing import Literal

Dialect = Literal["pep440", "poetry", "npm"]
ELSEWHERE = "from a URL, a path or a workspace"
"""Stands in for such a source, whose address may hold a password."""


@dataclass(frozen=True)
class DependencyLine:
    name: str
    version: str
    """A range if it is declared, and one version if it is locked."""
    line: int
    dialect: Dialect
    is_locked: bool = False
    group: str = ""
    condition: str = ""
    file: str = ""

    @property
    def ecosystem(self) -> str:
        return "npm" if self.dialect == "npm" else "pypi"

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}"


@dataclass(frozen=True)
class Include:
    path: str
    is_constraint: bool


@dataclass(frozen=True)
class Unreadable:
    line: int


Item = DependencyLine | Include | Unreadable
