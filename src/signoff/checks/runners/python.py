"""What Python's test runners share: the project's interpreter, and a look at its tests."""

import os
import re
import shutil
import tomllib
from contextlib import suppress
from itertools import islice
from pathlib import Path

from signoff.checks.runners.base import Launch, Variable
from signoff.config.files import peek
from signoff.workspace.sandbox.quoting import joined

DETECTED_BY = "/pyproject.toml /setup.cfg /tox.ini /pytest.ini /conftest.py /manage.py test_*.py *_test.py __init__.py"
_TEST_PLACES = ("", "tests/**/", "test/**/", "[!.]*/", "[!.]*/tests/", "src/*/tests/")
_MOST_SAMPLED = 20


def interpreter(root: Path, needing: str = "") -> str:
    """The command that starts Python in the project's environment. `needing` is a package that must be in it."""
    inside = "Scripts\\python.exe" if os.name == "nt" else "bin/python"
    for folder in (".venv", "venv"):
        program = os.path.join(folder, inside)
        if (root / program).exists():
            return program
    manifest = peek(root / "pyproject.toml")
    if _is_managed_by("uv", root, manifest):
        return joined(["uv", "run", *_uv_options(manifest, needing), "python"])
    if _is_managed_by("poetry", root, manifest):
        return "poetry run python"
    return "python" if shutil.which("python") else "python3"


def _is_managed_by(tool: str, root: Path, manifest: str) -> bool:
    if not shutil.which(tool):
        return False
    if locks := [name for name in ("uv", "poetry") if (root / f"{name}.lock").exists()]:
        return tool in locks
    return bool(re.search(rf"^\[+tool\.{tool}[].]", manifest, re.MULTILINE))


def _uv_options(manifest: str, package: str) -> list[str]:
    """The options that make `uv run` install a package. By itself it leaves out extras and most groups."""
    if not package:
        return []
    # The name may go on, since a plugin such as pytest-cov brings pytest with it.
    requirement = re.compile(rf"{re.escape(package)}\b", re.IGNORECASE)

    def has_it(requirements: list[object]) -> bool:
        return any(requirement.match(str(entry)) for entry in requirements)

    with suppress(ValueError, AttributeError, TypeError):  # uv itself says what is wrong with the file
        tables = tomllib.loads(manifest)
        project, groups = tables.get("project", {}), tables.get("dependency-groups", {})
        for_development = tables.get("tool", {}).get("uv", {}).get("dev-dependencies", [])
        if has_it([*project.get("dependencies", []), *groups.get("dev", []), *for_development]):
            return []
        for option, lists in (("--group", groups), ("--extra", project.get("optional-dependencies", {}))):
            for name, requirements in lists.items():
                if has_it(requirements):
                    return [option, name]
    return ["--with", package]


def sample_of_tests(root: Path) -> list[Path]:
    """Some of the project's test files."""
    globs = (f"{place}{name}" for place in _TEST_PLACES for name in ("test_*.py", "*_test.py"))
    return list(islice((file for glob in globs for file in root.glob(glob)), _MOST_SAMPLED))


def likeliest_runner(root: Path) -> str | None:
    """The name of the one runner that a project's Python tests are written for."""
    settings = "".join(peek(root / name) for name in ("pyproject.toml", "setup.cfg", "tox.ini"))
    if "pytest" in settings or (root / "pytest.ini").exists() or (root / "conftest.py").exists():
        return "pytest"
    texts = [peek(file) for file in sample_of_tests(root)]
    if any("pytest" in text for text in texts):
        return "pytest"
    has_only_functions = texts and not any("TestCase" in text for text in texts)
    if "django" in peek(root / "manage.py").lower() and not has_only_functions:
        return "django"
    if not texts:
        return None
    return "unittest" if all("TestCase" in text for text in texts) else "pytest"


def startup_hook(launch: Launch) -> Variable:
    """The variable that makes every Python process run probes/sitecustomize.py."""
    return Variable("PYTHONPATH", str(launch.folder), os.pathsep)
