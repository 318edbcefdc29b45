"""Holds a change to Signoff's prompts or memory against the old version, on a fixed suite of tasks."""

import asyncio
import json
import re
import shlex
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import ConfigDict, Field, ValidationError

from signoff.checks import file_kinds
from signoff.checks.observe import observe
from signoff.checks.results import missing
from signoff.checks.runners.suite import detect_suites
from signoff.config.engine_names import executable_setting
from signoff.config.files import read_text, remove_folder, write_text
from signoff.core.errors import InputError
from signoff.core.events import CheckStarted, Snapshot, TokensUsed
from signoff.core.findings import CommandResult, Finding
from signoff.core.record import Record
from signoff.providers.launcher import Launcher
from signoff.supervisor.model_events import record_model_event
from signoff.supervisor.run import Run

_POLICY = re.compile(r"prompt|memory|lesson", re.IGNORECASE)
_PASSED_ON = {"model", "provider_url", "max_turns", "silence", "research", "acp_command"}


class SuiteTask(Record):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    task_id: str
    goal: str = Field(min_length=1)
    files: dict[str, str] = Field(default_factory=dict)


class _Suite(Record):
    cases: tuple[SuiteTask, ...] = Field(min_length=1, max_length=100)


@dataclass
class Score:
    successes: int = 0
    regressions: int = 0
    tokens: int = 0
    seconds: float = 0.0

    def beats(self, old: "Score") -> bool:
        if self.regressions > old.regressions or self.successes != old.successes:
            return self.regressions <= old.regressions and self.successes > old.successes
        no_worse = self.tokens <= old.tokens and self.seconds <= old.seconds
        return no_worse and (self.tokens < old.tokens or self.seconds < old.seconds)

    def __str__(self) -> str:
        return f"{self.successes} done, {self.regressions} regressed, {self.tokens:,} tokens, {self.seconds:.0f} s"


def read_suite(file: Path) -> tuple[SuiteTask, ...]:
    try:
        cases = _Suite.model_validate_json(read_text(file)).cases
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(f"{file}: {'.'.join(map(str, problem['loc'])) or 'the file'}: {problem['msg']}.") from None
    for case in cases:
        if outside := next((name for name in case.files if re.match(r"[/\\~]|\w:|$", name) or ".." in name), None):
            raise InputError(f"{file}: the case {case.task_id} names “{outside}”, which is outside its folder.")
    return cases


def package_parent(root: Path) -> str:
    """Where in this tree Python finds the package `signoff`."""
    if root.name == "signoff" and (root / "__main__.py").exists():
        return ".."
    if place := next((place for place in ("src", ".") if (root / place / "signoff/__main__.py").exists()), None):
        return place
    raise InputError(f"A task suite measures Signoff, and {root} does not hold Signoff's source.")


class TaskSuite:
    """The version on trial is the agent's code. It runs in our sandbox with none of our keys, and we run the tests."""

    def __init__(self, run: Run, cases: Sequence[SuiteTask]) -> None:
        self._run = run
        self._cases = cases
        self._folder = run.launcher.scratch / "suite"
        self._scores: dict[str, Score] = {}

    async def compare(self) -> list[Finding]:
        state = self._run.state
        if not any(map(_POLICY.search, state.work.changed)):
            return []
        old = await self._score(state.work.start, "old")
        new = await self._score(state.work.latest, "new")
        summary = f"on the task suite the change is {'better' if new.beats(old) else 'no better'}: {new}, against {old}"
        return [Finding(kind="note" if new.beats(old) else "proof", source="task suite", summary=summary)]

    async def _score(self, version: Snapshot, name: str) -> Score:
        """The cases share a folder and a store, so that each can learn from those before it."""
        if version.tree not in self._scores:
            remove_folder(self._folder)
            await asyncio.to_thread(self._run.workspace.history.write_tree, version, self._folder / "code/signoff")
            score = Score()
            for case in self._cases:
                self._run.log.record(CheckStarted(label=f"the task {case.task_id}, with the {name} version"))
                await self._attempt(case, score)
            self._scores[version.tree] = score
        return self._scores[version.tree]

    async def _attempt(self, case: SuiteTask, score: Score) -> None:
        run = self._run
        project = self._folder / "project"
        remove_folder(project)
        _write(project, case.files)
        launcher = Launcher(run.launcher.home, run.settings, run.launcher.environment, project, self._folder / "temp")
        suite = next(iter(detect_suites(project).values()), None)
        before = await _tests(launcher, suite)
        started = time.monotonic()
        claims_done, usage = await self._supervise(launcher, case.goal, suite)
        score.seconds += time.monotonic() - started
        _write(project, {name: text for name, text in case.files.items() if file_kinds.kind_of(name, added=False)})
        after = await _tests(launcher, suite)
        was, now = (result.passes if result else [] for result in (before, after))
        score.successes += claims_done and (not after or after.passed)
        score.regressions += bool(missing(was, now))
        score.tokens += usage.input + usage.output
        record_model_event(run.log, usage)

    async def _supervise(self, launcher: Launcher, goal: str, check: str | None) -> tuple[bool, TokensUsed]:
        code = self._folder / "code/signoff"
        store = self._folder / "store"
        (engine, program) = launcher.chosen
        store.mkdir(exist_ok=True)
        policy, sign_in = launcher.access_for_a_supervisor()
        policy = replace(policy, writable=(*policy.writable, store), read_only=(*policy.read_only, code.parent))
        chosen = {"engine": engine, "sandbox": False, "home": store}
        chosen[executable_setting(engine)] = program
        settings = chosen | self._run.settings.model_dump(mode="json", include=_PASSED_ON, exclude_none=True)
        variables = sign_in | {f"SIGNOFF_{name.upper()}": str(value) for name, value in settings.items()}
        words = [
            sys.executable,
            "-P",
            "-m",
            "signoff",
            "run",
            "--json",
            f"--goal={goal}",
        ]
        if check:
            words.append(f"--check={check}")
        variables["PYTHONPATH"] = str((code / package_parent(code)).resolve())
        result = await launcher.command(f"{shlex.join(words)} 2>/dev/null", policy, variables)
        try:
            usage = json.loads(result.output)["usage"]
            used = {"input": usage["input_tokens"], "output": usage["output_tokens"], "cost": usage["cost"]}
            return result.passed, TokensUsed(model="the task suite's models", **used)
        except (ValueError, LookupError, TypeError):
            return False, TokensUsed(model="the task suite's models", input=0, output=0, cost=0)


async def _tests(launcher: Launcher, command: str | None) -> CommandResult | None:
    return await observe(launcher, command, launcher.check_policy(command)) if command else None


def _write(folder: Path, files: dict[str, str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        if (folder / name).parent.resolve() == (folder / name).parent:  # the agent may have planted a link
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            write_text(folder / name, text)
