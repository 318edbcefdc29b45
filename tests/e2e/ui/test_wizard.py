"""What stands behind the dashboard's forms, and `init --refine`."""

import pytest
from rig import PYTEST, picture, protocol

from signoff.config.editing import update_settings
from signoff.core.errors import InputError
from signoff.core.protocol.parse import join_sections, sections_of
from signoff.providers.scripted.script import Words
from signoff.store.log import Store
from signoff.supervisor.actions.leftovers import delete_leftovers, find_leftovers


def test_refine_asks_again_tries_the_checks_on_a_copy_and_keeps_the_users_file(rig):
    proposal = protocol(f"touch litter; {PYTEST}")
    replies = iter(["Gladly!", f"<think># hm</think>Here it is:\n```md\n{proposal}```\nGood luck.", proposal])
    rig.judge = lambda _: Words(next(replies))
    rig.write({"protocol.md": "Mend slug.py, and see .env and notes.txt.", ".env": "A=private", "notes.txt": "private"})
    rig.write({".opencodeignore": "notes.txt\n"})
    before = picture(rig.project)
    flags = ("init", "--refine", "-C", rig.project, "--judge-url", rig.url, "--judge-model", "judge")
    shown = rig.signoff(*flags)
    assert (shown.out.strip(), "fails today" in shown.err, picture(rig.project)) == (proposal.strip(), True, before)
    first, second = (request.prompt for request in rig.judged)
    assert ("title.lower()" in first, "private" in first, "no TARGET section" in second) == (True, False, True)
    assert "were not tried" not in rig.signoff(*flags, "--yes").err
    assert (rig.read("protocol.md"), rig.read("protocol.1.md.bak")[:9]) == (proposal, "Mend slug")


@pytest.mark.parametrize(
    ("typed", "in_fields"),
    [
        ("# Title\n\n## INPUT\nd\n\n## TARGET\n- a <!-- why -->\n  Check: `b`\n", True),
        ("# TARGET\n1. a\n## Docs\n2. b\n# RESTRICTIONS\n## Files\n- c\n", False),
        ("## TARGET\n- a\n\n## Restrictions (ask first)\n- b\n\n## Notes\nc\n", False),
        ("## TARGT\n- a\n", False),
    ],
)
def test_the_editor_gives_a_protocol_back_as_it_was_typed(typed, in_fields):
    sections = sections_of(typed)
    assert (join_sections(sections), bool(sections["target"])) == (typed, in_fields)


def test_saving_settings_keeps_comments_and_spellings_and_refuses_a_wrong_value(tmp_path):
    file = tmp_path / "settings.toml"
    file.write_text('# mine\nMax-Turns = 3 # few\nmodel = "a"\n')
    update_settings(file, {"max_turns": 4, "model": "", "judge": False, "judge_model": 'x"\ny'})
    assert file.read_text() == (saved := '# mine\nMax-Turns = 4 # few\njudge = false\njudge_model = "x\\"\\ny"\n')
    with pytest.raises(InputError, match="needs a unit"):
        update_settings(file, {"max_time": "8"})
    assert file.read_text() == saved


def test_leftovers_are_never_tracked_ignored_or_unlisted_files(rig, home):
    rig.write({"tracked.bak": ""})
    rig.commit()
    leftovers = ["a.py.orig", "a_backup_2", "tests/__pycache__/"]
    rig.write(dict.fromkeys([*leftovers[:2], "tests/__pycache__/a.pyc", "build/b.tmp", "sub/.git/x", "sub/c.old"], ""))
    assert find_leftovers(home, rig.project) == leftovers
    assert delete_leftovers(Store(home), rig.project, [*leftovers[1:], "slug.py", "../protocol.md"]) == 2
    assert find_leftovers(home, rig.project) == leftovers[:1]
