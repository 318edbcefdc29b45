"""Finds a project's own test command, and binds it to targets that only say that tests pass."""

import os
import re
import shlex
import shutil
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from signoff.config.files import peek
from signoff.core.protocol.model import Protocol, Target

_TESTS = r"(?:tests?|test[ -]suite|specs|pytest|unittest|jest|vitest)"
_PASS = r"(?:pass(?:es|ing)?|green|succeeds?)"
_SAYS_TESTS_PASS = re.compile(
    rf"(?<![\w/.]){_TESTS}\b(?:(?![.;] )[^\n]){{0,80}}?\b{_PASS}\b|\b{_PASS} (?:\w+ ){{0,3}}{_TESTS}\b", re.IGNORECASE
)
_NEGATED = re.compile(rf"(?:\bnot|n't|\bnever|\bno longer)(?: \w+)? {_PASS}", re.IGNORECASE)
_TELLING = re.compile(
    r"[^/]+\.(?:toml|ini|cfg|lock|mod)|package\.json|pnpm-lock\.yaml|pom\.xml|gradlew|Makefile|conftest\.py"
    r"|(?:.*/)?(?:test_[^/]*|[^/]*_test|__init__)\.py"
)
_RUNNERS = {
    "pytest": "pytest",
    "unittest": "unittest",
    "npm": "npm|jest|vitest|mocha|yarn|pnpm",
    "cargo": "cargo",
    "go": "go test",
    "make": "make test",
}


def detect_suites(root: Path, files: Path | None = None) -> dict[str, str]:
    """Test commands by runner, the likeliest first. `files` holds another version of the project."""
    return dict(_suites(files or root, _python(root)))


def syntax_check(root: Path) -> str | None:
    """For a project with no tests."""
    if any(root.glob("*.py")) or any(root.glob("[!.]*/*.py")) or any(root.glob("src/*/*.py")):
        return f"{_python(root)} -m compileall -q -f -x '/([.]|venv/|node_modules/)' ."
    if any(root.glob("*.js")) or any(root.glob("src/**/*.js")):
        return "find . -name node_modules -prune -o -name '*.js' -print0 | xargs -0 -n 1 node --check"
    return None


def tells_of_a_suite(path: str) -> bool:
    return bool(_TELLING.fullmatch(path))


def bind_suite(protocol: Protocol, root: Path, suites: dict[str, str] | None = None) -> Protocol:
    if not any(map(asks_for_passing_tests, protocol.targets)):
        return protocol
    suites = suites or detect_suites(root)
    targets = (
        _bound(target, suites, root) if asks_for_passing_tests(target) else target for target in protocol.targets
    )
    return protocol.model_copy(update={"targets": tuple(targets)})


def asks_for_passing_tests(target: Target) -> bool:
    return not target.check and bool(_SAYS_TESTS_PASS.search(target.text)) and not _NEGATED.search(target.text)


def _bound(target: Target, suites: dict[str, str], root: Path) -> Target:
    named = [runner for runner, words in _RUNNERS.items() if re.search(rf"\b(?:{words})\b", target.text, re.IGNORECASE)]
    if "pytest" in named:  # the tests may be yet to be written
        suites = {**suites, "pytest": f"{_python(root)} -m pytest -q"}
    runner = next((runner for runner in (*named, *suites) if runner in suites), None)
    if not runner:
        return target
    paths = _test_paths(target.text, root) if runner == "pytest" else []
    return Target(text=target.text, check=" ".join([suites[runner], *map(shlex.quote, paths)]), bound=True)


def _test_paths(text: str, root: Path) -> list[str]:
    words = (word.rstrip(".") for word in re.findall(r"[\w./][\w./-]*", text))
    paths = [word for word in words if ("/" in word or word.endswith(".py")) and "test" in word and ".." not in word]
    return [path for path in paths if not path.startswith("/") and (root / path).exists()]


def _suites(root: Path, python: str) -> Iterator[tuple[str, str]]:
    yield from _python_suite(root, python)
    if re.search(r'"test"\s*:\s*"(?!echo )', peek(root / "package.json")):
        locks = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn"}
        yield "npm", f"{next((tool for lock, tool in locks.items() if (root / lock).exists()), 'npm')} test"
    by_file = {
        "Cargo.toml": ("cargo", "cargo test"),
        "go.mod": ("go", "go test ./..."),
        "pom.xml": ("maven", "mvn -q test"),
        "gradlew": ("gradle", "./gradlew test"),
    }
    yield from (suite for name, suite in by_file.items() if (root / name).exists())
    if re.search(r"^test\s*:", peek(root / "Makefile"), re.MULTILINE):
        yield "make", "make test"


def _python_suite(root: Path, python: str) -> Iterator[tuple[str, str]]:
    places = ("", "tests/**/", "test/**/", "[!.]*/", "[!.]*/tests/", "src/*/tests/")
    globs = (f"{place}{name}" for place in places for name in ("test_*.py", "*_test.py"))
    files = list(islice((file for glob in globs for file in root.glob(glob)), 20))
    settings = "".join(peek(root / name) for name in ("pyproject.toml", "setup.cfg", "tox.ini"))
    configured = "pytest" in settings or any((root / name).exists() for name in ("pytest.ini", "conftest.py"))
    texts = [peek(file) for file in files]
    if files and not configured and all("TestCase" in text and "pytest" not in text for text in texts):
        # Discovery enters packages only, so it must start at the deepest folder that is none.
        start = next(folder for folder in files[0].parents if folder == root or not (folder / "__init__.py").exists())
        where = f" discover -s {shlex.quote(start.relative_to(root).as_posix())}" if start != root else ""
        yield "unittest", f"{python} -m unittest{where}"
    elif files or configured:
        yield "pytest", f"{python} -m pytest -q"


def _python(root: Path) -> str:
    inside = "Scripts\\python.exe" if os.name == "nt" else "bin/python"
    own = (program for name in (".venv", "venv") if (root / (program := os.path.join(name, inside))).exists())
    return next(own, "python" if shutil.which("python") else "python3")
