"""Results by test from each real runner, in the ways that projects start it."""

import asyncio
import json
import os
import subprocess
import sysconfig
import zipfile

import pytest
from rig import MENDED, PYTEST, REPOSITORY

from signoff.checks.observe import observe
from signoff.checks.results import shortfalls
from signoff.checks.runners.selection import command_for_files
from signoff.checks.runners.suite import detect_suites
from signoff.config.environment import Environment
from signoff.config.settings import Settings
from signoff.workspace.launcher import CommandLauncher

TOOLS = REPOSITORY / ".tools"
PROGRAMS = {
    "python-runners/bin": ("tox", "uv", "poetry", "django-admin"),
    "bun/node_modules/.bin": ("bun",),
    "runners/node_modules/.bin": ("jest", "vitest"),
}
PACKAGES = TOOLS / "python-runners" / os.path.relpath(sysconfig.get_path("purelib"), sysconfig.get_path("data"))
SLUG_RESULTS = {"tests/test_slug.py::test_one_word": "passed", "tests/test_slug.py::test_extra_spaces": "failed"}


@pytest.fixture
def check(rig, home, monkeypatch):
    """Runs a command in the rig's project as a check does. By default it is the command that Signoff detects."""
    for folder, programs in PROGRAMS.items():
        for program in programs:
            assert (TOOLS / folder / program).exists(), f"{program} is missing. `make runners` installs it."
        rig.env["PATH"] = f"{TOOLS / folder}{os.pathsep}{rig.env['PATH']}"
    monkeypatch.setenv("PATH", rig.env["PATH"])

    def run(command=None):
        command = command or next(iter(detect_suites(rig.project).values()))
        launcher = CommandLauncher(home, Settings(), Environment(dict(rig.env)), rig.project, rig.root / "scratch")
        return asyncio.run(observe(launcher, command, launcher.check_policy(command)))

    return run


@pytest.fixture
def empty(rig):
    """The rig's project has no Python in it."""
    for name in ("slug.py", "tests/test_slug.py"):
        (rig.project / name).unlink()


def outcomes(result):
    print(result.output)  # pytest shows it when the test fails
    return {case.id: case.outcome for case in result.cases}


def prepare(rig, *command):
    done = subprocess.run(command, cwd=rig.project, env=rig.env, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


TOX_INI = f"""[tox]
no_package = true
env_list = unit
[testenv]
list_dependencies_command = true
passenv = WORD
allowlist_externals = *
commands = {TOOLS}/python-runners/bin/python -m pytest -q
"""
TOX_TOML = f"""[tool.tox]
no_package = true
env_list = ["unit"]
[tool.tox.env_run_base]
list_dependencies_command = ["true"]
pass_env = ["WORD"]
allowlist_externals = ["*"]
commands = [["{TOOLS}/python-runners/bin/python", "-m", "pytest", "-q"]]
"""


@pytest.mark.parametrize(
    "files",
    [
        {"tox.ini": TOX_INI},
        {"tox.ini": TOX_INI.replace("passenv = WORD\n", "") + "[testenv:unit]\npass_env = WORD\n"},
        {"pyproject.toml": TOX_TOML},
    ],
    ids=["ini", "a list for one environment", "toml"],
)
def test_tox_gives_names_and_still_passes_the_projects_variables(rig, check, files):
    rig.write({**files, "tests/test_word.py": "import os\ndef test_word():\n    assert os.environ['WORD']\n"})
    rig.env |= {"WORD": "a", "VIRTUALENV_NO_SEED": "1"}
    assert outcomes(check("tox -e unit")) == {**SLUG_RESULTS, "tests/test_word.py::test_word": "passed"}


@pytest.mark.parametrize(
    "command",
    [
        f"{PYTEST} --junitxml=/tmp/report.xml",
        f"{PYTEST} --junitxml=out/of/sight.xml; test -s out/of/sight.xml",
        "python -E -m pytest -q --junitxml=report.xml",
        f"PYTEST_ADDOPTS='--tb=no' {PYTEST}",
    ],
)
def test_pytest_gives_names_beside_the_commands_own_options(check, command):
    result = check(command)
    assert outcomes(result) == SLUG_RESULTS
    assert result.passed == ("test -s" in command)


def test_each_subtest_of_pytest_has_its_own_result(rig, check):
    source = """import pytest
def test_rows(subtests):
    for row in range(3):
        with subtests.test(row=row):
            if row == 2:
                pytest.skip()
            assert row == 0
"""
    rig.write({"test_rows.py": source})
    assert outcomes(check(f"{PYTEST} test_rows.py")) == {
        "test_rows.py::test_rows": "failed",
        "test_rows.py::test_rows (row=0)": "passed",
        "test_rows.py::test_rows (row=1)": "failed",
        "test_rows.py::test_rows (row=2)": "skipped",
    }


def test_pytests_totals_are_read_when_they_count_subtests(rig, check):
    rig.write({"test_rows.py": "def test_rows(subtests):\n    with subtests.test():\n        pass\n"})
    assert outcomes(check(f'env -i PATH="$PATH" {PYTEST} test_rows.py')) == {"an unnamed test": "passed"}


@pytest.mark.parametrize("command", ["npm test", "NODE_OPTIONS=--experimental-vm-modules jest"])
def test_jest_gives_names_behind_node_options(rig, check, empty, command):
    manifest = {"type": "module", "scripts": {"test": "NODE_OPTIONS=--experimental-vm-modules jest"}}
    # `import.meta` is a syntax error unless the project's own option has reached Node.
    rig.write({"package.json": json.dumps(manifest), "a.test.js": "test('is a module', () => { import.meta.url })"})
    assert outcomes(check(command)) == {"a.test.js > is a module": "passed"}


GO = {
    "go.mod": "module shop\n\ngo 1.19\n",
    "shop.go": "package shop\n",
    "shop_test.go": '//go:build slow\n\npackage shop\n\nimport "testing"\n\nfunc TestTagged(t *testing.T) {}\n',
    "Makefile": "export GOFLAGS = -tags=slow\nslow:\n\tgo test -vet=off ./...\n",
}


@pytest.mark.parametrize("place", ["environment", "go env -w", "command", "Makefile"])
def test_the_users_goflags_hold(rig, check, empty, place):
    rig.write(GO)
    command = "go test -vet=off ./..."
    if place == "environment":
        rig.env["GOFLAGS"] = "-tags=slow"
    elif place == "go env -w":
        prepare(rig, "go", "env", "-w", "GOFLAGS=-tags=slow")
    elif place == "command":
        command = f"GOFLAGS=-tags=slow {command}"
    else:
        command = "make slow"
    assert outcomes(check(command)) == {"shop.TestTagged": "passed"}


USES_A_DEPENDENCY = {"tests/test_slug.py": "def test_dependency():\n    import only_here\n"}


def test_a_uv_project_with_no_venv_gets_its_dependencies(rig, check):
    # There is no index to reach, so this wheel lends the installed pytest.
    with zipfile.ZipFile(rig.project / "pytest_kit-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("only_here.py", "")
        wheel.writestr("pytest_kit.pth", f"{PACKAGES}\n")
        wheel.writestr("pytest_kit-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: pytest-kit\nVersion: 1\n")
        wheel.writestr("pytest_kit-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("pytest_kit-1.dist-info/RECORD", "")
    manifest = """[project]
name = "slug"
version = "1"
requires-python = ">=3.11"
optional-dependencies.test = ["pytest-kit"]
[tool.uv.sources]
pytest-kit = { path = "pytest_kit-1-py3-none-any.whl" }
"""
    rig.write({"pyproject.toml": manifest, **USES_A_DEPENDENCY})
    rig.env["UV_OFFLINE"] = "1"
    prepare(rig, "uv", "lock")
    rig.commit()
    rig.write({"slug.py": MENDED})
    assert "1 of 1 test passed" in rig.verify().ended("done")["targets"][0]["evidence"]
    assert not (rig.project / ".venv").exists()


def test_a_poetry_project_is_tested_in_its_environment_outside_the_project(rig, check):
    rig.write({"pyproject.toml": "[tool.poetry]\npackage-mode = false\n", **USES_A_DEPENDENCY})
    rig.env["POETRY_VIRTUALENVS_OPTIONS_NO_PIP"] = "true"
    site = prepare(rig, "poetry", "run", "python", "-c", "import sysconfig; print(sysconfig.get_path('purelib'))")
    assert site.startswith(str(rig.home))
    rig.write({f"{site}/only_here.py": "", f"{site}/runner.pth": f"{PACKAGES}\n"})
    assert outcomes(check()) == {"tests/test_slug.py::test_dependency": "passed"}


DJANGO_TESTS = """from django.contrib.auth.models import User
from django.test import TestCase
class Users(TestCase):
    def test_none(self):
        self.assertEqual(User.objects.count(), 0)
    def test_some(self):
        self.assertEqual(User.objects.count(), 1)
"""


def test_django_is_found_and_can_be_given_files(rig, check, empty):
    prepare(rig, "django-admin", "startproject", "shop", ".")
    rig.write({"shop/tests.py": DJANGO_TESTS})
    expected = {"shop.tests.Users.test_none": "passed", "shop.tests.Users.test_some": "failed"}
    assert outcomes(check()) == expected
    rig.write({"shop/test_other.py": DJANGO_TESTS})
    assert outcomes(check(command_for_files(["shop/tests.py"], [], rig.project))) == expected


BUN_TESTS = """import { describe, expect, test } from "bun:test";
describe("sums", () => {
  for (let n = 0; n < 30; n++) test(`adds ${n}`, () => {});  // with this many, bun repeats the others at the end
  test("carries", () => expect(1).toBe(2));
  test.skip("later", () => {});
});
"""


@pytest.mark.parametrize(
    ("scripts", "variables"),
    [({}, {}), ({"test": "bun test"}, {"CLAUDECODE": "1"})],
    ids=["bare", "script, by an agent"],
)
def test_bun_is_found_and_gives_names(rig, check, empty, scripts, variables):
    rig.write({"package.json": json.dumps({"scripts": scripts}), "bun.lock": "", "src/a.test.ts": BUN_TESTS})
    rig.env |= variables
    assert outcomes(check()) == {
        **{f"src/a.test.ts > sums > adds {n}": "passed" for n in range(30)},
        "src/a.test.ts > sums > carries": "failed",
        "src/a.test.ts > sums > later": "skipped",
    }


UNITTEST = "import unittest, slug\nclass T(unittest.TestCase):\n    def test_a(self): pass\n"
NEEDS_A_MODULE = {"package.json": "{}", "a.test.js": "require('./gone');"}


@pytest.mark.parametrize(
    ("command", "files", "error"),
    [
        (PYTEST, {"slug.py": "def slug(:\n"}, "SyntaxError: invalid syntax ("),
        (PYTEST, {"slug.py": "nameless\n"}, "NameError: name 'nameless' is not defined"),
        (PYTEST, {"conftest.py": "import gone\n"}, "ModuleNotFoundError: No module named 'gone'"),
        ("python -m unittest", {"test_a.py": UNITTEST, "slug.py": "import gone\n"}, "No module named 'gone'"),
        ("go test .", {"go.mod": GO["go.mod"], "a_test.go": "package shop\nfunc (\n"}, "a_test.go:2:"),
        (
            "cargo test --offline",
            {"Cargo.toml": '[package]\nname = "a"\nversion = "0.1.0"\n', "src/lib.rs": "fn a() { gone() }"},
            "cannot find function `gone` in this scope (src/lib.rs:1:10)",
        ),
        ("jest", NEEDS_A_MODULE, "Cannot find module './gone'"),
        ("vitest run", {"a.test.js": "import './gone';"}, "./gone"),
        ("node --test a.test.js", NEEDS_A_MODULE, "Cannot find module './gone'"),
        ("bun test", NEEDS_A_MODULE, "Cannot find module './gone'"),
    ],
    ids=["syntax", "name", "conftest", "unittest", "go", "cargo", "jest", "vitest", "node", "bun"],
)
def test_a_compile_or_import_error_is_reported_with_its_own_line(rig, check, command, files, error):
    rig.write(files)
    result = check(command)
    [problem] = shortfalls(result, result.with_cases(()), lambda case: False, whole=True)
    assert error in problem.partition("a compile or import error: ")[2], result.output
