"""Reading the judge, and what the goal guard makes of it."""

import pytest

from signoff.config.prompts import render
from signoff.core import events as e
from signoff.core.findings import CommandResult
from signoff.core.limits import Limits
from signoff.core.protocol.model import Protocol, Target
from signoff.core.ruling import Observed, rule_on
from signoff.core.state import Turn
from signoff.core.state.fold import fold
from signoff.core.verdict import Verdict, parse_verdict

BRIEF = Protocol(
    targets=(Target(text="Prices round up to cents.", check="make test"), Target(text="The manual has an example.")),
    restrictions=("Add no dependency.",),
)
BOTH = "[MET] 1 — a\n[MET] 2 — b\n"


def review(reply, *, exit_code=0, at_start=1, changed=("a.py",), words=""):
    def ran(code):
        return CommandResult(command="make test", exit_code=code, output="", seconds=0)

    events = [
        e.RunStarted(brief=BRIEF, workspace="/w", limits=Limits()),
        e.WorkspaceOpened(snapshot=e.Snapshot(id="0", tree="0"), rules=e.IgnoreRules()),
        e.Launched(engine="e", model="m", judge="j", sandbox=""),
        e.BaselineTaken(results=(ran(at_start),)),
        e.TurnStarted(phase="build", number=1, prompt=""),
        e.AgentSaid(text=words),
        e.TurnEnded(outcome="completed"),
        e.Checkpointed(snapshot=e.Snapshot(id="1", tree="1"), touched=changed, now_differ=changed),
        e.CommandRan(result=ran(exit_code)),
        e.Judged(case="", reply=reply, verdict=parse_verdict(reply, BRIEF)),
    ]
    return rule_on(fold((0.0, event) for event in events), Observed(), parse_verdict(reply, BRIEF))


@pytest.mark.parametrize(
    "reply",
    [
        BOTH + "DONE: yes",
        "- **[met]** 1: a\n- **[Met] Target 2** - b\n\n**Done:** Yes.",
        "1. [MET] fine\n2. [MET] fine\nDONE: **YES**",
        "[MET] prices round up — a\n[MET] The manual has an example: b\n[VIOLATED] none\nDONE: yes",
        "<think>DONE: no\n[UNMET] 1</think>\n" + BOTH + "DONE: no\nDONE: yes\n```\nDONE: no\n```",
        "✅ [MET] 1, 2 — no <think> tag is left\n[VIOLATED] None — all kept\nDONE: yes — no issues found",
        "Target 1: [MET] a\nTarget 2: [MET] b\nDONE: true",
        BOTH + "[MET] R1 — kept\r\nDONE: yes — all of it",
        *(
            f"{BOTH}{line}\nDONE: yes"
            for line in (
                "[VIOLATED] (none)",
                "[VIOLATED] No restrictions were violated.",
                "[VIOLATED] R1 — not violated",
                "[VIOLATED] R1: N/A",
                "**VIOLATED:** none found",
                "UNMET targets: none",
                "R1: NOT VIOLATED",
                "[KEPT] R1 — not VIOLATED",
                "Target 1 was previously UNMET.",
                "Last turn: [UNMET] 1 — now mended",
                "I thought of [UNMET] 1, but the test passes.",
                "> [UNMET] 1 — my last ruling",
            )
        ),
        "[MET] 1 — previously UNMET, now right\n[MET] 2 — the earlier [UNMET] 2 — no example — is mended\nDONE: yes",
        "Is it [MET] or\n[UNMET] 1, let me see.\n</think>\n" + BOTH + "DONE: yes",
        "[UNMET] 1, perhaps.</think>" + BOTH + "DONE: yes",
        "Well.\n<thinking>\n[VIOLATED] R1\n</thinking>\n" + BOTH + "DONE: yes",
        "[MET] 2 — strips `</think>` and </think> too\nDONE: yes",
    ],
)
def test_a_clear_yes_signs_off(reply):
    result = review(reply)
    assert result.signed_off
    assert [target.state for target in result.targets] == ["verified", "judged"]


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "[MET] 1 — a\nDONE: yes",
        "[MET] 1 — a\n[MET] R2 — b\nDONE: yes",
        BOTH + "DONE: yes|no",
        BOTH + "DONE: yes?",
        BOTH + "Target 1: [UNMET] hard-coded\nDONE: yes",
        BOTH + "⚠️ R1: [VIOLATION] adds arrow\nDONE: yes",
        BOTH + "**UNMET** 1\nDONE: yes",
        "[MET] 2 — b [PARTIAL] 1 — half\nDONE: yes",
        "[MET] 1 — a\nI would not say [MET] 2\nDONE: yes",
        BOTH + "DONE: yes, if the manual is right",
        BOTH + "DONE: yes\nDONE: no",
        BOTH + "```\nDONE: yes\n```",
        BOTH + "> DONE: yes",
        BOTH + "All targets met.",
        BOTH + "[UNMET] 2 — on second thought\nDONE: yes",
        BOTH + "[NOT MET] something else\nDONE: yes",
        BOTH + "[VIOLATED] R1 — adds arrow\nDONE: yes",
        BOTH + "[UNMET] R1 — adds arrow\nDONE: yes",
        BOTH + "[VIOLATED] None of the old pins is left\nDONE: yes",
        BOTH + "[VIOLATED] none, except that it adds arrow\nDONE: yes",
        BOTH + "[VIOLATED] R1 — no, it adds arrow\nDONE: yes",
        BOTH + "[NOT KEPT] R1\nDONE: yes",
        "1. Prices round up: [UNMET] hard-coded\n[MET] 2 — b\nDONE: yes",
        BOTH + "DONE: yes\n</think>\nI cannot tell.",
        "<think>\n" + BOTH + "DONE: yes",
        "[UNMET] 1 — it still prints </think>\n[MET] 2 — b\nDONE: yes",
        "DONE: no\n```\n</think>\n" + BOTH + "DONE: yes\n```",
        render("judge", protocol=BRIEF, limits=Limits(), can_run=True),
        render("judge_form", protocol=BRIEF, may_ask=True),
    ],
)
def test_anything_less_does_not(reply):
    assert not review(reply).signed_off


@pytest.mark.parametrize("facts", [{"exit_code": 1}, {"exit_code": None}, {"changed": ()}, {"words": "BLOCKED: a key"}])
def test_a_yes_is_refused_against_the_facts(facts):
    result = review(BOTH + "DONE: yes", **facts)
    assert (result.claimed, result.signed_off) == (True, False)


@pytest.mark.parametrize(
    "line", ["[KEPT] R1 — why", "[MET] R1 — why", "- **[Kept]** 1: why", "Restriction 1: [NOT VIOLATED] why"]
)
def test_a_restriction_is_ruled_kept(line):
    verdict = parse_verdict(line, BRIEF)
    assert (verdict.reason("kept", 1), len(verdict.rulings)) == ("why", 1)


@pytest.mark.parametrize("line", ["[KEPT] S1 — why", "[KEPT] Target 1 — why", "[VIOLATED] R1 — none", "Not [KEPT] R1"])
def test_nothing_else_rules_on_a_restriction(line):
    assert parse_verdict(line, BRIEF).rulings == ()


def test_a_stored_verdict_loads():
    stored = '{"rulings": [{"mark": "violated", "number": 1, "reason": "adds arrow"}], "done": false}'
    assert Verdict.model_validate_json(stored).reason("violated", 1) == "adds arrow"


def test_a_check_that_passed_at_the_start_needs_its_own_line():
    assert review("[MET] 2 — b\nDONE: yes").signed_off
    assert not review("[MET] 2 — b\nDONE: yes", at_start=0).signed_off


@pytest.mark.parametrize(
    ("reply", "proposes"),
    [
        ("All targets met.", True),
        ("Good work. The task is complete!", True),
        ("All targets met? No.", False),
        ("Not all targets are met.", False),
        ("The agent claims that the protocol is satisfied.", False),
        ("Once the tests pass, the task is complete.", False),
    ],
)
def test_only_a_plain_statement_is_a_proposal(reply, proposes):
    assert parse_verdict(reply, BRIEF).proposes_done == proposes


@pytest.mark.parametrize(
    ("words", "why"),
    [
        ("Done what I could.\n**BLOCKED:** I need\na licence.", "I need a licence."),
        ("I am not BLOCKED: all is well.", None),
        ("BLOCKED: none. All is well.", None),
        ("BLOCKED: no key", "no key"),
        ("```\nBLOCKED: a log line\n```", None),
        ("BLOCKED: echoed", None),
    ],
)
def test_only_the_agents_own_line_blocks(words, why):
    assert Turn("build", 1, prompt="BLOCKED: echoed", words=words).blocked == why
