"""A run's log, with its search and its noise filter."""

import asyncio
import time
from dataclasses import dataclass
from itertools import islice

from nicegui import ui

from signoff.core.events import Event
from signoff.core.state import State
from signoff.core.text import clip
from signoff.store import search
from signoff.supervisor.reports import lines
from signoff.ui.web import widgets
from signoff.ui.web.run.watch import Watch

_PAGE, _MOST_LIVE = 40, 400


@dataclass(frozen=True)
class _Row:
    number: int
    at: float
    said: list[lines.Line]
    detail: str


@dataclass(frozen=True)
class _Filter:
    words: str = ""
    hides_noise: bool = True

    def row(self, found: search.Found) -> _Row | None:
        """A search also looks through what counts as noise."""
        said = lines.describe(found.event, found.at)
        detail = lines.detail(found.event)
        in_detail = bool(self.words) and self.words in detail.casefold()
        if not in_detail and not any(
            self.words in f"{line.label} {line.text}".casefold() for line in said or [lines.Line("")]
        ):
            return None
        detail = detail if in_detail or not self.hides_noise else ""
        return _Row(found.number, found.at, said, detail) if said or detail else None


class Log:
    def __init__(self, watch: Watch) -> None:
        self._watch = watch
        self._filter = _Filter()
        self._shown: list[tuple[int, ui.element]] = []
        self._arrived: list[search.Found] = []
        with widgets.box("actions"):
            self._search = (
                widgets.field("Search the log", on_change=self._refilter).props("debounce=300").classes("grow")
            )
            self._noise = ui.switch("Hide noise", value=True, on_change=self._refilter)
            widgets.link("Download the log", f"/run/{watch.run}/log.txt").props("download")
        with widgets.box("log").props('tabindex=0 role=region aria-label="Events"'), widgets.box():
            self._earlier = widgets.button("Show earlier events", self._show_earlier)
            self._nothing = widgets.text("Nothing matches.", "hint")
            self._rows = widgets.box()
        self._prepend(self._find(self._filter, watch.reader.last))
        watch.reader.listeners.append(self._hear)

    def update(self) -> None:
        arrived = self._arrived[-_MOST_LIVE:]
        self._arrived = []
        for row in filter(None, map(self._filter.row, arrived)):
            self._shown.append((row.number, self._draw(row)))
            self._nothing.set_visibility(False)
            if len(self._shown) > _MOST_LIVE:
                self._shown.pop(0)[1].delete()
                self._earlier.set_visibility(True)

    def _hear(self, event: Event, state: State) -> None:
        self._arrived.append(search.Found(self._watch.reader.last, state.clock.now, event))

    def _find(self, wanted: _Filter, start: int) -> list[_Row]:
        """Newest first."""
        return list(
            islice(filter(None, map(wanted.row, search.backwards(self._watch.store, self._watch.run, start))), _PAGE)
        )

    async def _refilter(self) -> None:
        self._filter = _Filter((self._search.value or "").strip().casefold(), bool(self._noise.value))
        self._shown = []
        self._arrived = []
        self._rows.clear()
        await self._load(self._watch.reader.last)

    async def _show_earlier(self) -> None:
        if self._shown:
            await self._load(self._shown[0][0] - 1)

    async def _load(self, start: int) -> None:
        wanted = self._filter
        rows = await asyncio.to_thread(self._find, wanted, start)
        if wanted is self._filter:  # or the user has typed on
            self._prepend(rows)

    def _prepend(self, rows: list[_Row]) -> None:
        for row in rows:
            self._shown.insert(0, (row.number, element := self._draw(row)))
            element.move(target_index=0)
        self._earlier.set_visibility(len(rows) == _PAGE)
        self._nothing.set_visibility(not self._shown)

    def _draw(self, row: _Row) -> ui.element:
        with self._rows, widgets.box("event") as element:
            widgets.text(time.strftime("%H:%M:%S", time.localtime(row.at)), "clock")
            for line in row.said:
                widgets.text(line.label, f"label {line.tone}")
                widgets.text(line.text, "words")
            if row.detail:
                widgets.text(clip(row.detail.strip("\n"), 16_000), "detail")
        return element
