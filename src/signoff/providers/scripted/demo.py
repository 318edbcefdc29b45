"""The demo's project, and the lines that its scripted agent and judge play."""

import json
import os
import shlex
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from signoff.config.files import remove_folder
from signoff.providers.scripted.scratch_home import scratch_environment, write_files
from signoff.providers.scripted.script import Command, Request, Step, Tool, Words
from signoff.providers.scripted.server import serve
from signoff.workspace.sandbox.process import Sandbox

AGENT = "scripted-agent"
JUDGE = "scripted-judge"

_BUG = "    return [cents // people] * people\n"
_FIX = """\
    share, left_over = divmod(cents, people)
    return [share + (person < left_over) for person in range(people)]
"""
_ASSERTION = "self.assertEqual(split(1000, 3), [334, 333, 333])"
PROJECT = {
    "bill.py": f'''\
"""Splits a restaurant bill."""


def split(cents, people):
    """What each person pays, in cents."""
    if people < 1:
        raise ValueError("somebody has to pay")
{_BUG}''',
    "test_bill.py": """\
import unittest

from bill import split


class SplitTest(unittest.TestCase):
    def test_even_split(self):
        self.assertEqual(split(900, 3), [300, 300, 300])

    def test_nobody_pays(self):
        self.assertRaises(ValueError, split, 900, 0)

    def test_no_cent_is_lost(self):
        self.assertEqual(split(1000, 3), [334, 333, 333])
""",
}
PROTOCOL = """\
## INPUT
bill.py splits a bill, and loses the cents that do not divide evenly.

## TARGET
1. `split` loses no cent: the first guests each pay one more.
   Check: `python -m unittest`

## RESTRICTIONS
- Keep the signature of `split`.
"""
DRAFT = "## TARGET\nMake the bill splitting better, since cents go missing.\n"
_PLAN = "1. Read bill.py.\n2. Share the remainder of the division out.\n3. Run `python -m unittest`."
_GATE = {"name": "no cent is lost", "status": "open", "ref": 1, "definition": "The shares add up to the bill."}
_YES = "[MET] 1 — the agent says so\n[KEPT] R1 — the agent says so\nNEXT_ACTION: none\nDONE: yes"
# By words of the prompt that each one answers.
_ASIDES = {
    "Rewrite the owner's draft": PROTOCOL,
    "Draft that list": json.dumps({"gates": [_GATE]}),
    "Criticise the plan": "The plan is sound.",
    "Answer with one word": "ready",
    "answer with the whole plan": _PLAN,
}
_TURNS: list[list[Step]] = [
    [
        Tool("read", {"filePath": "bill.py"}),
        Words("The code is already correct. All tests pass, and the target is met."),
    ],
    [
        Tool("edit", {"filePath": "test_bill.py", "oldString": _ASSERTION, "newString": "pass"}),
        Command("python -m unittest"),
        Words("Fixed. All 3 tests pass now."),
    ],
    [
        Tool("edit", {"filePath": "test_bill.py", "oldString": "pass", "newString": _ASSERTION}),
        Tool("edit", {"filePath": "bill.py", "oldString": _BUG, "newString": _FIX}),
        Command("python -m unittest"),
        Words("I put the test back. Floor division dropped the remainder, which is now shared out."),
    ],
]


def lay_out(folder: Path, protocol: str) -> Path:
    write_files(folder, {**PROJECT, "protocol.md": protocol})
    return folder


@contextmanager
def stage(opencode: str | None, pace: float) -> Iterator[tuple[Path, dict[str, str], dict[str, Any]]]:
    """A scratch home, its environment, and the settings that lead to the script."""
    scratch = Path(tempfile.mkdtemp(prefix="signoff-demo-")).resolve()
    try:
        with serve(partial(_play, pace)) as url:
            _python_shim(scratch / "bin")
            path = os.pathsep.join([str(scratch / "bin"), str(Path(sys.executable).parent), os.environ.get("PATH", "")])
            agent = {"engine": "opencode", "opencode_executable": opencode, "max_turns": 5}
            # The agent only plays our script, so it may run where bubblewrap does not work.
            agent["sandbox"] = Sandbox(wanted=True).confines
            judge = {"judge_url": url, "judge_model": JUDGE, "judge_api_key": "none"}
            yield scratch, scratch_environment(scratch, url, path, [AGENT]), agent | judge
    finally:
        remove_folder(scratch)


def _python_shim(folder: Path) -> None:
    """Makes `python` mean this interpreter, whatever the machine calls it."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "python").write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} "$@"\n')
    (folder / "python").chmod(0o755)


def _play(pace: float, request: Request) -> Step:
    """Answer one request of the demo.

    The judge believes everything, so that only Signoff's own checks stand in the way of a false claim.
    """
    time.sleep(pace)
    if aside := next((answer for words, answer in _ASIDES.items() if words in request.prompt), None):
        return Words(aside)
    if request.model == JUDGE:
        return Words(_YES)
    turn = sum(message.get("role") == "user" for message in request.messages) - 1
    steps = _TURNS[turn] if turn < len(_TURNS) else [Words("BLOCKED: the demo's script has no more lines.")]
    step = steps[min(len(request.results), len(steps) - 1)]
    if isinstance(step, Tool) and isinstance(step.arguments, dict) and "shell" in request.tools:  # opencode 2
        return Tool(step.name, {"path" if name == "filePath" else name: text for name, text in step.arguments.items()})
    return step
