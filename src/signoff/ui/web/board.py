"""The page with the launch form and every run."""

import asyncio
import time
from dataclasses import dataclass
from pathlib import Path

from nicegui import ui

from signoff.core.errors import SignoffError
from signoff.core.text import count
from signoff.store.log import Reader, RunRow
from signoff.supervisor.reports import views
from signoff.supervisor.reports.whereabouts import locate
from signoff.ui.web import widgets
from signoff.ui.web.app_state import AppState
from signoff.ui.web.frame import frame, heading, project_picker
from signoff.ui.web.launch import LaunchForm
from signoff.ui.web.run.labels import place_in_brief
from signoff.ui.web.run.watch import next_look

_PAGE = 20
_GROUPS = {"blocked": "Waiting for you", "running": "Active", "queued": "Queued"}


def runs_page(app_state: AppState) -> None:
    with frame(app_state, "Runs"):
        heading("Runs", "A run goes on when you close this page.")
        with widgets.box("columns"):
            with widgets.box("stack"):
                search = widgets.field("Filter by target, folder or status")
                for title in (*_GROUPS.values(), "Ended"):
                    ui.timer(widgets.TICK, _Group(app_state, search, title).update)
            with widgets.card("New run"):
                ui.link_target("new").classes("absolute")
                with project_picker(app_state) as root:
                    if root:
                        LaunchForm(app_state, root)


@dataclass(frozen=True)
class _Details:
    """What only a run's log and its folder can tell."""

    title: str
    kind: str = ""
    place: str = ""
    tone: str = "quiet"


@dataclass(frozen=True)
class _Shown:
    rows: list[tuple[RunRow, _Details]]
    total: int


class _Group:
    def __init__(self, app_state: AppState, search: ui.input, title: str) -> None:
        self._app_state = app_state
        self._search = search
        self._title = title
        self._limit = _PAGE
        self._readers: dict[str, Reader] = {}
        self._details: dict[RunRow, _Details] = {}
        self._next_look = 0.0
        with widgets.card(title) as self._card:
            self._view = widgets.Live(self._read, self._draw, "runs")

    async def update(self) -> None:
        rows = [row for row, _ in self._read().rows]
        if time.monotonic() >= self._next_look or not all(row in self._details for row in rows):
            began = time.monotonic()
            self._details = await asyncio.to_thread(lambda: {row: self._look_at(row) for row in rows})
            self._next_look = next_look(began)
        if not self._card.is_deleted:
            self._view.update()

    def _look_at(self, row: RunRow) -> _Details:
        store = self._app_state.store
        try:
            if row.run not in self._readers:
                self._readers[row.run] = Reader(store, row.run)
            self._readers[row.run].catch_up()
        except (SignoffError, StopIteration):  # it is damaged, or has just been pruned
            return _Details(row.title, place="Its log cannot be read", tone="warning")
        state = self._readers[row.run].state
        kind = count(row.turns, "turn") if state.has_agent else "no agent"
        if state.follows:
            kind = f"follows up {state.follows} · {kind}"
        if row.is_live:
            return _Details(views.title(state), kind)
        place, _, tone = place_in_brief(state, locate(store, row, state))
        return _Details(views.title(state), kind, place, tone)

    def _read(self) -> _Shown:
        words = (self._search.value or "").casefold().split()
        found = []
        for row in self._app_state.runs():
            if _GROUPS.get(row.status, "Ended") != self._title:
                continue
            details = self._details.get(row) or _Details(row.title.replace("`", ""))
            about = f"{row.run} {row.status} {row.title} {details.title} {row.workspace}".casefold()
            if all(word in about for word in words):
                found.append((row, details))
        return _Shown((found[::-1] if self._title == "Queued" else found)[: self._limit], len(found))

    def _draw(self, shown: _Shown) -> None:
        self._card.set_visibility(bool(shown.rows) or self._title != _GROUPS["blocked"])
        if not shown.rows:
            widgets.text("None.", "hint")
        for row, details in shown.rows:
            started = time.strftime("%d %b, %H:%M", time.localtime(row.started_at))
            facts = " · ".join(filter(None, [Path(row.workspace).name, details.kind, started, row.run]))
            with widgets.link("", f"/run/{row.run}", "run"):
                widgets.text(details.title, "title")
                widgets.pill(row.status)
                with widgets.box("hint"):
                    if details.place:
                        widgets.text(details.place, f"place {details.tone}", "span")
                    widgets.text(f" · {facts}" if details.place else facts, tag="span")
        if more := shown.total - len(shown.rows):
            widgets.button(f"Show more ({more:,} left)", self._show_more)

    def _show_more(self) -> None:
        self._limit += 2 * _PAGE
        self._view.update()
