"""Asks a model whether the work does what the protocol's words ask."""

import asyncio
import re

from signoff.checks.judge.evidence import Evidence
from signoff.checks.judge.facts import about_the_checks, agents_commands
from signoff.checks.judge.history import JudgeHistory
from signoff.checks.judge.requested_changes import RequestedChanges
from signoff.checks.judge.trials import Trials
from signoff.config.prompts import render
from signoff.config.settings.judge import JudgeSettings
from signoff.core.events import CheckStarted, Judged, Snapshot
from signoff.core.findings import CommandResult
from signoff.core.ruling import Observed
from signoff.core.text import CHARS_PER_TOKEN, clip, digest, one_line
from signoff.core.verdict import Mark, Ruling, Verdict, parse_verdict
from signoff.providers.models.base import Message, Model, ModelError
from signoff.store.log import RunLog

REPLY_LIMIT = 8_000
AUDIT_TAIL = 5
_ROUNDS_OF_EVIDENCE = 2
_TRIAL_OUTPUT = 4_000
_RUN = re.compile(r"[`*]*run[`*:]*\s+(?:`(?P<quoted>[^`]+)`(?:\s+[—–-].*)?|(?P<plain>.+))", re.IGNORECASE)
_SUMMARY_SHARE = 1 / 8
_LEAST_ROOM = CHARS_PER_TOKEN / 8
_OPPOSITES: dict[Mark, Mark] = {"unmet": "met", "violated": "kept"}


class Judge:
    def __init__(self, log: RunLog, settings: JudgeSettings, evidence: Evidence, trials: Trials, model: Model) -> None:
        self._log = log
        self._state = log.state
        self._settings = settings
        self._evidence = evidence
        self._model = model
        self._trials = trials
        self.requested_changes = RequestedChanges(log, evidence, model)
        rules = render("judge", protocol=log.state.protocol, limits=log.state.limits, can_run=trials.are_possible)
        self._rules = Message("system", rules)
        self._history = JudgeHistory()
        self._shown: Snapshot | None = None
        self._start = log.state.work.start
        """What the diffs in the conversation so far start from."""
        self._messages_shown = 0
        self._room = float(CHARS_PER_TOKEN)
        """Characters for each token of the budgets. It shrinks when the model's window proves too small."""

    async def rule(self, observed: Observed) -> Verdict:
        """Ask for a verdict on the newest checkpoint. The same case gets the same verdict."""
        log, state = self._log, self._state
        assert state.turn
        # A check's output holds timings, and so would never be the same twice.
        case = digest(
            self._model.name,
            state.work.start.tree,
            state.work.latest.tree,
            [finding.headline for finding in observed.findings],
            observed.mutations and observed.mutations.untested,
            state.turn.words,
            len(state.consent.approvals),
            len(state.conversation.messages),
            len(state.amendments),
        )
        if verdict := state.reviews.verdicts.get(case):
            log.record(Judged(case=case, reply="", verdict=verdict, reused=True))
        else:
            log.record(CheckStarted(label="the judge"))
            verdict = await self._ask_for_a_verdict(observed)
            log.record(Judged(case=case, reply=self._history.last_verdict, verdict=verdict))
        return verdict

    async def _ask_for_a_verdict(self, observed: Observed) -> Verdict:
        has_new_start = self._start != self._state.work.start
        self._start = self._state.work.start
        if has_new_start or self._history.size > self._settings.judge_history * self._room:
            self._compact()
        while True:
            self._history.open(self._state.progress.turns)
            try:
                return await self._verdict(await asyncio.to_thread(self._question, observed))
            except ModelError as error:
                if error.ending.cause != "overflow" or self._room <= _LEAST_ROOM:
                    raise
                self._room /= 2
                self._compact()

    def _compact(self) -> None:
        """The next question starts from the whole change, since the diffs that led up to it are gone."""
        self._history.compact(int(self._settings.judge_history * self._room * _SUMMARY_SHARE))
        self._shown = None
        self._messages_shown = 0

    async def criticise_plan(self) -> str:
        self._log.record(CheckStarted(label="the judge"))
        question = await asyncio.to_thread(self._plan_question)
        return clip(await self._model.reply([Message("user", self._log.redactor.text(question))]), REPLY_LIMIT)

    def _plan_question(self) -> str:
        state = self._state
        assert state.turn
        [words] = self._evidence.without_unseen([state.turn.words])
        return render("critique", state=state, tree=self._evidence.tree(), words=words)

    def _question(self, observed: Observed) -> str:
        state, turn = self._state, self._state.turn
        assert turn
        since = self._shown
        self._shown = state.work.latest
        messages = state.conversation.messages[self._messages_shown :]
        self._messages_shown += len(messages)
        entries = [entry for entry in state.progress.journal[-AUDIT_TAIL:] if entry.phase == "build"]
        audit = [f"Turn {entry.number}: {entry.headline}" for entry in entries]
        checks = list(about_the_checks(state, observed))
        commands = [command.text for command in turn.commands]
        # All at once, since each call reads the unseen files. The template shortens them only afterwards.
        texts = [turn.words, *audit, *checks, *commands]
        texts += [text for finding in observed.findings for text in (finding.summary, finding.detail)]
        cleaned = dict(zip(texts, self._evidence.without_unseen(texts), strict=True))
        untested = observed.mutations.untested if observed.mutations else ()
        is_private = self._evidence.private_names()
        return render(
            "judge_turn",
            state=state,
            checks=[cleaned[line] for line in checks],
            findings=[
                finding.model_copy(update={"summary": cleaned[finding.summary], "detail": cleaned[finding.detail]})
                for finding in observed.findings
            ],
            changed_tests=[test for test in observed.changed_tests if test.allowed_by],
            none_executed=observed.executes_nothing,
            untested=[str(one) for one in untested if not is_private(one.path)],
            commands=list(agents_commands(turn, [cleaned[text] for text in commands], is_private)),
            words=cleaned[turn.words],
            messages=messages,
            earlier=[] if since else self._history.summary,
            tree="" if since else self._evidence.tree(),
            audit=[cleaned[line] for line in (audit[-1:] if since else audit)],
            diff=self._evidence.diff(since or state.work.start, int(self._settings.judge_diff * self._room)),
        )

    async def _verdict(self, question: str) -> Verdict:
        verdict = await self._ask(question)
        earlier: list[Verdict] = []
        trials: list[CommandResult] = []
        for rounds_left in reversed(range(_ROUNDS_OF_EVIDENCE)):
            if not (requests := verdict.requests[: self._state.limits.evidence_items]):
                break
            evidence = [(request, await self._answer(request, trials)) for request in requests]
            earlier.append(verdict)
            again = render("judge_evidence", protocol=self._state.protocol, evidence=evidence, may_ask=rounds_left)
            verdict = await self._ask(again)
        verdict = await self._completed(verdict)
        for before in reversed(earlier):
            verdict = _revised(before, verdict)
        return verdict.model_copy(update={"trials": tuple(trials)})

    async def _answer(self, request: str, trials: list[CommandResult]) -> str:
        """The evidence that was asked for. The result of a command is added to `trials`."""
        if not (run := _RUN.fullmatch(request)):
            return await asyncio.to_thread(self._evidence.answer, request)
        command = run["quoted"] or run["plain"]
        if not self._trials.are_possible or "\0" in command:
            return "No command can be run, since there is no sandbox for it."
        self._log.record(CheckStarted(label=f"{one_line(command)} (for the judge)"))
        result = await self._trials.run(command)
        output = self._log.redactor.text(clip(result.output, _TRIAL_OUTPUT))
        [output] = await asyncio.to_thread(self._evidence.without_unseen, [output])
        trials.append(result.model_copy(update={"output": output}))
        return f"{output.rstrip()}\n(it {result.ending})".lstrip("\n")

    async def _completed(self, verdict: Verdict) -> Verdict:
        """Asks once more for whatever the answer lacks."""
        protocol = self._state.protocol
        targets = _not_ruled_on(verdict, len(protocol.targets), "unmet")
        restrictions = _not_ruled_on(verdict, len(protocol.restrictions), "violated")
        if not targets and not restrictions and verdict.done is not None:
            return verdict
        again = render("judge_again", targets=targets, restrictions=restrictions, lacks_done=verdict.done is None)
        return _joined(verdict, await self._ask(again))

    async def _ask(self, text: str) -> Verdict:
        self._history.add(Message("user", self._log.redactor.text(text)))
        reply = await self._model.reply([self._rules, *self._history.messages])
        self._history.add(Message("assistant", clip(reply, REPLY_LIMIT) or "(no answer)"))
        return parse_verdict(reply, self._state.protocol)


def _not_ruled_on(verdict: Verdict, total: int, against: Mark) -> list[int]:
    ruled = {ruling.number for ruling in verdict.rulings if ruling.mark in (against, _OPPOSITES[against])}
    return [number for number in range(1, total + 1) if number not in ruled]


def _joined(first: Verdict, rest: Verdict) -> Verdict:
    """The second answer adds to the first. It brings no new evidence, so it can take back no ruling and no "no"."""
    said = [done for done in (first.done, rest.done) if done is not None]
    return Verdict(
        rulings=tuple(dict.fromkeys((*first.rulings, *rest.rulings))),
        next_action=first.next_action or rest.next_action,
        complexity=first.complexity or rest.complexity,
        done=all(said) if said else None,
        proposes_done=not said and rest.proposes_done,
    )


def _revised(before: Verdict, after: Verdict) -> Verdict:
    """With more evidence the judge may change its mind, but only by saying so."""

    def stands(ruling: Ruling) -> bool:
        if ruling.mark not in _OPPOSITES:
            return False
        if ruling.number is None:
            return not after.done
        return all(after.reason(mark, ruling.number) is None for mark in (ruling.mark, _OPPOSITES[ruling.mark]))

    verdict = after.model_copy(update={"rulings": (*after.rulings, *filter(stands, before.rulings))})
    if before.done is False and after.done is None:
        return verdict.model_copy(update={"done": False, "proposes_done": False})
    return verdict
