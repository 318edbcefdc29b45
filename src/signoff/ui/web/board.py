"""The page with the launch form and every run."""

import time
from dataclasses import dataclass
from pathlib import Path

from nicegui import ui

from signoff.core.text import count
from signoff.store.log import RunRow
from signoff.ui.web import widgets
from signoff.ui.web.app_state import AppState
from signoff.ui.web.frame import frame, heading, project_picker
from signoff.ui.web.launch import LaunchForm

_PAGE = 20


def runs_page(app_state: AppState) -> None:
    with frame(app_state, "Runs"):
        heading("Runs", "A run goes on when you close this page.")
        with widgets.box("columns"):
            with widgets.box("stack"):
                search = widgets.field("Filter by target, folder or status")
                for title in ("Active", "Queued", "Ended"):
                    ui.timer(widgets.TICK, _Group(app_state, search, title).view.update)
            with widgets.card("New run"):
                ui.link_target("new").classes("absolute")
                with project_picker(app_state) as root:
                    if root:
                        LaunchForm(app_state, root)


@dataclass(frozen=True)
class _Shown:
    rows: list[RunRow]
    total: int


class _Group:
    def __init__(self, app_state: AppState, search: ui.input, title: str) -> None:
        self._app_state = app_state
        self._search = search
        self._title = title
        self._limit = _PAGE
        with widgets.card(title):
            self.view = widgets.Live(self._read, self._draw, "runs")

    def _read(self) -> _Shown:
        words = (self._search.value or "").casefold().split()
        rows = [
            row
            for row in self._app_state.runs()
            if {"running": "Active", "queued": "Queued"}.get(row.status, "Ended") == self._title
            and all(word in f"{row.run} {row.status} {row.title} {row.workspace}".casefold() for word in words)
        ]
        return _Shown((rows[::-1] if self._title == "Queued" else rows)[: self._limit], len(rows))

    def _draw(self, shown: _Shown) -> None:
        if not shown.rows:
            widgets.text("None.", "hint")
        for row in shown.rows:
            started = time.strftime("%d %b, %H:%M", time.localtime(row.started_at))
            with widgets.link("", f"/run/{row.run}", "run"):
                widgets.text(row.title.replace("`", ""), "title")
                widgets.pill(row.status)
                widgets.text(f"{Path(row.workspace).name} · {count(row.turns, 'turn')} · {started} · {row.run}", "hint")
        if more := shown.total - len(shown.rows):
            widgets.button(f"Show more ({more:,} left)", self._show_more)

    def _show_more(self) -> None:
        self._limit += 2 * _PAGE
        self.view.update()
