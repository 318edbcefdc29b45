"""What is read from a check's command, with nothing run but a shell."""

import subprocess

import pytest

from signoff.checks.results import is_linter, only_inspects_files
from signoff.checks.runners.base import Variable
from signoff.checks.runners.invocations import must_report_tests
from signoff.checks.runners.selection import command_for_files
from signoff.checks.runners.variables import in_command, in_environment

OURS = [Variable("OPTIONS", '--require "a b"'), Variable("FOLDERS", "/ours", ":")]


@pytest.mark.parametrize(
    "command",
    [
        "grep -q 'a; pytest' README.md",
        "! grep -r TODO src && [ -f LICENSE ]",
        '[[ "$(cat a | wc -l)" -gt 3 ]]',
        r"grep -q a\;b file  # and not; pytest",
        "cat <<END\npytest\nEND",
    ],
)
def test_a_command_that_only_looks(command):
    assert only_inspects_files(command)


@pytest.mark.parametrize(
    "command",
    [
        "cat a & python b.py",
        "grep a <(python b.py)",
        'test "$(./run)" = 1',
        "find . -exec sh {} +",
        "./test",
        "grep 'unclosed",
    ],
)
def test_a_command_that_may_run_something(command):
    assert not only_inspects_files(command)


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("cd web && npx eslint tests 2>&1 | tail", True),
        ("ruff check tests; python -m mypy .", True),
        ("make lint", True),
        ("make lint test", False),
        ("ruff check . & pytest", False),
        ("pytest -k format", False),
        ("python -c 'import black'", False),
        ("./smoke.sh  # after lint", False),
    ],
)
def test_linters_are_told_from_tests(command, expected):
    assert is_linter(command) is expected


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("(cd api && A='b c' .venv/bin/python3.12 -W error -m pytest)", True),
        ("timeout 5m uv run --extra test pytest -k 'a > b'", True),
        ("poetry run python manage.py test", True),
        ("pytest --version && go test ./...", True),
        ("bun test", True),
        ("uv run --with pytest ruff check", False),
        ("echo 'a; pytest '", False),
        ("pytest --collect-only", False),
        ("go test -bench=. ./...", False),
        ("cargo test > log", False),
        ("make test", False),
    ],
)
def test_commands_that_must_report_tests(command, expected):
    assert must_report_tests(command) is expected


@pytest.mark.parametrize(
    ("command", "printed"),
    [
        ("OPTIONS='-a -b' printenv OPTIONS", '--require "a b" -a -b'),
        ("true;export OPTIONS=-a; printenv OPTIONS", '--require "a b" -a'),
        ("A=é env -i FOLDERS=src printenv FOLDERS", "/ours:src"),
        ("sh -c 'cd . && FOLDERS=src printenv FOLDERS'", "/ours:src"),
        ("sh -c 'OPTIONS=-a printenv OPTIONS'", "-a"),
        ("FOLDERS=~/src printenv FOLDERS", "/ours:/home/a/src"),
        ("FOLDERS= printenv FOLDERS", "/ours"),
        ("echo '; FOLDERS=src' FOLDERS=b", "; FOLDERS=src FOLDERS=b"),
    ],
)
def test_a_command_that_sets_a_variable_keeps_our_part(command, printed):
    env = {"HOME": "/home/a", "PATH": "/usr/bin:/bin"}
    assert subprocess.check_output(["bash", "-c", in_command(OURS, command)], env=env, text=True) == printed + "\n"


@pytest.mark.parametrize(
    ("variable", "env", "value"),
    [
        (Variable("A", "ours", default="saved"), {"A": "theirs"}, "ours theirs"),
        (Variable("A", "ours", default="saved"), {}, "ours saved"),
        (Variable("A", "ours", ":"), {}, "ours"),
        (Variable("A", "ours", None), {"A": "theirs"}, "ours"),
    ],
)
def test_our_value_joins_the_users(variable, env, value):
    assert in_environment([variable], env) == {"A": value}


@pytest.mark.parametrize(
    ("path", "checks", "command"),
    [
        ("t/a b.py", ["ruff check", "A='b c' poetry run pytest -k x"], "A='b c' poetry run pytest './t/a b.py'"),
        ("t/a.py", ["python -m unittest discover -s t"], "python -m unittest t/a.py"),
        ("t/a.py", ["python manage.py test shop"], "python manage.py test --noinput t.a"),
        ("a.test.ts", ["pytest && npx vitest run src"], "npx vitest run ./a.test.ts"),
        ("a_test.go", ["pytest"], "go test ./..."),
        ("a.test.js", ["make check"], None),
    ],
)
def test_files_are_given_to_a_runner_of_their_language(tmp_path, path, checks, command):
    (tmp_path / "go.mod").touch()
    assert command_for_files([path], checks, tmp_path) == command
