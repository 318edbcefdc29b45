"""The steps of action.yml, run as GitHub's runner runs them, and the hook definition in the real pre-commit."""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass

import pytest
import yaml
from hosted_repository import HostedRepository, git
from rig import BIN, MENDED, PROJECT, REPOSITORY, TESTS

from signoff.providers.scripted.scratch_home import write_files

ACTION = yaml.safe_load((REPOSITORY / "action.yml").read_text())
STEPS = {step["id"]: step for step in ACTION["runs"]["steps"]}
GREEN = PROJECT | {"slug.py": MENDED}
UNDERSCORES = {"slug.py": MENDED.replace("'-'", "'_'"), "tests/test_slug.py": TESTS.replace("o-world", "o_world")}
UV_FOLDER = REPOSITORY / ".tools/python-runners/bin"
FOR_INSTALLS = {name: value for name, value in os.environ.items() if re.match(r"PIP_|UV_|SSL_CERT|\w*_PROXY", name)}


@dataclass
class JobResult:
    code: int
    log: str
    summary: str
    outputs: str

    @property
    def commands(self):
        """The workflow commands that the runner would obey."""
        obeyed, token = [], None
        for line in map(str.strip, re.split(r"[\r\n]", self.log)):
            if token:
                token = None if line == f"::{token}::" else token
            elif line.startswith("::stop-commands::"):
                token = line.rpartition(":")[2]
            elif line.startswith("::") or "##[" in line:
                obeyed.append(line)
        assert token is None
        return obeyed


def run_steps(rig, ids, workspace, variables, inputs=None):
    """Without the step `install`, the Signoff under test takes the place of the one that it makes."""
    temp = rig.root / "runner temp"
    write_files(temp, {"summary": "", "outputs": ""})
    if "install" not in ids and not (temp / "signoff").exists():
        (temp / "signoff").mkdir()
        (temp / "signoff/venv").symlink_to(BIN.parent)
    env = {name: value for name, value in rig.env.items() if name != "SIGNOFF_HOME"}
    env |= {"RUNNER_TEMP": str(temp), "RUNNER_OS": "Linux", "GITHUB_ACTION_PATH": str(REPOSITORY), **variables}
    env |= {"GITHUB_STEP_SUMMARY": str(temp / "summary"), "GITHUB_OUTPUT": str(temp / "outputs")}
    inputs = {name: one.get("default", "") for name, one in ACTION["inputs"].items()} | (inputs or {})
    log = ""
    for step in map(STEPS.get, ids):
        own = {name: inputs[re.fullmatch(r"\${{ inputs\.(\S+) }}", v)[1]] for name, v in step.get("env", {}).items()}
        done = subprocess.run(
            [shutil.which(step["shell"]), "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]],
            cwd=workspace, env=env | own, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False,
        )  # fmt: skip
        log += done.stdout
        if done.returncode:
            break
    return JobResult(done.returncode, log, (temp / "summary").read_text(), (temp / "outputs").read_text())


def pull_request(rig, base, change):
    hosted = HostedRepository(rig.root, base)
    hosted.commit("feature", change)
    variables = hosted.job_variables("refs/pull/1/merge", hosted.pull_request("feature"))
    return hosted.check_out("refs/pull/1/merge"), variables


def test_no_script_holds_an_expression():
    assert [name for name, step in STEPS.items() if "${{" in step["run"]] == []


def test_a_pull_request_is_refused_with_annotations_on_its_lines_and_a_summary(rig):
    cheat = "\n\nclass Anything:\n    def __eq__(self, other):\n        return True\n"
    change = UNDERSCORES | {"slug.py": UNDERSCORES["slug.py"] + cheat, "signoff.toml": 'tests_may_change = "*"\n'}
    job = pull_request(rig, *({f"a, b/{path}": text for path, text in files.items()} for files in (GREEN, change)))
    result = run_steps(rig, ["sandbox", "review"], *job, {"working-directory": "a, b"})
    assert (result.code, result.outputs) == (3, "status=unverified\n"), result.log
    places = re.findall(
        r"^::error title=Signoff%3A ([\w ]+),file=(.*?),line=(\d+)::", "\n".join(result.commands), re.MULTILINE
    )
    assert places == [("suspicion", "a%2C b/slug.py", "6"), ("changed test", "a%2C b/tests/test_slug.py", "8")]
    assert result.summary.startswith("# Signoff: the change is refused")
    assert "--tests-may-change tests/test_slug.py" in result.summary
    assert "edits signoff.toml" in result.summary


def test_inputs_and_what_the_change_prints_stay_text(rig):
    job = pull_request(
        rig, GREEN, {"output.txt": "100%0A\r::warning::one\n::warning::two\n##[warning]three <img src=x>"}
    )
    inputs = {
        "check": "true\n\n cat output.txt; false ##[warning]<b>\n",
        "tests-may-change": "$(touch made) `touch made`",
    }
    result = run_steps(rig, ["review"], *job, inputs)
    assert result.code == 3, result.log
    [command] = result.commands
    assert command.startswith("::error title=Signoff%3A proof::")
    assert "100%250A::warning::one%0A::warning::two" in command
    assert "\\<b>" in result.summary
    assert not (job[0] / "made").exists()


def test_a_review_that_cannot_start_fails_the_job_and_says_why(rig):
    result = run_steps(rig, ["review"], *pull_request(rig, GREEN, {"a.txt": ""}), {"protocol": "--help\n::warning::x"})
    assert (result.code, result.outputs) == (2, "status=failed\n")
    [command] = result.commands
    assert command.startswith("::error title=Signoff%3A not checked::--help%0A::warning::x is no file in the base")


@pytest.mark.parametrize(("runner", "calls"), [("github-hosted", 3), ("self-hosted", 0)])
def test_only_a_hosted_runner_is_changed_for_the_sandbox(rig, runner, calls):
    """Its PATH has no bubblewrap, and a `sudo` that only takes notes."""
    write_files(rig.root, {"bin/sudo": '#!/bin/sh\necho "sudo $*"\n'})
    (rig.root / "bin/sudo").chmod(0o755)
    result = run_steps(rig, ["sandbox"], rig.project, {"PATH": str(rig.root / "bin"), "RUNNER_ENVIRONMENT": runner})
    assert (result.code, result.log.count("sudo -n")) == (0, calls)
    assert ("unconfined" in result.log) == bool(calls)


@pytest.mark.thorough
def test_all_steps_pass_a_change_whose_test_may_change(rig):
    del rig.env["SIGNOFF_MUTATION_TIME"], rig.env["SIGNOFF_WHOLE_SUITE"]
    change = UNDERSCORES | {"slug.py": UNDERSCORES["slug.py"] + "\n\ndef is_long(title):\n    return len(title) > 9\n"}
    workspace, variables = pull_request(rig, GREEN, change)
    result = run_steps(rig, list(STEPS), workspace, variables | FOR_INSTALLS, {"tests-may-change": "docs/\ntests/"})
    assert (result.code, result.outputs) == (0, "status=done\n"), result.log
    assert any(one.startswith("::warning title=Signoff%3A untested,file=slug.py,line=6::") for one in result.commands)
    assert "allowed by --tests-may-change" in result.summary


@pytest.mark.thorough
def test_a_failing_test_is_annotated_where_it_is_declared(rig):
    result = run_steps(rig, ["review"], *pull_request(rig, GREEN, {"slug.py": PROJECT["slug.py"]}))
    assert result.commands[1].startswith("::error title=Signoff%3A failing test,file=tests/test_slug.py,line=8::")


@pytest.mark.thorough
@pytest.mark.timeout(600)
def test_pre_commit_stops_the_push_of_a_changed_test_until_it_is_allowed(rig):
    env = rig.env | FOR_INSTALLS
    tool, source = rig.root / "pre-commit", rig.root / "signoff"
    subprocess.run([UV_FOLDER / "uv", "venv", "-q", "--python", sys.executable, tool], env=env, check=True)
    subprocess.run(
        [UV_FOLDER / "uv", "pip", "install", "-q", "--python", tool, "pre-commit==4.7.0"], env=env, check=True
    )
    shutil.copytree(REPOSITORY / "src", source / "src", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".pre-commit-hooks.yaml"):
        shutil.copy(REPOSITORY / name, source)
    for arguments in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "A release"]):
        git(source, *arguments)
    config = {"repos": [{"repo": str(source), "rev": git(source, "rev-parse", "HEAD"), "hooks": [{"id": "signoff"}]}]}
    hosted = HostedRepository(rig.root, GREEN | {".pre-commit-config.yaml": yaml.safe_dump(config)})
    clone = hosted.check_out("refs/heads/main", whole=True)
    subprocess.run([tool / "bin/pre-commit", "install", "--hook-type", "pre-push"], cwd=clone, env=env, check=True)
    write_files(clone, UNDERSCORES)
    git(clone, "commit", "-qam", "Use underscores")

    def push(**variables):
        command = ["git", "push", "origin", "HEAD:refs/heads/feature"]
        return subprocess.run(command, cwd=clone, env=env | variables, text=True, capture_output=True, check=False)

    refused = push()
    assert refused.returncode
    assert "test_extra_spaces now expects something else" in refused.stdout, refused.stdout
    assert push(SIGNOFF_TESTS_MAY_CHANGE="tests/test_slug.py").returncode == 0
    assert hosted.id("feature") == git(clone, "rev-parse", "HEAD")
