"""File names, output and the agent's words cannot steer a terminal, or forge a line of a summary or a report."""

import shlex
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rig import MEND, protocol

from signoff.core.text import escaped, harmless, one_line, some
from signoff.providers.scripted.script import Words
from signoff.ui.cli.console import complain, console

MARKS = "\u061c\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069\u2028\u2029"
NAME = "a\nFORGED\x1b[2J\r\x9b\u202e\u2028FORGED.txt"
NAME_AS_SHOWN = r"a\nFORGED\x1b[2J\r\x9b\u202e\u2028FORGED.txt"
WORDS = "which\x1b]0;title\x07 one?\rFORGED\u200f\x85FORGED\nFORGED"


def active_characters(text):
    return {letter for letter in text if unicodedata.category(letter) == "Cc" or letter in MARKS}


def assert_inert(text):
    assert active_characters(text) <= {"\n", "\t"}
    assert not [line for line in text.splitlines() if line.lstrip().startswith("FORGED")]


@given(st.text(st.characters(max_codepoint=0xA0) | st.sampled_from(MARKS)))
def test_no_text_stays_active(text):
    assert not active_characters(escaped(text) + one_line(text) + some([text, text]))
    assert active_characters(harmless(text)) <= {"\n", "\t"}


@pytest.mark.parametrize("name", ["文.txt", "a  b", "שלום.py", "👩\u200d💻", "back\\slash"])
def test_an_ordinary_name_is_shown_as_it_is(name):
    assert some([name]) == name


def test_colours_leave_no_litter():
    assert one_line("\x1b[1;31mFAILED\x1b[0m a") == harmless("\x1b[1;31mFAILED\x1b[0m a") == "FAILED a"


def test_a_plain_string_and_an_error_are_inert_too(capsys):
    console().print("a\x1b[2Jb\u202e")
    complain(f"Cannot read {NAME}")
    assert_inert("".join(capsys.readouterr()))


def test_a_run_with_odd_names_and_words_is_inert_wherever_it_is_shown(rig):
    rig.protocol.write_text(protocol("cat words.txt; grep -q split slug.py"))
    rig.write({"words.txt": WORDS})
    rig.agent([f"echo 1 > {shlex.quote(NAME)}; cat words.txt", Words(f"BLOCKED: {WORDS}")], MEND)
    blocked = rig.run("--verbose")
    run = blocked.ended("blocked")["run"]
    assert blocked.json["changed"] == [NAME]
    assert NAME_AS_SHOWN in blocked.err
    assert NAME_AS_SHOWN.replace("\\", "\\\\") in rig.report(run)
    assert_inert(blocked.err)
    for report in (rig.home / "signoff/state/runs" / run).glob("*.md"):
        assert_inert(report.read_bytes().decode())
    assert_inert(rig.signoff("log", run, "--verbose").out)
    assert_inert(rig.signoff("diff", run, "--stat").out)

    rig.signoff("resume", run, "--json").ended("done")
    rig.write({NAME: "mine"})
    refused, undone = rig.signoff("undo", run), rig.signoff("undo", run, "--force")
    for text in (refused.err, undone.out):
        assert NAME_AS_SHOWN in text
        assert_inert(text)
