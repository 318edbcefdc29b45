"""What cuts a turn short, and what must not."""

import itertools

import pytest

from signoff.core.events import AgentSaid, Compacted, ToolCalled, ToolReturned, Waiting
from signoff.core.limits import Limits
from signoff.core.watch import TurnWatch


def call(command, output="same", ok=True, pending=False, tool="bash"):
    return [
        ToolCalled(call="c", tool=tool, input=command),
        ToolReturned(call="c", output=output, ok=ok, pending=pending),
    ]


def watched(steps, live=False, seconds=1):
    """The number of the step at which the turn is cut, and its ending."""
    watch = TurnWatch(Limits(), 0, lambda: live)
    for number, events in enumerate(itertools.islice(steps, 300), 1):
        for event in events:
            if ending := watch.see(event, number * seconds):
                return number, ending
    return None, None


def for_ever(step):
    return map(step, itertools.count())


def failing_tests(n):
    return call("pytest", f"assert <Box at 0x7f00{n:04x}> in /tmp/pytest-{n}/a\n1 failed in 0.{n}s", ok=False)


LOOPS = {
    "one call": (lambda n: call("cat a"), 4, "repeated `bash: cat a` 4 times"),
    "with prose between": (lambda n: [AgentSaid(text=f"Try {n}"), *call("cat a")], 4, "cat a"),
    "two calls": (lambda n: call(f"cat {n % 2}"), 8, "`bash: cat 0`, then `bash: cat 1`"),
    "four calls": (lambda n: call(f"cat {n % 4}"), 16, "cat 3"),
    "read, failed edit, failed test": (
        lambda n: [call("a.py", tool="read"), call("a.py", "not found", ok=False, tool="edit"), failing_tests(n)][
            n % 3
        ],
        12,
        "`edit: a.py`, then `bash: pytest`",
    ),
    "passing tests": (lambda n: call("pytest", f"3 passed in 0.{n}s"), 4, "pytest"),
    "a storm": (lambda n: call(f"cat {n % 7}"), 25, "only 7 of its last 25 calls"),
    "refused calls": (lambda n: call("{}", f"unsupported call: t{n}", ok=False, tool=f"t{n}"), 8, "unsupported call"),
    "a poll of nothing": (lambda n: call("sleep 1; cat build.log"), 4, "build.log"),
}


@pytest.mark.parametrize("name", LOOPS)
def test_a_loop_is_cut_and_named(name):
    step, expected, words = LOOPS[name]
    number, ending = watched(for_ever(step))
    assert (number, ending.outcome, ending.cause) == (expected, "cut", "loop")
    assert words in ending.detail


WORK = {
    "new output": lambda n: call("cat build.log", f"step {n}"),
    "a clock that moves": lambda n: call("./progress", f"{n}s elapsed"),
    "many files": lambda n: call(f"cat {n}"),
    "edits between the same failure": lambda n: failing_tests(n) if n % 3 == 0 else call(f"edit {n}"),
    "searches that find nothing": lambda n: call(f"grep word{n}", "(no output)", ok=False),
    "different errors": lambda n: call(f"make {n}", f"error E{n}0", ok=False),
    "a key named error": lambda n: call(f"curl {n}", '{"error": null}'),
    "few calls, but explained": lambda n: [AgentSaid(text="Next."), *call(f"cat {n % 7}")],
    "a new file, lint and tests": lambda n: call(f"echo > f{n}.py") if n % 3 == 0 else call(f"check {n % 3}"),
    "sub-agents that read one file": lambda n: [
        ToolCalled(call="c", tool="read", input="a", sub_agent=str(n)),
        call("")[1],
    ],
    "compactions with work between": lambda n: [Compacted()] if n % 9 == 0 else call(f"cat {n}"),
}


@pytest.mark.parametrize("name", WORK)
def test_work_is_no_loop(name):
    assert watched(for_ever(WORK[name])) == (None, None)


@pytest.mark.parametrize(
    ("poll", "live"),
    [
        (call("{}", "", pending=True, tool="write_stdin"), False),
        ([*call("sleep 5", ""), *call("ls result.txt", "No such file", ok=False)], True),
        ([*call("sleep 5", ""), *call("./ci-state", "in_progress")], False),
        (call("sleep 5; tail -1 build.log", "compiling"), True),
        (call("sleep 30; ./ci-state", "in_progress"), False),
    ],
)
def test_a_poll_is_no_loop_but_has_the_time_limit_of_a_command(poll, live):
    number, ending = watched(itertools.repeat(poll), live, seconds=60)
    assert (number, "31 times in 30m" in ending.detail) == (31, True)
    assert watched(itertools.repeat(poll), live, seconds=0.1)[0] == 201


def test_polls_with_no_wait_get_less_rope_and_a_pipe_to_tail_is_none():
    assert watched(itertools.repeat(call("kill -0 41 && echo still running", "still running")), live=True)[0] == 21
    assert watched(itertools.repeat(call("pytest | tail -5", "1 failed")), live=True)[0] == 4


def test_a_server_in_the_background_excuses_no_other_loop():
    assert watched(for_ever(failing_tests), live=True)[0] == 4


def test_compactions_that_cure_nothing_are_cut():
    number, ending = watched(for_ever(lambda n: [*call(f"cat {n}"), Compacted()]))
    assert (number, ending.cause) == (3, "overflow")


def test_a_long_wait_is_taken_over_and_a_short_one_left_to_the_engine():
    watch = TurnWatch(Limits(), 0)
    assert watch.see(Waiting(reason="busy", seconds=8), 1) is None
    ending = watch.see(Waiting(reason="slow down", seconds=3600), 2)
    assert (ending.outcome, ending.retry_after) == ("limited", 3600)


@pytest.mark.parametrize(("has_backup", "deadline"), [(False, 600), (True, 15)])
def test_a_limit_of_unknown_length_is_not_sat_out_when_there_is_a_backup(has_backup, deadline):
    watch = TurnWatch(Limits(), 0, has_backup=has_backup)
    watch.see(Waiting(reason="429", limited=True), 0)
    assert (watch.alarm()[0], watch.alarm()[1].outcome) == (deadline, "limited")


def test_a_running_command_is_not_silence():
    watch = TurnWatch(Limits(), 0)
    watch.see(call("make")[0], 10)
    assert (watch.alarm()[0], watch.alarm()[1].outcome) == (1810, "cut")
