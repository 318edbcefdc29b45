"""Tidies Python files in place. Unlike a scanner, a fixer obeys the project's settings and `# noqa`."""

import re
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from signoff.checks.scanners.kinds import is_python
from signoff.checks.scanners.report import Issue
from signoff.checks.scanners.toolbox import Toolbox
from signoff.config.files import peek

_FILES_AT_ONCE = 200
_NEWEST_PYUPGRADE = 15
# Beside the defaults: moving imports, which can break code, and what would undo the work of a formatter.
_AUTOPEP8_OFF = "E226,E24,W50,W690,E402,E203,E501,E701,E704"


def fixable(root: Path, paths: Sequence[str]) -> list[str]:
    """Real files of the project, written so that none passes for an option. A link could lead out of it."""
    files = {root / path for path in paths if is_python(path)}
    inside = (file for file in files if file.is_file() and file.resolve() == file and file.is_relative_to(root))
    return sorted(f"./{file.relative_to(root).as_posix()}" for file in inside)


def fixers(root: Path) -> dict[str, list[str]]:
    """Each fixer's options, in running order: rewrites leave unused imports, removing those leaves gaps."""
    project = _pyproject(root)
    return {
        "pyupgrade": ["--exit-zero-even-if-changed", "--keep-runtime-typing", _oldest_python(project)],
        # An import may be there for its effect. autoflake removes only those of the standard library.
        "ruff": ["check", "--fix-only", "--no-unsafe-fixes", "--no-cache", "--force-exclude", "--unfixable=F401"],
        "autoflake": ["--in-place", "--ignore-init-module-imports", "--jobs=1"],
        "isort": ["--quiet", "--filter-files", *_import_style(root, project)],
        "autopep8": ["--in-place", "--ignore-local-config", f"--ignore={_AUTOPEP8_OFF}"],
    }


async def apply(toolbox: Toolbox, name: str, options: Sequence[str], root: Path, files: Sequence[str]) -> list[Issue]:
    for start in range(0, len(files), _FILES_AT_ONCE):
        (await toolbox.run(name, *options, *files[start : start + _FILES_AT_ONCE], at=root, writes=True)).expect(0)
    return []


def _pyproject(root: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(peek(root / "pyproject.toml"))
    except ValueError:
        return {}


def _setting(table: Any, *names: str) -> Any:
    for name in names:
        table = table.get(name) if isinstance(table, dict) else None
    return table


def _oldest_python(project: dict[str, Any]) -> str:
    floor = re.search(r"(?:>=|~=|==)\s*3\.(\d+)", str(_setting(project, "project", "requires-python")))
    return f"--py3{min(int(floor[1]), _NEWEST_PYUPGRADE)}-plus" if floor and int(floor[1]) >= 6 else "--py3-plus"


def _import_style(root: Path, project: dict[str, Any]) -> list[str]:
    """Options for isort. With no settings of its own, it wraps lines in a way that Black and Ruff take back."""
    files = (root / name for name in (".isort.cfg", "setup.cfg", "tox.ini"))
    if _setting(project, "tool", "isort") or any(re.search(r"\[(settings|(tool:)?isort)\]", peek(f)) for f in files):
        return []
    width = _setting(project, "tool", "ruff", "line-length") or _setting(project, "tool", "black", "line-length")
    return ["--profile=black", f"--line-length={width if isinstance(width, int) else 88}"]
