"""What is kept for later: a project's lessons, and the judge's earlier verdicts."""

from signoff.checks.judge.history import JudgeHistory
from signoff.core.events import Lesson
from signoff.core.memory import most_relevant
from signoff.core.protocol.model import Protocol, Target
from signoff.providers.models.base import Message
from signoff.store import memory
from signoff.store.log import Store


def lesson(goal):
    return Lesson(goal=goal, worked=False, text="Edited a.py → claim refused")


def offered(goals, wanted, limit=5):
    brief = Protocol(targets=(Target(text=wanted),))
    return [found.goal for found in most_relevant(list(map(lesson, goals)), brief, limit)]


def test_the_lessons_that_share_the_rarest_words_come_first_and_unrelated_ones_never():
    goals = ["Invoices get a footer", "The tests pass for the login page", "Round the invoice's VAT", "Email invoices"]
    assert offered(goals, "The tests pass, and VAT on invoices is right", 2) == [goals[2], goals[0]]
    assert offered(goals, "Make the tests pass") == []
    assert offered(["修复发票的税率", "登录页面"], "发票要正确") == ["修复发票的税率"]


def test_each_project_keeps_its_own_newest_lessons(home):
    store = Store(home)
    memory.remember(store, "other", "r0", [lesson("theirs \udc80")])
    memory.remember(store, "mine", "r1", [lesson(str(n)) for n in range(250)])
    memory.remember(store, "mine", "r2", [lesson("at the first stop")])
    memory.remember(store, "mine", "r2", [lesson("after the resume")])
    kept = [found.goal for found in memory.recall(store, "mine")]
    assert (len(kept), kept[:2]) == (memory.MOST_LESSONS, ["after the resume", "249"])
    memory.forget(store, "mine")
    assert (memory.recall(store, "mine"), len(memory.recall(store, "other"))) == ([], 1)


def test_the_judges_history_shrinks_in_tiers():
    docket = JudgeHistory()
    for turn in range(1, 41):
        docket.open(turn)
        docket.add(Message("user", "a long diff"))
        docket.add(Message("assistant", f"[UNMET] 1 — {'why ' * 80}\nDONE: no"))
    docket.compact(3000)
    assert (docket.messages, sum(map(len, docket.summary)) <= 3000) == ([], True)
    assert ["DONE: no" in text for text in docket.summary[-5:]] == [False, True, True, True, True]
    assert docket.summary[0].startswith("Turn 28: [UNMET]")
