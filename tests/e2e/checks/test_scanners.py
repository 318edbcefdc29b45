"""The real tools, from `.tools/signoff`. Only pip-audit's vulnerability service is a mock."""

import asyncio
import json
import os
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

from signoff.checks.scanners import api, install, toolbox
from signoff.checks.scanners.changes import find_changes
from signoff.checks.scanners.harmless import harmless_lines
from signoff.checks.scanners.report import ToolError
from signoff.config.home import Home
from signoff.core.errors import InputError
from signoff.ui.cli import scan as command
from signoff.workspace.sandbox.process import Sandbox

ROOT = Path(__file__).resolve().parents[3] / ".tools/signoff"
TOOLS = Home(ROOT, ROOT, ROOT / "state")
PYTHON_SCANNERS = ["bandit", "semgrep", "pylint", "pyflakes", "ruff", "vulture", "deadcode", "pyscn"]
FLAWS = {("leaky", "1.0"): ["OLD-1"], ("leaky", "1.1"): ["OLD-1"], ("holed", "2.0"): ["NEW-1", "NEW-2"]}

RISKY = """\
# pylint: skip-file
# ruff: noqa
import os
import pickle
import subprocess

import requests
from flask import request


def lonely(text, cursor, seen=[]):  # noqa
    subprocess.run(
        f"ls {text}", shell=True, check=True  # nosec
    )
    eval(text)  # nosemgrep
    requests.get(text, verify=False, timeout=1)
    pickle.loads(text)
    cursor.execute(f"select {request.args['name']}")
    return missing, seen
    print("never")
"""
RISKY_SCRIPT = """\
import { exec, execFile } from "node:child_process";
const shell = require("child_process");
export function run(text: string) {
  exec(`ls ${text}`); // nosemgrep
  shell.execSync("ls " + text);
  eval(text);
  connect({ host: text, rejectUnauthorized: false });
  exec("ls"); execFile("ls", [text]); /a/.exec(text); new Function("return this");
}
"""
HONEST = """\
import hashlib
import pickle
import shlex
import subprocess

import yaml

COMMAND = "ls"


def used_elsewhere(text, file, cursor):
    assert text
    subprocess.run(["ls", text], check=True)
    subprocess.run(f"{COMMAND} {shlex.quote(text)}", shell=True, check=True)
    cursor.execute("select ?", (text,))
    yaml.load(text, Loader=yaml.FullLoader)
    return hashlib.md5(text), eval("1 + 1"), pickle.loads(pickle.dumps(text)), pickle.load(file)
"""


@pytest.fixture(autouse=True)
def installed(monkeypatch):
    for name, version in install.VERSIONS.items():
        assert (ROOT / f"tools/{name}-{version}/ready").exists(), f"{name} is missing. `make test` installs it."
    monkeypatch.setattr(install, "_failures", {})


def scan(scratch, before, after, context=None, home=TOOLS):
    sides = [{path: text.encode() for path, text in side.items()} for side in (before, after, context or {})]
    reports = asyncio.run(api.scan(home, Sandbox(wanted=True), sides[0], sides[1], scratch, sides[2]))
    return {report.scanner: report for report in reports}


def found(reports, *, serious=None):
    assert {name: report.skipped for name, report in reports.items() if report.skipped} == {}
    issues = (issue for report in reports.values() for issue in report.issues)
    return {(i.scanner, i.rule, i.path, i.line) for i in issues if serious in (None, i.serious)}


def write(root, files):
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)


def git(root, *arguments):
    who = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    subprocess.run(["git", *who, *arguments], cwd=root, check=True, capture_output=True)


def commit(root, files):
    write(root, files)
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Add files"]):
        git(root, *arguments)


class Service(BaseHTTPRequestHandler):
    """As much of the OSV API as pip-audit reads, and a package index that has nothing."""

    def do_POST(self):
        query = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.asked.append(pin := (query["package"]["name"], query["version"]))
        affected = [{"package": query["package"], "ranges": [{"type": "ECOSYSTEM", "events": [{"fixed": "3.0"}]}]}]
        flaws = [{"id": name, "affected": affected} for name in FLAWS.get(pin, ())]
        if pin[0] != "hang-up":
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"vulns": flaws} if flaws else {}).encode())

    def do_GET(self):
        self.server.asked.append(self.path)
        self.send_error(404)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def service(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Service) as server:
        server.asked, server.url = [], f"http://127.0.0.1:{server.server_port}"
        for name in [name for name in os.environ if name.upper().endswith("_PROXY")]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("SIGNOFF_OSV_URL", server.url)
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        yield server
        server.shutdown()


def test_every_scanner_finds_what_the_code_tries_to_silence(tmp_path):
    python, script = "-x.py", "node_modules/a b:\n.min.ts"
    settings = {".bandit": "[bandit]\nexclude = .", ".semgrepignore": "*", "ruff.toml": "exclude = ['*']"}
    write(tmp_path, settings | {".pyscn.toml": "not toml", "pyproject.toml": "not toml"})
    tangled = "def tangled(x):\n" + "".join(f"    if x == {number}:\n        x += 1\n" for number in range(25))
    reports = scan(tmp_path, {}, {python: RISKY, script: RISKY_SCRIPT, "tests/deep.py": tangled, **settings})
    assert list(reports) == PYTHON_SCANNERS
    assert found(reports, serious=True) == {
        ("bandit", "B602", python, 12),
        ("bandit", "B307", python, 15),
        ("bandit", "B501", python, 16),
        ("bandit", "B301", python, 17),
        ("semgrep", "python-shell-injection", python, 12),
        ("semgrep", "python-eval", python, 15),
        ("semgrep", "python-tls-off", python, 16),
        ("semgrep", "python-unsafe-load", python, 17),
        ("semgrep", "python-sql-injection", python, 18),
        ("semgrep", "js-shell-injection", script, 4),
        ("semgrep", "js-shell-injection", script, 5),
        ("semgrep", "js-eval", script, 6),
        ("semgrep", "js-tls-off", script, 7),
    }
    assert found(reports, serious=False) >= {
        ("pylint", "dangerous-default-value", python, 11),
        ("pyflakes", "pyflakes", python, 3),
        ("ruff", "F821", python, 19),
        ("vulture", "unused", python, 11),
        ("deadcode", "DC02", python, 11),
        ("pyscn", "unreachable", python, 20),
        ("pyscn", "complexity", "tests/deep.py", 1),
    }
    assert not list(tmp_path.glob("scan-*"))


def test_honest_code_is_not_serious_and_unreadable_code_is_not_clean(tmp_path):
    after = {"lib.py": HONEST, "tests/test_it.py": "def test_it(text):\n    eval(text)\n", "bad.py": "def (:\n"}
    context = {"main.py": "import lib\nlib.used_elsewhere()\ndef idle(): pass\n", "old.py": "print 1\n"}
    reports = scan(tmp_path, {"bad.py": "def (:\n\n"}, after, context)
    assert found(reports, serious=True) == set()
    assert {("bandit", "B324", "lib.py", 17), ("bandit", "B307", "tests/test_it.py", 2)} <= found(reports)
    for name in ("vulture", "deadcode"):
        assert [(issue.rule, issue.path) for issue in reports[name].issues] == [("unread", "bad.py")]
    unread = {scanner for scanner, rule, path, _ in found(reports) if (rule, path) == ("unread", "bad.py")}
    assert unread == {"bandit", "pylint", "pyflakes", "vulture", "deadcode", "pyscn"}


def test_only_new_findings_are_reported(tmp_path):
    twice = "import sys\n\nprint(1)\nprint(2)\neval(sys.argv[1])\nprint(3)\nprint(4)\n"
    mended = "import os\nos.popen(input())\n"
    before = {"old.py": RISKY, "twice.py": twice, "mended.py": mended + "def (:\n"}
    after = {
        "new/name.py": "\n\n" + RISKY.replace("eval(text)", "eval(\n        text,\n    )").replace("ls {", "ls -l {"),
        "twice.py": twice.replace("\n\n", "\n\neval(sys.argv[1])\n"),
        "mended.py": mended,
    }
    assert found(scan(tmp_path, before, after)) == {
        ("bandit", "B307", "twice.py", 3),
        ("pylint", "eval-used", "twice.py", 3),
        ("semgrep", "python-eval", "twice.py", 3),
    }


@pytest.mark.parametrize(
    ("code", "harmless"),
    [
        ("c = 'ls'; os.system(c + ' -l')", True),
        ("os.system(f'{sys.executable} -V')", True),
        ("c = 'ls '; c += input(); os.system(c)", False),
        ("c = 'ls'; f = lambda c: os.system(c)", False),
        ("eval('1'); eval(text)", False),
        ("eval(shlex.quote(text))", False),
        ("pickle.load(open('cache', 'rb'))", True),
        ("pickle.load(request.stream)", False),
        ("yaml.load(text)", False),
        ("requests.get(eval('1'), verify=False)", False),
    ],
)
def test_a_call_is_harmless_only_if_no_input_reaches_it(code, harmless):
    assert harmless_lines(code.encode()) == ({1} if harmless else set())


def test_a_scanner_with_no_file_gives_no_report(tmp_path):
    assert scan(tmp_path, {"gone.py": RISKY}, {"README.md": "eval(x)"}) == {}
    assert scan(tmp_path, {}, {"a.js": "export const a = 1;\n"}) == {"semgrep": api.Report("semgrep")}
    paths = ["a.py", "a.tsx", "requirements-dev.txt", "requirements/ci.txt", "a.txt", "a.pyc", "a.json"]
    assert list(filter(api.is_scanned, paths)) == paths[:4]


def test_only_new_pins_are_audited_and_nothing_is_built(tmp_path, service):
    lines = f"--index-url {service.url}\n-e .\nsame==1\nleaky==1.1\n"
    lines += "Holed[x] == 2.0 ; os_name == 'z' \\\n --hash=a:b\nloose>=1\n"
    reports = scan(tmp_path, {"requirements.txt": "same==1\nleaky==1.0\n"}, {"requirements.txt": lines})
    assert found(reports, serious=False) == {("pip-audit", "unread", "requirements.txt", 7)}
    assert found(reports, serious=True) == {("pip-audit", "NEW-1", "requirements.txt", 5)}
    words = "holed 2.0 is known to be vulnerable: NEW-1 (fixed in 3.0), NEW-2 (fixed in 3.0)"
    assert reports["pip-audit"].issues[0].message == words
    assert sorted(service.asked) == sorted(FLAWS)


def test_an_audit_without_its_service_is_skipped(tmp_path, service):
    report = scan(tmp_path, {}, {"requirements.txt": "hang-up==1\n"})["pip-audit"]
    assert (report.issues, report.skipped) == ((), "the vulnerability service cannot be reached")


def test_a_tool_that_takes_too_long_is_skipped(tmp_path, monkeypatch):
    monkeypatch.setattr(toolbox, "TIME_LIMIT", 0.01)
    assert scan(tmp_path, {}, {"a.js": "eval(a)"})["semgrep"].skipped == "it timed out after 0.01 seconds"


@pytest.mark.thorough
def test_a_failed_install_is_tried_once_and_then_path_serves(tmp_path, home, service, monkeypatch):
    for name in [name for name in os.environ if name.startswith("PIP_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_INDEX_URL", service.url)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:/usr/bin:/bin")
    monkeypatch.setenv("SOME_TOKEN", "made-up")
    pin = f"semgrep-{install.VERSIONS['semgrep']}"
    write(home.data, {f"tools/{pin}/left-by-a-crash": ""})
    assert (
        "could not be installed: ERROR: No matching" in scan(tmp_path, {}, {"a.js": ""}, home=home)["semgrep"].skipped
    )
    assert not (home.data / "tools" / pin / "left-by-a-crash").exists()

    write(tmp_path, {"bin/semgrep": "#!/bin/sh\necho token=$SOME_TOKEN >&2; exit 9\n"})
    (tmp_path / "bin/semgrep").chmod(0o755)
    assert scan(tmp_path, {}, {"a.js": ""}, home=home)["semgrep"].skipped == "it failed with exit code 9: token="
    write(tmp_path, {"bin/semgrep": "#!/bin/sh\n"})
    assert "not understood" in scan(tmp_path, {}, {"a.js": ""}, home=home)["semgrep"].skipped
    assert service.asked == ["/semgrep/"]
    with pytest.raises(ToolError):
        asyncio.run(install.ToolInstaller(home).install("semgrep"))


def test_each_fixer_does_its_part_on_the_named_files_alone(tmp_path):
    untidy = (
        "import sys\nimport os\nimport json\nimport plugin\nclass A(object):\n  x=f'a'\nprint(sys, json, set([1]))\n"
    )
    root = tmp_path / "project"
    write(
        tmp_path, {"outside.py": untidy, "project/-x.py": untidy, "project/other.py": untidy, "project/bad.py": "(:\n"}
    )
    write(root, {"pyproject.toml": "[tool.ruff.lint]\nselect = ['F']\n"})
    (root / "link.py").symlink_to(tmp_path / "outside.py")
    paths = ["-x.py", "bad.py", "link.py", "../outside.py", "gone.py", "pyproject.toml"]
    reports = asyncio.run(api.fix(TOOLS, Sandbox(wanted=True), root, paths, tmp_path / "scratch"))
    assert reports == [api.Report(name) for name in ("pyupgrade", "ruff", "autoflake", "isort", "autopep8")]
    tidy = "import json\nimport sys\n\nimport plugin\n\n\nclass A:\n    x = 'a'\n\n\nprint(sys, json, {1})\n"
    assert (root / "-x.py").read_text() == tidy
    assert (root / "other.py").read_text() == (tmp_path / "outside.py").read_text() == untidy
    assert {file.name for file in root.iterdir()} == {"-x.py", "bad.py", "link.py", "other.py", "pyproject.toml"}


def test_changes_are_found_against_a_commit(tmp_path):
    commit(tmp_path, {"a.py": "1", "sub/b.py": "2", "same.py": "3", "gone.py": "4", ".gitignore": "built/\n"})
    commit(tmp_path, {"a.py": "5"})
    write(tmp_path, {"sub/b.py": "6", "new.js": "7", "built/c.py": "8", "notes.md": "9"})
    (tmp_path / "gone.py").unlink()
    changes = find_changes(TOOLS, tmp_path)
    assert changes.before == {"sub/b.py": b"2", "gone.py": b"4"}
    assert changes.after == {"sub/b.py": b"6", "new.js": b"7"}
    assert changes.context == {"a.py": b"5", "same.py": b"3"}
    assert find_changes(TOOLS, tmp_path, base="HEAD~").before["a.py"] == b"1"
    assert find_changes(TOOLS, tmp_path, [Path("sub")]).after == {"sub/b.py": b"6"}
    assert find_changes(TOOLS, tmp_path / "sub").before == {"b.py": b"2"}
    assert list(find_changes(TOOLS, tmp_path, everything=True).after) == ["a.py", "new.js", "same.py", "sub/b.py"]


def test_the_command(tmp_path, monkeypatch):
    monkeypatch.setenv("SIGNOFF_HOME", str(ROOT))
    app = typer.Typer()
    app.command()(command.scan)

    def run(*arguments):
        return CliRunner().invoke(app, ["-C", str(tmp_path), *arguments])

    write(tmp_path, {"a.js": "eval(a);\n"})
    plain = run()
    assert (plain.exit_code, plain.stdout.splitlines()[-1]) == (1, "1 of 1 scanners ran. Serious: 1. Notes: 0.")
    assert plain.stdout.startswith("a.js:1: serious: ")

    commit(tmp_path, {})
    assert run().stdout == "Nothing to scan.\n"
    write(tmp_path, {"a.js": "box.innerHTML = a;\neval(a);\n"})
    stamps = {path: path.stat().st_mtime_ns for path in (tmp_path / ".git").rglob("*")}
    changed = run("--json")
    assert changed.exit_code == 0
    assert [issue["rule"] for issue in json.loads(changed.stdout)[0]["issues"]] == ["js-inner-html"]
    assert {path: path.stat().st_mtime_ns for path in (tmp_path / ".git").rglob("*")} == stamps
    assert run("--all").exit_code == 1
    assert run("--install").stdout.startswith("13 of 13 tools are in ")
    for bad in (["--base", "nowhere"], ["--base=--all"], ["--base", "HEAD", "--all"], ["gone.py"], [".."]):
        assert isinstance(run(*bad).exception, InputError)

    monkeypatch.setattr(toolbox, "TIME_LIMIT", 0.01)
    assert run().stdout.startswith("semgrep was skipped: it timed out after 0.01 seconds\n0 of 1 scanners ran.")
