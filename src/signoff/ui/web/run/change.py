"""The run's whole change, with a tick for each file that is to be in the user's folder."""

import asyncio
from functools import partial

from nicegui import ui
from nicegui.elements.mixins.text_element import TextElement

from signoff.core.errors import SignoffError
from signoff.core.text import count, escaped
from signoff.supervisor.reports.patch_base import base_caveat
from signoff.ui.web import widgets
from signoff.ui.web.run.concerns import marks
from signoff.ui.web.run.file_list import FileList, anchor
from signoff.ui.web.run.folder import FolderControls
from signoff.ui.web.run.patches import ChangedFile, SnapshotPair
from signoff.ui.web.run.watch import Watch

_IN_WORDS = {
    "out": "not in your folder",
    "in, with edits": "has other edits too",
    "another version": "your folder has another version",
    "edited": "edited since",
}


class ChangeCard:
    def __init__(self, watch: Watch, folder: FolderControls) -> None:
        self._watch = watch
        self._folder = folder
        self._shown: object = None
        self._ticks: dict[str, tuple[TextElement, ui.checkbox]] = {}
        self._wishes: dict[str, bool] = {}
        """Whether each file is to be in the folder, where the user's tick differs from what is there."""
        with widgets.card("The change"):
            with widgets.box("stack") as self._body:
                widgets.text("Reading the change…", "hint")
            self._bar = widgets.Live(self._pending, self._draw_bar, "pending")

    def update(self) -> None:
        self._wishes = {path: wish for path, wish in self._wishes.items() if self._tick(path) is (not wish)}
        for path in self._ticks:
            self._show_tick(path)
        self._bar.update()

    async def load(self) -> None:
        """Draw the files again if the work or its review is new."""
        state, work = self._watch.state, self._watch.state.work
        version = (work.start, work.latest, marks(state)) if work.changed else ()
        if version == self._shown:
            return
        self._shown = version
        if not version:
            self._say("No file has changed so far." if self._watch.row.is_live else "No file has changed.")
            return
        old, new, remarks = version
        try:
            versions = SnapshotPair(await asyncio.to_thread(lambda: self._watch.history), old, new)
            files = await asyncio.to_thread(versions.files, set(work.changed))
            caveat = await asyncio.to_thread(base_caveat, state, [file.change for file in files])
            self._ticks = {}
            with self._body.clear():
                self._draw_summary(files, caveat)
                file_list = FileList(versions, files, remarks, self._add_tick)
            await file_list.show_more()
        except SignoffError as error:
            self._say(f"The change cannot be shown. {error}")

    def _say(self, words: str) -> None:
        self._ticks = {}
        with self._body.clear():
            widgets.text(words, "hint")

    def _draw_summary(self, files: list[ChangedFile], caveat: str) -> None:
        with widgets.box("actions totals"):
            widgets.text(count(len(files), "file"), "hint")
            widgets.text(f"+{sum(file.added for file in files):,}", "good")
            widgets.text(f"-{sum(file.removed for file in files):,}", "bad")
            widgets.link("Download the patch", f"/run/{self._watch.run}/change.patch").props("download")
        if caveat:
            widgets.text(caveat, "banner")

    def _tick(self, path: str) -> bool | None:
        """Whether the folder has the work on this file. It is None where a tick could change nothing."""
        where = self._watch.where
        if not where or not self._watch.offers.restore or path not in where.files or path in where.conflicts:
            return None
        if where.files[path] in ("out", "another version"):
            return False
        return True if path in where.written else None

    def _add_tick(self, path: str) -> None:
        ui.link_target(anchor(path)).classes("absolute")
        words = widgets.text("", "hint")
        box = ui.checkbox("Keep", on_change=lambda event: self._wish(path, is_wanted=bool(event.value))).props("dense")
        box.props["aria-label"] = widgets.clean(f"Keep {escaped(path)}")
        self._ticks[path] = (words, box)
        self._show_tick(path)

    def _show_tick(self, path: str) -> None:
        words, box = self._ticks[path]
        where = self._watch.where
        if where and path in where.conflicts:
            words.set_text("your folder has conflicting edits")
        elif where and where.place not in ("out", "published"):
            words.set_text(_IN_WORDS.get(where.files.get(path, ""), ""))
        else:
            words.set_text("")  # it would be the same for every file
        is_ticked = self._wishes.get(path, self._tick(path))
        box.set_visibility(is_ticked is not None)
        box.set_value(bool(is_ticked))

    def _wish(self, path: str, *, is_wanted: bool) -> None:
        self._wishes[path] = is_wanted
        if self._tick(path) is not (not is_wanted):
            del self._wishes[path]
        self._bar.update()

    def _pending(self) -> tuple[list[str], list[str]]:
        wishes = sorted(self._wishes.items())
        return [path for path, wish in wishes if wish], [path for path, wish in wishes if not wish]

    def _draw_bar(self, pending: tuple[list[str], list[str]]) -> None:
        bring, remove = pending
        if not bring and not remove:
            return
        parts = [f"{count(len(bring), 'file')} to bring in"] if bring else []
        parts += [f"{count(len(remove), 'file')} to take out"] if remove else []
        widgets.text(", and ".join(parts), "grow")
        widgets.button("Reset the ticks", self._reset)
        widgets.button("Keep the ticked files", partial(self._folder.keep, bring, remove), "primary")

    def _reset(self) -> None:
        self._wishes = {}
        self.update()
