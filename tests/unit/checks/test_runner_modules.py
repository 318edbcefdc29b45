"""Each runner's detection and parsing, with no runner installed."""

import pytest

from signoff.checks.file_kinds import kind_of
from signoff.checks.runners.probe import Probe
from signoff.checks.runners.suite import detect_suites, is_read_by_detection
from signoff.providers.scripted.scratch_home import write_files

A_TEST = {"tests/test_a.py": ""}
DJANGO = {"manage.py": "import django", "shop/tests.py": ""}
PROJECTS = [
    ({**A_TEST, "uv.lock": "", "pyproject.toml": "dependency-groups.dev = ['pytest>=8']"}, "uv run python -m pytest"),
    ({"uv.lock": "", "pyproject.toml": "dependency-groups.qa = ['pytest']"}, "uv run --group qa python -m pytest"),
    ({**A_TEST, "uv.lock": "", "pyproject.toml": "["}, "uv run --with pytest python -m pytest"),
    ({**A_TEST, "uv.lock": "", ".venv/bin/python": ""}, ".venv/bin/python -m pytest"),
    ({**A_TEST, "poetry.lock": "", "pyproject.toml": "[tool.uv]"}, "poetry run python -m pytest"),
    (DJANGO, "python3 manage.py test"),
    ({**DJANGO, "pytest.ini": ""}, "python3 -m pytest"),
    ({"bun.lock": "", "package.json": '{"scripts": {"test": "vitest"}}'}, "bun run test"),
    ({"bun.lock": "", "src/a.spec.tsx": ""}, "bun test"),
    ({"tox.ini": "[testenv]"}, "tox"),
]


@pytest.fixture
def managers(tmp_path_factory, monkeypatch):
    """uv and Poetry are the only programs on PATH."""
    folder = tmp_path_factory.mktemp("bin")
    for name in ("uv", "poetry"):
        (folder / name).touch(0o755)
    monkeypatch.setenv("PATH", str(folder))


@pytest.mark.parametrize(("files", "start"), PROJECTS)
def test_the_command_is_found_from_only_the_files_that_tell_of_a_suite(tmp_path, managers, files, start):
    write_files(tmp_path / "root", files)
    write_files(tmp_path / "base", {name: text for name, text in files.items() if is_read_by_detection(name)})
    assert next(iter(detect_suites(tmp_path / "root", tmp_path / "base").values())).startswith(start)


def test_a_manager_that_is_not_installed_is_not_used(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    write_files(tmp_path, {**A_TEST, "uv.lock": ""})
    assert detect_suites(tmp_path) == {"pytest": "python3 -m pytest -q"}


def test_the_tests_of_installed_packages_are_no_suite_for_bun(tmp_path):
    write_files(tmp_path, {"bun.lock": "", "node_modules/a/a.test.js": ""})
    assert detect_suites(tmp_path) == {}


@pytest.mark.parametrize(
    ("transcript", "expected"),
    [
        (
            "1 failed, 1 passed, 9 subtests passed in 0.1s",
            {"an unnamed test": "passed", "an unnamed test [2]": "failed"},
        ),
        ("  1 passing (3ms)\n  1 pending\n", {"an unnamed test": "passed", "an unnamed skipped test": "skipped"}),
        ("TAP version 13\n# sums\nok 1 a\nnot ok 2 b\n", {"sums": "failed"}),
        ("TAP version 13\n# Subtest: a\n    # Subtest: b\n    not ok 1 - b # TODO\nok 1 - a\n", {"a > b": "skipped"}),
        ("▶ a\n  ✖ b (1ms)\n✖ a (2ms)\n✔ c (1ms)\nℹ tests 2\n✖ b (1ms)\n", {"a > b": "failed", "c": "passed"}),
        ("--- SKIP: TestA/b (0.00s)\nok  \tshop\t0.1s\n", {"shop.TestA/b": "skipped"}),
        (
            "  Running unittests src/lib.rs (x)\ntest a::b ... ok\ntest result: ok. 1 passed; 0 failed; 0 ignored",
            {"src/lib.rs: a::b": "passed"},
        ),
        (
            "bun test v1.5.0\n::group::a.test.ts:\n(fail) a [1.0ms]\n 1 pass\n(pass) not bun's\n",
            {"a.test.ts > a": "failed", "an unnamed test": "passed"},
        ),
    ],
    ids=["pytest", "mocha", "tape", "node tap", "node spec", "go", "cargo", "bun"],
)
def test_ids_and_outcomes_are_read_from_the_output(tmp_path, transcript, expected):
    probe = Probe(tmp_path / "probe", tmp_path / "probe", tmp_path)
    assert {case.id: case.outcome for case in probe.cases(transcript, "", [], [])} == expected


@pytest.mark.parametrize(
    ("path", "kind"),
    [("shop/tests.py", "test"), ("jest.config.js", "support"), ("bunfig.toml", "mixed"), ("shop/views.py", None)],
)
def test_a_runners_patterns_give_files_their_kind(path, kind):
    assert kind_of(path, added=False) == kind
