"""Finds a project's own test command, and binds it to targets that only say that tests pass."""

import re
from pathlib import Path

from pathspec import GitIgnoreSpec

from signoff.checks.runners import pytest, python
from signoff.checks.runners.base import Project, Runner
from signoff.checks.runners.registry import RUNNERS
from signoff.core.protocol.model import Protocol, Target
from signoff.workspace.sandbox.quoting import joined

_TEST_COMMANDS = "|".join(re.escape(command) for runner in RUNNERS for command in runner.commands)
_TESTS = rf"(?:tests?|test[ -]suite|specs|{_TEST_COMMANDS})"
_PASS = r"(?:pass(?:es|ing)?|green|succeeds?)"
_SAYS_TESTS_PASS = re.compile(
    rf"(?<![\w/.]){_TESTS}\b(?:(?![.;] )[^\n]){{0,80}}?\b{_PASS}\b|\b{_PASS} (?:\w+ ){{0,3}}{_TESTS}\b", re.IGNORECASE
)
_NEGATED = re.compile(rf"(?:\bnot|n't|\bnever|\bno longer)(?: \w+)? {_PASS}", re.IGNORECASE)
_READ_BY_DETECTION = GitIgnoreSpec.from_lines(pattern for runner in RUNNERS for pattern in runner.detected_by.split())


def detect_suites(root: Path, files: Path | None = None) -> dict[str, str]:
    """Test commands by runner, the likeliest first. `files` holds another version of the project."""
    project = Project(root, files or root)
    suites = {}
    for runner in RUNNERS:
        if runner.detect and (command := runner.detect(project)):
            suites[runner.name] = command
    return suites


def syntax_check(root: Path) -> str | None:
    """A command that checks the syntax of the source, for a project with no tests."""
    if any(root.glob("*.py")) or any(root.glob("[!.]*/*.py")) or any(root.glob("src/*/*.py")):
        return f"{python.interpreter(root)} -m compileall -q -f -x '/([.]|venv/|node_modules/)' ."
    if any(root.glob("*.js")) or any(root.glob("src/**/*.js")):
        return "find . -name node_modules -prune -o -name '*.js' -print0 | xargs -0 -n 1 node --check"
    return None


def is_read_by_detection(path: str) -> bool:
    """Whether `detect_suites` may read this file."""
    return _READ_BY_DETECTION.match_file(path)


def bind_suite(protocol: Protocol, root: Path, suites: dict[str, str] | None = None) -> Protocol:
    """Give the project's test command as a check to each target that only says that tests pass."""
    if not any(map(asks_for_passing_tests, protocol.targets)):
        return protocol
    suites = suites or detect_suites(root)
    targets = (
        _bound(target, suites, root) if asks_for_passing_tests(target) else target for target in protocol.targets
    )
    return protocol.model_copy(update={"targets": tuple(targets)})


def asks_for_passing_tests(target: Target) -> bool:
    """Whether a target has no check, and says that tests pass."""
    return not target.check and bool(_SAYS_TESTS_PASS.search(target.text)) and not _NEGATED.search(target.text)


def _bound(target: Target, suites: dict[str, str], root: Path) -> Target:
    named = [runner.name for runner in RUNNERS if _is_named(runner, target.text)]
    if "pytest" in named:  # the tests may be yet to be written
        suites = {**suites, "pytest": pytest.suite_command(root)}
    runner = next((runner for runner in (*named, *suites) if runner in suites), None)
    if not runner:
        return target
    paths = _test_paths(target.text, root) if runner == "pytest" else []
    return Target(text=target.text, check=f"{suites[runner]} {joined(paths)}".rstrip(), bound=True)


def _is_named(runner: Runner, text: str) -> bool:
    return any(re.search(rf"\b{re.escape(word)}\b", text, re.IGNORECASE) for word in runner.aliases)


def _test_paths(text: str, root: Path) -> list[str]:
    words = (word.rstrip(".") for word in re.findall(r"[\w./][\w./-]*", text))
    paths = [word for word in words if ("/" in word or word.endswith(".py")) and "test" in word and ".." not in word]
    return [path for path in paths if not path.startswith("/") and (root / path).exists()]
