"""Tells by its path what part a file plays in testing."""

import json
import re
import sys
import tomllib
from typing import Literal

from pathspec import GitIgnoreSpec

from signoff.checks.runners.registry import RUNNERS
from signoff.config.layers import WORKSPACE_FILE
from signoff.config.tables import plain_name
from signoff.workspace.ignore import is_baseline

Kind = Literal["test", "support", "mixed"]
"""Tests; their data, helpers and runner settings; and files that serve both the build and the tests."""


def _spec(*patterns: str) -> GitIgnoreSpec:
    return GitIgnoreSpec.from_lines(" ".join(patterns).split())


# Each runner names its own files. The patterns here are common to many, or belong to tools that have no module.
_TESTS = _spec(
    "*_test.* *.test.* *.spec.* *_spec.rb *_spec.lua *_spec.*js *_spec.ts *Tests.cs *.bats",
    *(runner.files.tests for runner in RUNNERS),
)
_TEST_FOLDERS = _spec(
    "tests/ test/ __tests__/ __snapshots__/ __mocks__/ testdata/ test_data/ test-data/ e2e/ *.snap *.ambr"
)
_EXAMPLE_FOLDERS = _spec("spec/ specs/ fixtures/ __fixtures__/")
_DATA_FOLDERS = _spec("golden/ goldens/ snapshots/ expected/ expected[_-]*/ *.golden *.expected")
_LOCATING = _spec(*(runner.files.source_settings for runner in RUNNERS))
_SETTINGS = _spec(
    ".rspec phpunit.xml* test-setup.* test.setup.* test-utils.* test-helper*.* testutil*.* testhelper*.*",
    "testUtils.* testHelpers.*",
    *(runner.files.settings for runner in RUNNERS),
    *(runner.files.source_settings for runner in RUNNERS),
)
_MIXED = _spec(
    "justfile Justfile Taskfile.y*ml noxfile.py CMakeLists.txt",
    "ruff.toml .ruff.toml mypy.ini .flake8 .pylintrc eslint.config.* .eslintrc*",
    *(runner.files.build for runner in RUNNERS),
)
_RUNNER_MODULES = {"pytest", "_pytest", "pluggy", "iniconfig", "coverage", *sys.stdlib_module_names}
_CHECKING_SCRIPT = re.compile(
    r"(?:^|[/_.-])(?:tests?|runtests|checks?|verify|validate|ci|lint|smoke|grade|eval|bench\w*)(?:[/_.-]|$)"
)
_TEST_COMMANDS = "|".join(re.escape(command) for runner in RUNNERS for command in runner.commands)
_STARTS_TESTS = re.compile(
    rf"^[^#\n]*(?:\b(?:{_TEST_COMMANDS}|npm test|assert)\b|\b(?:diff|cmp) .*expected)".encode(), re.MULTILINE
)
_CODE = re.compile(r"\.(?:py|[cm]?[jt]sx?|go|rs|java|kt|rb|php|cs|c|cc|cpp|bats)$")
_DATA = re.compile(r"\.(?:json|jsonl|csv|tsv|txt|ya?ml|xml|toml|out|html)$")
_EXPECTATIONS = re.compile(r"cases|expected|golden|fixture|vectors|examples|answers|test", re.IGNORECASE)
_GENERATED = re.compile(
    r"(?:^|/)(?:dist|_?build|out|site|_*generated_*|gen)/"
    r"|(?:_version\.py|_pb2\w*\.py|\.(?:gen|generated|pb|min|d)\.\w+)$"
)
_HELPER = re.compile(r"helper|assert|support|testing|testkit|fixture|factories", re.IGNORECASE)
_NOT_FOR_RUNNERS = ("poetry", "uv", "setuptools", "setuptools_scm", "flit", "bumpversion")


def kind_of(path: str, *, added: bool) -> Kind | None:
    """The part that a file plays in testing, or None for source."""
    if _SETTINGS.match_file(path) or is_baseline(path) or (added and _shadows_a_runner(path)):
        return "support"
    if _MIXED.match_file(path):
        return "support" if _TEST_FOLDERS.match_file(path) else "mixed"
    # A new file in a folder of examples may well be one that the source needs.
    is_example = _EXAMPLE_FOLDERS.match_file(path) or (_DATA_FOLDERS.match_file(path) and not _CODE.search(path))
    if _TESTS.match_file(path) or _TEST_FOLDERS.match_file(path) or (is_example and not added):
        return "test" if _CODE.search(path) else "support"
    return None


def may_be_source(path: str) -> bool:
    """Whether only its name makes a file a test. Go and Rust go by the name themselves."""
    in_a_test_folder = _TEST_FOLDERS.match_file(path) or _EXAMPLE_FOLDERS.match_file(path)
    return not in_a_test_folder and not path.endswith((".go", ".rs"))


def is_named_like_a_helper(path: str) -> bool:
    return bool(_HELPER.search(path.rpartition("/")[2]))


def helps_tests(path: str, code: bytes) -> bool:
    """Whether a file with no test of its own looks like a part of the tests that import it."""
    name = path.rpartition("/")[2]
    is_named_so = is_named_like_a_helper(path) or re.search(r"^test|util|common|base|data|cases|setup|mock", name)
    return bool(is_named_so or re.search(rb"assert|expect|pytest|unittest|vitest|jest", code, re.IGNORECASE))


def _shadows_a_runner(path: str) -> bool:
    """Whether a file would be imported in place of a runner's module, as `python -m` looks in its folder first."""
    top, _, below = path.partition("/")
    if below:
        return top in _RUNNER_MODULES and below in ("__init__.py", "__main__.py")
    return top.endswith((".py", ".pyc")) and top.rpartition(".")[0] in _RUNNER_MODULES


def may_set_visuals(path: str) -> bool:
    return path.rpartition("/")[2].lower() == WORKSPACE_FILE


def has_same_visual_settings(old: bytes, new: bytes) -> bool:
    """Whether two versions of signoff.toml surely have the same [visual] table."""
    try:
        before, after = (
            {plain_name(name): value for name, value in tomllib.loads(data.decode("utf-8-sig")).items()}.get("visual")
            for data in (old, new)
        )
    except ValueError:
        return False
    return repr(before) == repr(after)  # order counts, since of two spellings of a key the last one wins


def is_checking_script(path: str) -> bool:
    """Whether a file that a check starts is named like a script that checks, and not like the program under test."""
    return bool(_CHECKING_SCRIPT.search(path)) and not _DATA.search(path)


def may_be_a_shell_script(path: str) -> bool:
    return path.endswith((".sh", ".bash")) or "." not in path.rpartition("/")[2]


def starts_tests(script: bytes) -> bool:
    return not re.match(rb"#!.*(?:python|node|ruby|perl)", script) and bool(_STARTS_TESTS.search(script))


def locates_source(path: str) -> bool:
    return _LOCATING.match_file(path)


def is_data(path: str) -> bool:
    return bool(_DATA.search(path))


def names_expectations(path: str) -> bool:
    return bool(_EXPECTATIONS.search(path))


def is_generated(path: str) -> bool:
    return bool(_GENERATED.search(path))


def is_program(path: str) -> bool:
    return bool(_CODE.search(path))


def has_same_test_settings(path: str, old: bytes, new: bytes) -> bool:
    """Whether two versions of a mixed file surely differ only in what no test runner reads."""
    name = path.rpartition("/")[2]
    try:
        if name == "pyproject.toml":
            before, after = (tomllib.loads(data.decode()) for data in (old, new))
            return _python_tools(before) == _python_tools(after)
        if name == "package.json":
            before, after = (json.loads(data) for data in (old, new))
            scripts = [prefix + script for script in before.get("scripts", {}) for prefix in ("", "pre", "post")]
            same_scripts = all(before["scripts"].get(s) == after.get("scripts", {}).get(s) for s in scripts)
            return same_scripts and all(
                before.get(key) == after.get(key)
                for key in ("jest", "mocha", "ava", "babel", "config", "workspaces", "eslintConfig")
            )
    except (ValueError, AttributeError, TypeError):
        return False
    return name == "go.mod"


def _python_tools(project: dict[str, dict[str, object]]) -> object:
    tools = {name: table for name, table in project.get("tool", {}).items() if name not in _NOT_FOR_RUNNERS}
    return tools, project.get("project", {}).get("entry-points")
