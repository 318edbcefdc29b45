"""From a finished run to a commit: follow-ups, amendments, parts of the work, and branches."""

import shlex
import subprocess

import pytest
from rig import BROKEN, MEND, MENDED, finish, picture, protocol, put, wait_until

from signoff.providers.scripted.script import Command, Words

DOCSTRING = put("slug.py", f'"""Slugs."""\n{MENDED}')
HAS_A_DOCSTRING = ("Give it a docstring.", "--check", "grep -q Slugs slug.py", "--json")


@pytest.fixture
def repository(rig):
    rig.write({"README.md": "old\n"})
    rig.commit()
    rig.git("config", "user.name", "A User")
    rig.git("config", "user.email", "user@example.invalid")


def run_with_no_judge(rig, *flags):
    return rig.run("--no-judge", *flags, judge=False)


def files_of(rig, commit="HEAD"):
    return rig.git("show", "--name-only", "--format=", commit).split()


@pytest.mark.usefixtures("repository")
def test_a_follow_up_keeps_the_targets_and_a_commit_holds_what_was_kept_of_both_runs(rig):
    odd = "[a] *.txt"
    rig.agent(f"{MEND}; {put('docs/essay.md', 'Long.')}; {put(odd, 'x')}", put("slug.py", '"""Slugs."""'), DOCSTRING)
    first = run_with_no_judge(rig).ended("done")["run"]

    patch = rig.signoff("diff", first, "--path", "./slug.py").out
    assert ("slug.py" in patch, "essay" in patch) == (True, False)
    assert "matches no file" in rig.signoff("undo", first, "--path", "doc/").err
    undone = rig.signoff("undo", first, "--path", "docs/").out
    assert ((rig.project / "docs").exists(), rig.read("slug.py"), "whole change" in undone) == (False, MENDED, True)
    assert "part of the work" in rig.report(first)
    check = shlex.split(undone.split("To check what is left: ")[1].splitlines()[0])
    assert rig.signoff(*check[1:]).code == 0

    second = rig.signoff("followup", first, *HAS_A_DOCSTRING).ended("done", turns=2)
    assert (second["follows"], second["changed"], len(second["targets"])) == (first, ["slug.py"], 2)

    rig.write({"README.md": "mine\n", "a.txt": "mine too"})
    rig.git("add", "README.md")
    hook = rig.project / ".git/hooks/commit-msg"
    hook.write_text('#!/bin/sh\necho "not today"; exit 1')
    hook.chmod(0o755)
    status = rig.git("status", "--short")
    refused = rig.signoff("commit", second["run"])
    assert (refused.code, "not today" in refused.err, rig.git("status", "--short")) == (1, True, status)
    hook.write_text('#!/bin/sh\necho "Hooked: yes" >> "$1"')
    assert rig.signoff("commit", second["run"]).code == 0
    assert rig.git("show", "--name-only", "--format=").splitlines() == [odd, "slug.py"]
    assert rig.git("status", "--short") == "M  README.md\n?? a.txt\n"
    message = rig.git("log", "-1", "--format=%an%n%B")
    assert message.startswith("A User\n`slug` copes with extra spaces\n")
    assert "- verified: `slug` copes" in message, "the first run verified it, and this commit holds that work"
    assert message.endswith(f"Signoff-Run: {first}\nSignoff-Run: {second['run']}\nHooked: yes\n\n")
    assert "nothing to commit" in rig.signoff("commit", second["run"]).err


def test_work_that_was_not_signed_off_is_reviewed_with_its_follow_up(rig):
    rig.agent([put("slug.py", "pass\n"), "touch early.txt", Words("BLOCKED: which separator?")], DOCSTRING)
    first = run_with_no_judge(rig).ended("blocked")["run"]
    second = rig.signoff("followup", first, *HAS_A_DOCSTRING).ended("done", turns=1)
    assert second["changed"] == ["early.txt", "slug.py"]
    assert [target["state"] for target in second["targets"]] == ["verified", "verified"]


@pytest.mark.usefixtures("repository")
def test_an_amendment_is_recorded_and_only_what_it_withdraws_is_let_go(rig):
    vendor = "2. The table is loaded.\n   Check: `test -s vendor.csv`\n\n## RESTRICTIONS"
    rig.protocol = rig.project / "protocol.md"
    rig.protocol.write_text(protocol().replace("\n## RESTRICTIONS", vendor))
    rig.agent([MEND, Words("BLOCKED: only you have vendor.csv.")], [Words("BLOCKED: and a.csv.")])
    run = run_with_no_judge(rig).ended("blocked")["run"]

    rig.protocol.write_text(rig.protocol.read_text().replace("vendor.csv", "a.csv"))
    rig.signoff("resume", run, "--protocol", rig.protocol, "--json").ended("blocked", turns=2)
    assert "from `test -s vendor.csv` to `test -s a.csv`" in rig.prompts[-1]

    rig.protocol.write_text(protocol())
    assert "a run keeps its protocol" in rig.signoff("resume", run, "--max-turns", "2").out
    result = rig.signoff("resume", run, "--protocol", rig.protocol, "--json").ended("done", turns=2)
    assert result["amendments"][1] == {"by": "A User", "changes": ["withdrew the target “The table is loaded.”"]}
    assert ([target["state"] for target in result["targets"]], rig.read("slug.py")) == (["verified"], MENDED)
    assert "a run keeps its protocol" not in rig.report(run)
    assert "A User withdrew the target" in rig.report(run)


@pytest.mark.usefixtures("repository")
def test_two_runs_on_branches_work_at_once_from_the_last_commit_and_leave_the_folder_alone(rig, pause):
    rig.write({"README.md": "mine\n", "draft.txt": "mine"})
    rig.git("add", "README.md")
    before = {name: entry for name, entry in picture(rig.project).items() if not name.startswith(".git/")}
    index = (rig.project / ".git/index").read_bytes()
    work = f"mktemp -p {rig.signals}; {pause}; cat README.md draft.txt > seen.txt; {MEND}"
    rig.agent(lambda request: Words("Done.") if request.results else Command(work))
    processes = [rig.start("--no-judge", "--branch", name, judge=False) for name in ("one", "a/two")]
    wait_until(lambda: len(list(rig.signals.glob("tmp.*"))) == 2)
    assert "already at work on the branch one" in run_with_no_judge(rig, "--branch", "one").err
    (rig.signals / "go").touch()
    first, _ = (finish(process).ended("done", turns=1) for process in processes)

    assert (first["applied"], first["published"]) == (False, {"form": "branch", "where": "one"})
    assert (files_of(rig, "a/two"), rig.git("show", "one:seen.txt")) == (["seen.txt", "slug.py"], "old\n")
    rig.agent(DOCSTRING)
    rig.signoff("followup", first["run"], *HAS_A_DOCSTRING).ended("done", turns=1)
    assert rig.git("log", "--format=%s", "HEAD..one") == "Give it a docstring\n`slug` copes with extra spaces\n"
    assert {name: entry for name, entry in picture(rig.project).items() if not name.startswith(".git/")} == before
    assert (rig.project / ".git/index").read_bytes() == index
    assert "There is a branch a/two" in run_with_no_judge(rig, "--branch", "a").err


@pytest.mark.thorough
@pytest.mark.usefixtures("repository")
def test_a_project_in_a_subfolder_gets_its_branch_and_a_signed_commit(rig):
    top = rig.project
    rig.write({"lib/slug.py": BROKEN})
    rig.commit()
    key = rig.root / "key"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    for name, value in {"gpg.format": "ssh", "user.signingKey": str(key), "commit.gpgSign": "true"}.items():
        rig.git("config", name, value)
    rig.project = top / "lib"
    rig.agent(MEND, f"{MEND}; touch new.txt")
    run_with_no_judge(rig, "--branch", "b", "--no-sandbox").ended("done")
    assert (files_of(rig, "b"), rig.read("slug.py")) == (["lib/slug.py"], BROKEN)
    run = run_with_no_judge(rig).ended("done")["run"]
    rig.write({"slug.py": f"{MENDED}# mine\n"})
    assert "not as they were" in rig.signoff("commit", run).out
    assert files_of(rig) == ["lib/new.txt", "lib/slug.py"]
    assert "BEGIN SSH SIGNATURE" in rig.git("cat-file", "commit", "HEAD")


@pytest.mark.thorough
def test_a_new_session_gets_an_earlier_message_as_a_record_and_not_as_an_order(rig):
    rig.env["SIGNOFF_RESTART_AFTER"] = "1"
    rig.agent([Words("BLOCKED: which?")], ["touch a"], [], MEND)
    run = run_with_no_judge(rig).ended("blocked")["run"]
    rig.signoff("say", run, "Add a line to the changelog.")
    rig.signoff("resume", run, "--json").ended("done", turns=4)
    assert ["has sent you this" in prompt for prompt in rig.prompts] == [False, True, False, False]
    assert "no new request" in rig.prompts[-1]
    assert "Add a line to the changelog." in rig.prompts[-1]


def test_no_follow_up_builds_on_work_in_the_folder_that_was_not_signed_off(rig):
    rig.agent([put("slug.py", "pass\n"), Words("BLOCKED: which?")], [Words("BLOCKED: and then?")], MEND)
    first = run_with_no_judge(rig).ended("blocked")["run"]
    second = rig.signoff("followup", first, *HAS_A_DOCSTRING).ended("blocked")["run"]
    rig.signoff("apply", first)
    assert "not signed off" in rig.signoff("resume", second, "--json").ended("failed")["reason"]
    rig.signoff("resume", first, "--json").ended("done", turns=2)
    rig.signoff("undo", first, "--to", "1")
    assert "not signed off" in rig.signoff("followup", first, *HAS_A_DOCSTRING).err


@pytest.mark.thorough
@pytest.mark.usefixtures("repository")
def test_a_commit_says_what_it_holds_beside_the_work_and_what_it_lacks(rig):
    rig.write({"helper.py": "", "README.md": "old\nA draft.\n"})
    rig.agent(f"{MEND}; echo more >> README.md; echo more >> .gitignore")
    run = run_with_no_judge(rig).ended("done")["run"]
    rig.git("checkout", ".gitignore")
    rig.write({".gitignore": f"mine\n{rig.read('.gitignore')}"})
    hook = rig.project / ".git/hooks/pre-commit"
    hook.write_text("#!/bin/sh\necho '# formatted' >> slug.py; git add slug.py\n")
    hook.chmod(0o755)
    said = " ".join(rig.signoff("commit", run).out.split())
    assert "when the checks ran: .gitignore, slug.py" in said
    assert "your own earlier edits to README.md" in said
    assert "1 other file that this lacks" in " ".join(rig.git("log", "-1", "--format=%B").split())
    assert rig.git("status", "--short") == " M .gitignore\n?? helper.py\n"
    rig.git("reset", "-q", "--hard", "HEAD^")
    assert "in commit" not in rig.signoff("show", run).out


@pytest.mark.thorough
@pytest.mark.usefixtures("repository")
def test_a_pull_request_proposes_the_work_as_it_is_now(rig):
    def proposed(run):
        return rig.signoff("pr", run, "--json").json["commit"]

    rig.agent([put("slug.py", "pass\n"), Words("BLOCKED: which?")], MEND, f"{MEND}; touch dump.txt kept.txt", DOCSTRING)
    run = run_with_no_judge(rig).ended("blocked")["run"]
    rig.signoff("apply", run)
    rig.signoff("commit", run)
    rig.signoff("resume", run, "--json").ended("done")
    assert rig.git("show", f"{proposed(run)}:slug.py") == MENDED
    rig.git("checkout", "HEAD^", "--", "slug.py")
    assert "nothing to propose" in rig.signoff("pr", run).err

    rig.git("commit", "-qm", "Back")
    run = run_with_no_judge(rig, "--branch", "b").ended("done")["run"]
    rig.git("checkout", "-q", "b")
    rig.git("rm", "-q", "dump.txt")
    rig.git("commit", "-q", "--amend", "--no-edit")
    assert files_of(rig, proposed(run)) == ["kept.txt", "slug.py"]
    assert rig.signoff("followup", run, *HAS_A_DOCSTRING).ended("done")["changed"] == ["slug.py"]


@pytest.mark.usefixtures("with_suite")
def test_deleting_a_test_that_failed_before_is_not_signed_off_where_it_is_in_no_check(rig):
    rig.agent(f"{MEND}; sed -i '/^def test_extra/,$d' tests/test_slug.py")
    result = run_with_no_judge(rig, "--max-turns", "1").ended("exhausted")
    assert any("no longer run" in finding["summary"] for finding in result["findings"])
