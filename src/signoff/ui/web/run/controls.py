"""What a person can do to a run from its page."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Any

from signoff.config.settings import Settings
from signoff.core.errors import InputError, SignoffError
from signoff.core.events import Undone
from signoff.core.text import count, some
from signoff.providers.system_prompts import Library
from signoff.supervisor.actions import steering
from signoff.supervisor.actions.apply import apply
from signoff.supervisor.actions.submit import submit
from signoff.supervisor.actions.undo import EditedSinceError, undo
from signoff.supervisor.approve import approval
from signoff.supervisor.prepare import prepare_again
from signoff.supervisor.reports import views
from signoff.ui.web import widgets
from signoff.ui.web.launch import Budgets
from signoff.ui.web.run.watch import Watch


class Controls:
    def __init__(self, watch: Watch) -> None:
        self._watch = watch
        self._store = watch.store

    def draw(self) -> list[widgets.Live[Any]]:
        """Each button is drawn by itself, so that a click is not lost when another one comes or goes."""

        def button(
            label: str, action: Callable[[], object], icon: str, look: Callable[[], str | None]
        ) -> widgets.Live[Any]:
            return widgets.Live(
                look, lambda kind: kind is None or widgets.button(label, action, kind, icon), "contents"
            )

        watch = self._watch
        with widgets.box("actions"):
            parts = [
                button("Approve…", self._approve, "how_to_reg", lambda: "primary" if self._may_approve else None),
                button("Resume…", self._resume, "play_arrow", self._look_of_resume),
                button("Say…", self._say, "chat", lambda: "" if self._is_open else None),
                button("System prompt…", self._choose_system, "tune", lambda: "" if self._is_open else None),
                button("Stop", self._stop, "stop", lambda: "" if self._is_live else None),
                widgets.Live(
                    lambda: (self._is_live, watch.state.work.folder.writes[-1:]), self._draw_for_the_files, "contents"
                ),
            ]
            widgets.link("Download the report", f"/run/{watch.run}/report.md", "button").props("download")
        return parts

    @property
    def _is_live(self) -> bool:
        return self._watch.status in ("queued", "running")

    @property
    def _is_open(self) -> bool:
        return self._watch.state.has_agent and self._watch.status != "done"

    @property
    def _may_go_on(self) -> bool:
        return self._store.is_here(self._watch.row) or bool(self._watch.state.remote)

    @property
    def _may_approve(self) -> bool:
        return views.awaits_approval(self._watch.state) and self._may_go_on

    def _look_of_resume(self) -> str | None:
        if not self._is_open or self._is_live or self._watch.state.parent or not self._may_go_on:
            return None
        return "" if self._may_approve else "primary"

    def _draw_for_the_files(self, _: object) -> None:
        watch, state = self._watch, self._watch.state
        if self._is_live or not self._store.is_here(watch.row):
            return
        last = state.work.folder.writes[-1] if state.work.folder.writes else None
        if isinstance(last, Undone) and state.work.folder.holds:
            widgets.button("Take that back", partial(self.restore, last.before.id), icon="redo")
        elif not state.work.changed or state.mode == "verify":
            return
        elif state.work.on_copy and state.work.in_folder.tree == state.work.start.tree:
            widgets.button("Apply its change", partial(self.apply, watch.run), icon="merge")
        else:
            widgets.button("Undo the run", partial(self.restore, "start"), icon="undo")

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
        self._go_on("Resume", ["What the run has spent counts towards these budgets."], approve=False)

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
        self._go_on("Approve", [str(term) for term in terms if term], approve=True)

    def _go_on(self, label: str, terms: list[str], *, approve: bool) -> None:
        def queue(flags: dict[str, object]) -> None:
            job = prepare_again(self._store, self._store.find(self._watch.run), flags)
            state = self._watch.state
            if state.progress.turns >= job.settings.max_turns and self._watch.status == "exhausted":
                raise InputError(f"The run has had {count(state.progress.turns, 'turn')}. Allow it more.")
            submit(job, self._watch.run, approve=approve, keep_environment=True)

        async def go() -> None:
            await asyncio.to_thread(queue, budgets.flags())
            sheet.close()

        with widgets.dialog(f"{label} this run") as sheet:
            for term in terms:
                widgets.prose(term)
            with widgets.box("fields"):
                budgets = Budgets(Settings(**self._watch.state.settings))
            widgets.choices(sheet, label, go)

    async def apply(self, run: str) -> None:
        if await widgets.confirm(
            "Apply this change?", f"The change of run {run} is merged into the workspace.", "Apply"
        ):
            applied = await asyncio.to_thread(apply, self._store, run)
            widgets.notify(
                f"Applied: {some(applied.paths)}." if applied.paths else "The workspace already has that change."
            )

    async def restore(self, checkpoint: str) -> None:
        moment = f"after turn {checkpoint}" if len(checkpoint) < 6 and checkpoint.isdecimal() else "then"
        words = f"The files that this run changed become what they were {moment}. You can take that back."
        if not await widgets.confirm("Restore the files?", words, "Restore"):
            return
        attempt = partial(undo, self._store, self._watch.run, checkpoint)
        try:
            result = await asyncio.to_thread(attempt, force=False)
        except EditedSinceError as error:
            if not await widgets.confirm(
                "Revert your edits too?", f"You have since edited {some(error.paths, 20)}.", "Revert them"
            ):
                return
            result = await asyncio.to_thread(attempt, force=True)
        lacking = f" No snapshot holds {some([*result.left, *result.gone])}." if result.left or result.gone else ""
        widgets.notify(f"Restored {count(len(result.restored), 'file')}, and removed {len(result.removed)}.{lacking}")
