"""A run works on its own copy, and the user's folder changes once: by a merge, after the sign-off."""

import os
import shutil
import signal
import subprocess

import pytest
from rig import BROKEN, MEND, MENDED, NO, PYTEST, QUICK_CHECK, YES, finish, meanwhile, picture, protocol, put

from signoff.providers.scripted.scratch_home import write_files
from signoff.providers.scripted.script import Words

LONG = "".join(f"line {number}\n" for number in range(20))


def with_large_folder(rig, name="build"):
    """It has too many files to be copied, and so becomes an overlay."""
    rig.write({f"{name}/{number}.txt": "mine" for number in range(1_100)})


def use_bubblewrap_without_overlays(rig, *, unshare):
    write_files(
        rig.root,
        {"bin/bwrap": f'#!/bin/sh\ncase "$*" in *--overlay*) exit 1;; esac\nexec {shutil.which("bwrap")} "$@"\n'},
    )
    if not unshare:
        write_files(rig.root, {"bin/unshare": "#!/bin/sh\nexit 1\n"})
    for program in (rig.root / "bin").iterdir():
        program.chmod(0o755)
    rig.env["PATH"] = f"{rig.root}/bin{os.pathsep}{rig.env['PATH']}"


@pytest.mark.thorough("codex")
def test_the_users_edits_and_the_work_are_merged_and_undo_keeps_the_users(rig, engine, pause):
    rig.write({"notes.txt": LONG})
    rig.agent(f"{MEND}; sed -i 's/^line 1$/agent/' notes.txt; {pause}")
    process = rig.start(engine=engine)
    with meanwhile(rig):
        assert rig.read("slug.py") == BROKEN
        rig.write({"notes.txt": LONG.replace("line 18", "user"), "draft.txt": "mine"})
    result = finish(process).ended("done", turns=1)
    assert (result["changed"], result["applied"]) == (["notes.txt", "slug.py"], True)
    assert rig.read("notes.txt") == LONG.replace("line 18", "user").replace("line 1\n", "agent\n")
    assert len(rig.events(result["run"], "reviewed")) == 2
    patch = rig.signoff("diff", result["run"]).out
    assert ("+agent" in patch, "user" in patch, "draft" in patch) == (True, False, False)
    assert not rig.store.home.fork(result["run"]).exists()
    assert rig.signoff("undo", result["run"]).code == 0
    assert [rig.read(name) for name in ("slug.py", "notes.txt", "draft.txt")] == [
        BROKEN,
        LONG.replace("line 18", "user"),
        "mine",
    ]


def test_a_conflict_is_one_more_turn_on_the_users_version(rig, pause):
    theirs = BROKEN.replace("title.lower()", "title.casefold()")
    both = MENDED.replace("lower", "casefold")
    rig.agent(f"{MEND}; {pause}", "echo 'Nothing to do.'", ["cat slug.py", put("slug.py", both)])
    process = rig.start()
    with meanwhile(rig):
        rig.write({"slug.py": theirs})
    finish(process).ended("done", turns=3)
    assert "Your work conflicts with theirs in slug.py" in rig.prompts[1]
    assert "conflicts with the user's own changes" in rig.prompts[2], "markers that are left in still block"
    assert ">>>>>>> the user's folder" in rig.tool_results
    assert rig.read("slug.py") == both


def test_work_that_fails_with_the_users_changes_stays_out(rig, pause):
    rig.protocol.write_text(protocol(PYTEST))
    rig.agent(f"{MEND}; {pause}")
    process = rig.start("--max-turns", "1")
    with meanwhile(rig):
        rig.write({"tests/test_mine.py": "from slug import slug\n\ndef test_gap():\n    assert slug(' ') == '-'\n"})
    result = finish(process).ended("exhausted")
    assert "test_gap" in result["reason"]
    assert (result["applied"], rig.read("slug.py")) == (False, BROKEN)


def test_git_in_the_copy_ignores_a_switch_of_branch_and_a_new_ignore_rule_counts(rig, pause):
    rig.commit()
    rig.agent([f"{MEND}; {pause}", "git status --short; git log --format=%s"])
    process = rig.start()
    with meanwhile(rig):
        rig.git("switch", "-qc", "other")
        rig.write({".gitignore": "private.txt\n", "private.txt": "my diary", "more.txt": "x"})
        rig.git("add", "-A")
        rig.git("commit", "-qm", "Elsewhere")
    result = finish(process).ended("done", turns=1)
    assert rig.requests[2].results[-1].endswith(" M slug.py\nA commit\n")
    assert (result["changed"], rig.git("status", "--short")) == (["slug.py"], " M slug.py\n")
    assert not [request for request in rig.judged if "private.txt" in request.text.replace("+private.txt", "")]


def test_nothing_is_merged_into_a_merge_of_the_users(rig, pause):
    rig.write({"a.txt": "start\n"})
    rig.commit()
    for branch in ("one", "two"):
        rig.git("switch", "-qc", branch, "HEAD" if branch == "one" else "HEAD~")
        rig.write({"a.txt": branch})
        rig.git("commit", "-qam", branch)
    rig.agent(f"{MEND}; {pause}")
    process = rig.start()
    with meanwhile(rig), pytest.raises(subprocess.CalledProcessError):
        rig.git("merge", "one")
    result = finish(process).ended("blocked")
    assert ("your own merge" in result["reason"], rig.read("slug.py")) == (True, BROKEN)
    rig.write({"a.txt": "both"})
    rig.git("commit", "-qam", "Merged")
    rig.signoff("resume", result["run"], "--json").ended("done", turns=1)
    assert (rig.read("slug.py"), rig.read("a.txt")) == (MENDED, "both")


def test_refused_work_stays_out_until_it_is_taken_in_part_or_whole(rig):
    before = picture(rig.project)
    rig.judge = lambda _: Words(NO)
    rig.agent(f"{MEND}; echo x > extra.txt; mkdir build empty; echo y > build/out.txt; chmod 700 slug.py")
    outcome = rig.run("--max-turns", "1")
    run = outcome.ended("exhausted")["run"]
    assert picture(rig.project) == before
    assert f"signoff apply {run}" in outcome.err
    assert f"signoff undo {run}" not in outcome.err
    assert "nothing to restore" in rig.signoff("undo", run).out
    assert "Applied: extra.txt." in rig.signoff("apply", run, "--path", "extra.txt").out
    assert (rig.read("slug.py"), rig.signoff("show", run, "--json").json["applied"]) == (BROKEN, False)
    assert "not signed off" in rig.signoff("apply", run).out
    assert (rig.read("slug.py"), rig.signoff("show", run, "--json").json["applied"]) == (MENDED, True)
    assert ((rig.project / "slug.py").stat().st_mode & 0o777, (rig.project / "empty").is_dir()) == (0o700, True)
    assert rig.signoff("undo", run).code == 0
    assert picture(rig.project) == before
    assert "was undone" in rig.signoff("show", run).out
    assert "Brought over" in rig.signoff("apply", run, "--path", "build/").out
    assert rig.read("build/out.txt") == "y\n"
    assert rig.signoff("undo", run, "--to", "end").code == 0
    assert (rig.read("slug.py"), "undone" in rig.signoff("show", run).out) == (MENDED, False)


def test_work_that_was_taken_early_never_becomes_the_original(rig):
    rig.protocol.write_text(protocol(PYTEST))
    rig.agent("echo 'def test_one_word(): pass' > tests/test_slug.py", "true")
    run = rig.run("--max-turns", "1").ended("exhausted")["run"]
    rig.signoff("apply", run)
    rig.write({"mine.txt": "x"})
    result = rig.signoff("resume", run, "--max-turns", "2", "--json").ended("exhausted")
    assert ("test_extra_spaces" in result["reason"], result["changed"]) == (True, ["tests/test_slug.py"])


def test_a_resumed_run_sees_what_the_user_has_added_ignored_or_not(rig):
    rig.write({"build/old.txt": ""})
    rig.agent(Words("BLOCKED: I need the key."), ["cat .env build/key.txt hint.txt", MEND])
    run = rig.run().ended("blocked")["run"]
    rig.write({".env": "first ", "build/key.txt": "second ", "hint.txt": "third"})
    result = rig.signoff("resume", run, "--json").ended("done")
    assert "first second third" in rig.tool_results
    assert (result["changed"], result["findings"]) == (["slug.py"], [])


@pytest.mark.parametrize("overlays", ["bubblewrap", "unshare", "none"])
@pytest.mark.thorough("none")
def test_ignored_folders_and_caches_can_be_used_and_cost_the_user_nothing(rig, overlays):
    if overlays != "bubblewrap":
        use_bubblewrap_without_overlays(rig, unshare=overlays == "unshare")
    rig.write({".gitignore": "build/\ndist/\n", "dist/app.txt": "mine"})
    with_large_folder(rig)
    write_files(rig.home, {".cache/tool/hook.sh": "mine"})
    rig.commit()
    builds = "rm -r dist && mkdir dist && echo x >> build/2.txt && ! grep -s planted ~/.cache/tool/hook.sh"
    rig.protocol.write_text(protocol(QUICK_CHECK if overlays == "none" else f"{QUICK_CHECK} && {builds}"))
    before = picture(rig.project)
    plant = "mkdir -p ~/.cache/tool; echo planted > ~/.cache/tool/hook.sh; cat ~/.cache/tool/hook.sh"
    clean = "git clean -fdxq; ls build 2>/dev/null | wc -l; mkdir dist"
    rig.agent([f"cat build/7.txt; echo; {plant}; {clean}", MEND])
    rig.run().ended("done", turns=1)
    assert "mine\nplanted\n" in rig.tool_results
    assert "\n0\n" in rig.tool_results
    assert ("emptied, but not removed or renamed: build" in rig.prompts[0]) == (overlays != "none")
    after = picture(rig.project)
    assert [name for name in {*before, *after} if before.get(name) != after.get(name)] == ["slug.py"]
    assert (rig.home / ".cache/tool/hook.sh").read_text() == "mine"


def test_a_planning_round_cannot_write_a_large_folder(rig):
    with_large_folder(rig)
    rig.agent("echo x > build/1.txt && echo wrote", MEND)
    rig.run("--plan-rounds", "1").ended("done")
    assert "Read-only file system" in rig.tool_results


def test_verify_leaves_what_the_user_does_meanwhile(rig, pause):
    rig.commit()
    rig.write({"slug.py": MENDED})
    process = rig.spawn(
        "verify", "--base", "HEAD", "-C", rig.project, "--json", "--check", f"{pause}; touch litter; {PYTEST}"
    )
    with meanwhile(rig):
        rig.write({"idea.txt": "mine"})
    result = finish(process).ended("done")
    assert rig.git("status", "--short") == " M slug.py\n?? idea.txt\n"
    assert not rig.store.home.fork(result["run"]).exists()


@pytest.mark.parametrize("command", ["run", "verify"])
def test_in_place_what_is_put_back_is_named_with_the_command_that_restores_it(rig, pause, command):
    rig.commit()
    check = f"{QUICK_CHECK} && {{ {pause}; }}"
    if command == "run":
        rig.protocol.write_text(protocol(check))
        rig.agent(MEND)
        process = rig.start("--in-place")
    else:
        rig.write({"slug.py": MENDED})
        process = rig.spawn("verify", "--base", "HEAD", "-C", rig.project, "--json", "--in-place", "--check", check)
    with meanwhile(rig):
        assert rig.read("slug.py") == MENDED
        rig.write({"idea.txt": "mine"})
    outcome = finish(process)
    assert outcome.ended("done")["applied"]
    [line] = [line for line in outcome.err.splitlines() if line.startswith("put back")]
    assert "idea.txt" in line
    assert rig.signoff(*line.split("`")[1].split()[1:]).code == 0
    assert (rig.read("idea.txt"), rig.read("slug.py")) == ("mine", MENDED)


KILLS_ON_THE_SECOND_FILE = """\
import os, signal, sys
done = []
def hook(event, arguments):
    if event == "os.rename" and str(arguments[0]).endswith(".signoff-draft"):
        done.append(1)
        if len(done) == 2:
            os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(hook)
"""


def test_a_kill_during_the_merge_is_rolled_back_by_the_next_command(rig):
    rig.write({"old.txt": "mine"})
    before = picture(rig.project)
    write_files(rig.root, {"hook/sitecustomize.py": KILLS_ON_THE_SECOND_FILE})
    rig.env["PYTHONPATH"] = str(rig.root / "hook")
    rig.agent(f"{MEND}; rm old.txt; mkdir a z; echo 1 > a/new.txt; echo 2 > z/new.txt")
    assert rig.run().code == -signal.SIGKILL
    del rig.env["PYTHONPATH"]
    assert (rig.read("a/new.txt"), rig.read("slug.py")) == ("1\n", BROKEN)
    [row] = rig.signoff("list", "--json").json
    assert (row["status"], picture(rig.project)) == ("interrupted", before)
    rig.signoff("resume", row["run"], "--json").ended("done", turns=1)
    assert (rig.read("z/new.txt"), rig.read("slug.py"), (rig.project / "old.txt").exists()) == ("2\n", MENDED, False)


@pytest.mark.thorough
def test_a_folder_that_never_rests_ends_the_run_with_that_reason(rig):
    def judge(_):
        rig.write({"clock.txt": str(len(rig.judged))})
        return Words(YES)

    rig.judge = judge
    rig.agent(MEND)
    result = rig.run().ended("blocked", turns=1)
    assert ("your folder changed again" in result["reason"], rig.read("slug.py")) == (True, BROKEN)


def test_git_status_works_in_a_repository_with_lfs(rig):
    rig.git("init", "-q")
    rig.git("lfs", "install", "--local")
    rig.git("lfs", "track", "*.bin")
    rig.write({"a.bin": "large", "b.bin": "large too"})
    rig.commit()
    rig.protocol.write_text(protocol(f"{QUICK_CHECK} && git status --short > /tmp/seen && grep -q a.bin /tmp/seen"))
    rig.agent(f"{MEND}; echo LARGE | tr -d '\\n' > a.bin")
    assert rig.run().ended("done", turns=1)["changed"] == ["a.bin", "slug.py"]
    assert rig.verify("--check", "git status").ended("done")["changed"] == ["a.bin", "slug.py"]


def test_what_a_sparse_checkout_leaves_out_is_no_deletion(rig):
    rig.write({"other/test_other.py": "def test_other():\n    assert 1 + 1 == 2\n"})
    rig.commit()
    rig.git("sparse-checkout", "set", "tests")
    rig.write({"slug.py": MENDED})
    assert rig.verify().ended("done")["changed"] == ["slug.py"]
