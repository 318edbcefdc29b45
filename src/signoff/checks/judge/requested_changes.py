"""Asks the judge whether the protocol asks for a change to original tests.

The question stands by itself, with no history and none of the agent's words, so that the agent cannot argue for it.
"""

from collections.abc import Mapping, Sequence

from signoff.checks.judge.evidence import Evidence
from signoff.config.prompts import render
from signoff.core.changed_tests import ChangedTest, requested
from signoff.core.events import ChangedTestsJudged, CheckStarted
from signoff.core.text import clip, count, digest
from signoff.providers.models.base import Message, Model, ModelError
from signoff.store.log import RunLog

_MOST_TESTS = 40
_LONGEST_QUESTION = 60_000


class RequestedChanges:
    def __init__(self, log: RunLog, evidence: Evidence, model: Model) -> None:
        self._log = log
        self._evidence = evidence
        self._model = model

    async def ask(self, tests: Sequence[ChangedTest], other_changes: Mapping[str, str]) -> dict[int, str]:
        """The protocol's words for each test that it asks to change, by the test's position from 1."""
        log, state = self._log, self._log.state
        messages = state.conversation.messages
        question = render("judge_tests", protocol=state.protocol, messages=messages, tests=tests, others=other_changes)
        if len(tests) > _MOST_TESTS or len(question) > _LONGEST_QUESTION:
            return self._too_large(tests)
        case = digest(self._model.name, question)
        if case not in state.reviews.requested_changes:
            log.record(CheckStarted(label="the judge, on changed tests"))
            text = log.redactor.text(self._evidence.without_copies(question))
            try:
                reply = await self._model.reply([Message("user", text)])
            except ModelError as error:
                if error.ending.cause != "overflow":
                    raise
                return self._too_large(tests)
            answers = requested(reply, state.protocol, messages)
            log.record(ChangedTestsJudged(case=case, reply=clip(reply, 8_000), requested=answers))
        return state.reviews.requested_changes[case]

    def _too_large(self, tests: Sequence[ChangedTest]) -> dict[int, str]:
        changes = f"The changes to {count(len(tests), 'original test')} are too large for one question to the judge"
        self._log.notice(f"{changes}, so only you can allow them.")
        return {}
