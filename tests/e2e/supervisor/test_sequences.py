"""Merges, applies, undos and resumes, with the user's own edits between them. None may lose a file or mislead."""

import shutil
from pathlib import Path

from rig import BROKEN, MEND, MENDED, NO, PYTEST, QUICK_CHECK, YES, protocol, put
from venvs import make_venv, pip_install

from signoff.providers.scripted.script import Words

LONG = "".join(f"line {number}\n" for number in range(20))


def refused_run(rig, *turns, flags=()):
    rig.judge = lambda _: Words(NO)
    rig.agent(*turns)
    run = rig.run("--max-turns", "1", *flags).ended("exhausted")["run"]
    rig.judge = lambda _: Words(YES)
    return run


def resume(rig, run):
    return rig.signoff("resume", run, "--max-turns", "2", "--json")


def test_going_back_to_a_rejected_turn_keeps_what_the_user_did_during_the_run(rig):
    rig.protocol.write_text(protocol(PYTEST))
    run = refused_run(rig, put("slug.py", "def slug(title):\n    return ''\n"), MEND, flags=["--keep-green"])
    rig.write({"draft.txt": "mine"})
    resume(rig, run).ended("done")
    [rejected] = rig.events(run, "rejected")
    assert rig.signoff("undo", run, "--to", rejected["snapshot"]["id"][:10]).code == 0
    assert ("return ''" in rig.read("slug.py"), rig.read("draft.txt")) == (True, "mine")


def test_taking_an_apply_back_does_not_overwrite_an_edit_that_came_before_a_second_one(rig):
    rig.write({"notes.txt": LONG})
    run = refused_run(rig, f"{MEND}; sed -i 's/^line 1$/agent/' notes.txt")
    take_back = rig.signoff("apply", run, "--path", "slug.py").out.split("signoff ")[-1].split()
    rig.write({"notes.txt": LONG.replace("line 18", "user")})
    rig.signoff("apply", run)
    refusal = rig.signoff(*take_back)
    assert (refusal.code, "notes.txt" in refusal.err, "user" in rig.read("notes.txt")) == (2, True, True)


def test_untracked_files_outlast_git_clean_and_go_when_they_are_named(rig):
    rig.commit()
    rig.write({"drafts/idea.txt": "mine", "obsolete.txt": "old"})
    rig.agent(["rm obsolete.txt", "git clean -fdxq"], MEND)
    assert rig.run().ended("done", turns=2)["changed"] == ["obsolete.txt", "slug.py"]
    assert (rig.read("drafts/idea.txt"), "were put back" in rig.prompts[1]) == ("mine", True)


def test_work_that_the_user_tried_and_checked_out_again_is_not_lost(rig):
    rig.commit()
    run = refused_run(rig, MEND, Words("It is right as it is."))
    for _ in range(2):
        rig.signoff("apply", run)
        assert rig.read("slug.py") == MENDED
        rig.git("checkout", ".")
    resume(rig, run).ended("done")
    assert rig.read("slug.py") == MENDED


def test_a_deletion_on_both_sides_ends_in_a_merge(rig):
    def tidy_up(request):
        (rig.project / "scratch.txt").unlink()
        return Words(YES)

    run = refused_run(rig, f"{MEND}; echo x > scratch.txt", "rm scratch.txt")
    rig.signoff("apply", run)
    rig.judge = tidy_up
    assert resume(rig, run).ended("done")["changed"] == ["slug.py"]


def test_work_that_a_rename_displaces_goes_to_the_agent_and_into_a_patch(rig):
    run = refused_run(rig, MEND, "true")
    (rig.project / "slug.py").rename(rig.project / "slugs.py")
    notes = [finding["summary"] for finding in resume(rig, run).ended("exhausted")["findings"]]
    [patch] = [Path(note.partition("saved in ")[2]) for note in notes if "displaced" in note]
    assert "+    return '-'.join" in patch.read_text()
    assert "+    return '-'.join" in rig.prompts[1]
    assert rig.read("slugs.py") == BROKEN


def test_what_the_agents_install_broke_is_still_new_after_the_folder_has_moved_on(rig, with_suite):
    site = make_venv(rig, large=True)
    (site / "slugger.py").write_text(MENDED)
    uses_it = "from slugger import slug\n\ndef test_library():\n    assert slug(' a') == 'a'\n"
    rig.write({"tests/test_library.py": uses_it, "requirements.txt": "slugger\n"})
    rig.protocol.write_text(protocol(QUICK_CHECK))
    run = refused_run(rig, f"{pip_install(rig, BROKEN)}; {MEND}", "true")
    rig.write({"README.md": "Mine.\n"})
    assert resume(rig, run).ended("exhausted")["suite"]["new_failures"] == ["tests/test_library.py::test_library"]


def test_a_file_that_the_user_comes_to_ignore_stays_in_the_copy(rig):
    rig.write({"local.cfg": "mine"})
    rig.protocol.write_text(protocol(f"{QUICK_CHECK} && grep -q mine local.cfg"))
    run = refused_run(rig, MEND, "true")
    rig.write({".gitignore": "local.cfg\n"})
    assert resume(rig, run).ended("done")["changed"] == ["slug.py"]


def test_a_glob_does_not_reach_into_an_ignored_folder_that_it_does_not_name(rig):
    run = refused_run(rig, f"{MEND}; {put('build/hook.py', '')}")
    rig.signoff("apply", run, "--path", "*.py")
    assert (rig.read("slug.py"), (rig.project / "build").exists()) == (MENDED, False)


def test_a_large_ignored_folder_may_have_any_name(rig):
    rig.write({".gitignore": "build*\n", **{f"build/{number}": "" for number in range(1_100)}})
    shutil.move(rig.project / "build", rig.project / "build \udcff,:x")
    rig.agent(["ls build*/7", MEND])
    rig.run().ended("done")
    assert "x/7" in rig.tool_results
