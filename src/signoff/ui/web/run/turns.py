"""The turns of a run, newest first. Each opens to its verdict, findings and diff."""

import asyncio
from functools import partial
from typing import Any

from nicegui import ui

from signoff.core.errors import SignoffError
from signoff.core.events import Judged, PlanReviewed, Reviewed, Snapshot
from signoff.core.journal import JournalEntry
from signoff.core.text import one_line
from signoff.store import search
from signoff.ui.web import widgets
from signoff.ui.web.run.controls import offered
from signoff.ui.web.run.file_list import FileList
from signoff.ui.web.run.folder import FolderControls
from signoff.ui.web.run.patches import SnapshotPair
from signoff.ui.web.run.standing import draw_findings
from signoff.ui.web.run.watch import Watch

_PAGE = 8


class Turns:
    def __init__(self, watch: Watch, folder: FolderControls) -> None:
        self._watch = watch
        self._folder = folder
        self._restorers: list[widgets.Live[Any]] = []
        self._journal = watch.state.progress.journal
        self._first = max(0, len(self._journal) - _PAGE)
        self._drawn: dict[JournalEntry, ui.element] = {}
        self._list = widgets.box("turns")
        self._none = widgets.text("None has ended yet.", "hint")
        self._earlier = widgets.button("Show earlier turns", self._show_earlier)
        self.update()

    def update(self) -> None:
        """A turn that is already there stays as it is, open or closed."""
        wanted = self._journal[self._first :]
        for gone in self._drawn.keys() - set(wanted):  # an approval has the last turn reviewed again
            self._drawn.pop(gone).delete()
        for position, entry in enumerate(reversed(wanted)):
            if entry not in self._drawn:
                with self._list:
                    self._drawn[entry] = self._draw(entry)
                self._drawn[entry].move(target_index=position)
        self._restorers = [one for one in self._restorers if not one.element.is_deleted]
        for restorer in self._restorers:
            restorer.update()
        self._none.set_visibility(not wanted)
        self._earlier.set_visibility(self._first > 0)

    def _show_earlier(self) -> None:
        self._first = max(0, self._first - 4 * _PAGE)
        self.update()

    def _draw(self, entry: JournalEntry) -> ui.element:
        outcome, _, why = entry.headline.partition(": ")
        with widgets.box("turn", "details") as turn:
            with widgets.box(tag="summary"):
                kind = "Turn" if entry.phase == "build" else "Plan"
                widgets.text(f"{kind} {entry.number}" if entry.number else "Merged", "name", "span")
                tone = "good" if outcome == "signed off" else "quiet"
                widgets.pill(outcome, "bad" if entry.refused else tone)
                widgets.text(one_line(why or entry.words, 200).replace("`", ""), "hint", "span")
            body = widgets.box("stack")
        turn.on("toggle", partial(self._fill, entry, body), args=[])
        return turn

    async def _fill(self, entry: JournalEntry, body: ui.element) -> None:
        if body.default_slot.children or entry not in self._journal:
            return
        watch = self._watch
        position = self._journal.index(entry)
        before = self._journal[position - 1] if position else None
        last = partial(search.last_of_kind, watch.store, watch.run, since=before.at if before else 0, until=entry.at)
        with body:
            said = last("agent_said")
            _section("The agent", getattr(said, "text", entry.words) or "It said nothing.")
            if isinstance(critique := last("plan_reviewed"), PlanReviewed) and entry.phase == "plan":
                _section("The judge's criticism", critique.critique or "None.")
                return
            if isinstance(judged := last("judged"), Judged):
                _section("The judge's verdict", judged.reply or "The same as before, since nothing had changed.")
            if isinstance(review := last("reviewed"), Reviewed) and review.findings:
                widgets.text("Findings", tag="h3")
                draw_findings(review.findings, with_detail=True)
            widgets.text("The change", tag="h3")
        try:
            await self._draw_change(entry, before.snapshot if before else watch.state.work.checkpoints[0], body)
        except SignoffError as error:
            with body:
                widgets.text(f"It cannot be shown. {error}", "hint")

    async def _draw_change(self, entry: JournalEntry, old: Snapshot, body: ui.element) -> None:
        watch = self._watch
        versions = SnapshotPair(watch.history, old, entry.candidate or entry.snapshot)
        only = None if entry.candidate else set(watch.state.work.touched)
        files = await asyncio.to_thread(versions.files, only)
        if body.is_deleted:
            return
        with body:
            if not files:
                widgets.text("No file changed.", "hint")
            file_list = FileList(versions, files, {})
            name = str(entry.number) if entry.number and not entry.candidate else versions.new.id
            restore = partial(self._folder.restore, name, f"after turn {entry.number}" if entry.number else "then")
            with widgets.box("actions"):
                self._restorers.append(offered("Restore this turn", restore, "history", lambda: watch.offers.restore))
        await file_list.show_more()


def _section(title: str, words: str) -> None:
    with widgets.box("stack tight"):
        widgets.text(title, tag="h3")
        widgets.text(words, "prose quote")
