"""The buttons at the top of a run's page, and the dialogs that steer the run."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Any

from signoff.config.settings import Settings
from signoff.core.errors import InputError, SignoffError
from signoff.core.events import Approved
from signoff.core.state import State
from signoff.core.text import some
from signoff.providers.system_prompts import Library
from signoff.supervisor.actions import steering
from signoff.supervisor.actions.submit import submit
from signoff.supervisor.approve import approval
from signoff.supervisor.prepare import prepare_again
from signoff.supervisor.reports import views
from signoff.ui.web import widgets
from signoff.ui.web.labels import LABELS
from signoff.ui.web.launch import Budgets
from signoff.ui.web.run import landing
from signoff.ui.web.run.watch import Watch


def offered(
    label: str,
    action: Callable[[], object],
    icon: str,
    is_offered: Callable[[], bool],
    is_primary: Callable[[], bool] = lambda: False,
) -> widgets.Live[Any]:
    """A button that is drawn by itself, so that a click is not lost when another one comes or goes."""

    def draw(look: tuple[bool, bool]) -> None:
        if look[0]:
            widgets.button(label, action, "primary" if look[1] else "", icon)

    return widgets.Live(lambda: (is_offered(), is_primary()), draw, "contents")


def _what_is_approved(state: State, agreed: Approved) -> object:
    """An approval, with the files that it is about and the writes to the user's folder so far."""
    return agreed, state.work.checkpoints[-1:], len(state.work.folder.writes)


class Controls:
    def __init__(self, watch: Watch) -> None:
        self._watch = watch
        self._store = watch.store

    def draw(self) -> list[widgets.Live[Any]]:
        watch = self._watch
        follow_up = partial(landing.follow_up, watch)
        commit = partial(landing.commit_the_work, watch)
        propose = partial(landing.open_a_pull_request, watch)
        with widgets.box("actions"):
            return [
                offered("Approve…", self._approve, "how_to_reg", lambda: watch.offers.approve, lambda: True),
                offered(
                    "Resume…", self._resume, "play_arrow", lambda: watch.offers.resume, lambda: not watch.offers.approve
                ),
                offered("Say…", self._say, "chat", self._has_a_next_turn),
                offered("System prompt…", self._choose_system, "tune", self._has_a_next_turn),
                offered("Stop", self._stop, "stop", lambda: watch.row.is_live),
                offered("Follow up…", follow_up, "add_comment", lambda: watch.offers.follow_up),
                offered("Commit…", commit, "commit", lambda: watch.offers.commit, lambda: watch.status == "done"),
                offered("Pull request…", propose, "call_merge", lambda: watch.offers.pull_request),
            ]

    def _has_a_next_turn(self) -> bool:
        watch = self._watch
        is_resumed_by_its_parent = bool(watch.state.parent) and watch.status != "done"
        return watch.state.has_agent and (watch.row.is_live or watch.offers.resume or is_resumed_by_its_parent)

    async def _stop(self) -> None:
        if await asyncio.to_thread(steering.cancel, self._store, self._watch.row) == "running":
            raise SignoffError("The run has been asked to stop, but has not done so yet. Is its process suspended?")

    def _say(self) -> None:
        async def send() -> None:
            taken = await asyncio.to_thread(steering.say, self._store, self._watch.row, message.value or "")
            widgets.notify(
                "Sent. The agent reads it when its current step ends." if taken else "Kept until the run goes on."
            )
            sheet.close()

        with widgets.dialog("Say something to the agent") as sheet:
            message = widgets.area("Message", placeholder="The judge sees it too.").props("autofocus")
            widgets.choices(sheet, "Send", send)

    async def _choose_system(self) -> None:
        async def use() -> None:
            taken = await asyncio.to_thread(steering.choose_system, self._store, self._watch.row, choice.value)
            widgets.notify("It holds from the next turn." if taken else "Kept until the run goes on.")
            sheet.close()

        state = self._watch.state
        options = await asyncio.to_thread(Library(self._store.home, Settings(**state.settings)).choices)
        with widgets.dialog("Choose the agent's system prompt") as sheet:
            widgets.prose("`default` is the engine's own, and `none` removes it.", "hint")
            choice = widgets.picker("Prompt", options, state.system_choice)
            widgets.choices(sheet, "Use it", use)

    def _resume(self) -> None:
        self._go_on("Resume", ["What the run has spent counts towards these budgets."])

    def _approve(self) -> None:
        state = self._watch.state
        agreed = approval(state, self._watch.history, Settings(**state.settings))
        cleared = [finding.headline for finding in views.findings(state) if finding.number in agreed.suspicions]
        terms = [
            agreed.request and f"You agree to this: {agreed.request}",
            agreed.paths and f"These take the place of the original tests: {some(agreed.paths, 50)}",
            agreed.freed and f"The agent may change: {some(agreed.freed, 50)}",
            agreed.children and f"You agree to this: {views.reason(self._watch.status, state)}",
            *(f"You clear {headline}" for headline in cleared),
        ]
        self._go_on("Approve", [str(term) for term in terms if term], shown=_what_is_approved(state, agreed))

    def _go_on(self, label: str, terms: list[str], *, shown: object = None) -> None:
        """Resume the run. With `shown`, also approve, but only if the run still asks for just that."""
        approve = shown is not None

        def queue(flags: dict[str, object]) -> None:
            job = prepare_again(self._store, self._store.find(self._watch.run), flags)
            now = self._store.state(self._watch.run)
            if approve and _what_is_approved(now, approval(now, self._watch.history, job.settings)) != shown:
                raise InputError("The run has moved on since this was shown, so nothing was approved. Look again.")
            # Another ending may need only a review, which takes no turn.
            spent = views.larger_budgets(self._watch.state, job.settings.limits)
            if spent and self._watch.status == "exhausted":
                raise InputError(f"The run has used that up already. Raise “{LABELS[next(iter(spent))]}”.")
            submit(job, self._watch.run, approve=approve, keep_environment=True)

        async def go() -> None:
            await asyncio.to_thread(queue, budgets.flags())
            sheet.close()

        with widgets.dialog(f"{label} this run") as sheet:
            for term in terms:
                widgets.prose(term)
            larger = views.larger_budgets(self._watch.state)
            if larger:
                widgets.text(
                    f"Raised, since the run has used it up: {'; '.join(map(LABELS.__getitem__, larger))}.", "hint"
                )
            with widgets.box("fields"):
                budgets = Budgets(Settings(**self._watch.state.settings | larger))
            widgets.choices(sheet, label, go)
