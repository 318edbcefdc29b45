"""A change by file. Small files are open at once, and the rest are read when they are asked for."""

import asyncio
from collections.abc import Callable, Mapping, Sequence

from nicegui import ui

from signoff.core.text import count, digest, escaped
from signoff.ui.web import widgets
from signoff.ui.web.run.concerns import Concern
from signoff.ui.web.run.diff import draw_excerpt
from signoff.ui.web.run.patches import ChangedFile, SnapshotPair

_PAGE = 40
_OPEN_PER_FILE, _OPEN_PER_PAGE = 400, 1_500
"""Changed lines."""


def anchor(path: str) -> str:
    return f"file-{digest(path)}"


class FileList:
    def __init__(
        self,
        versions: SnapshotPair,
        files: Sequence[ChangedFile],
        marks: Mapping[str, list[Concern]],
        draw_beside: Callable[[str], object] = lambda _: None,
    ) -> None:
        """`draw_beside` adds to the heading of a file. Nothing is shown before `show_more` is called."""
        self._versions = versions
        self._marks = marks
        self._draw_beside = draw_beside
        self._waiting = sorted(files, key=lambda file: file.path not in marks)
        self._list = widgets.box("stack")
        with widgets.box("actions") as self._rest:
            widgets.button("Show more files", self.show_more)
            self._rest_in_words = widgets.text("", "hint")
        self._rest.set_visibility(False)

    async def show_more(self) -> None:
        page, self._waiting = self._waiting[:_PAGE], self._waiting[_PAGE:]
        self._rest.set_visibility(bool(self._waiting))
        self._rest_in_words.set_text(f"Not shown: {count(len(self._waiting), 'more file')}.")
        with self._list:
            views = [_FileView(self._versions, one, self._marks.get(one.path, []), self._draw_beside) for one in page]
        room = _OPEN_PER_PAGE
        for file, view in zip(page, views, strict=True):
            size = file.added + file.removed
            if size <= min(room, _OPEN_PER_FILE):
                room -= size
                await view.toggle()
            else:
                view.say_why_closed()


class _FileView:
    def __init__(
        self, versions: SnapshotPair, file: ChangedFile, marks: list[Concern], draw_beside: Callable[[str], object]
    ) -> None:
        self._versions = versions
        self._file = file
        self._marks = marks
        self._is_open = False
        self._is_read = False
        with widgets.box("file").props("role=group") as whole:
            whole.props["aria-label"] = widgets.clean(escaped(file.path))
            with widgets.box("heading"):
                self._draw_heading()
                draw_beside(file.path)
            self._body = widgets.box()

    def _draw_heading(self) -> None:
        file = self._file
        with widgets.box("opener", "button").props("type=button aria-expanded=false") as self._opener:
            ui.icon("chevron_right")
            widgets.text(escaped(file.path), "path", "span")
        self._opener.on("click", self.toggle, args=[])
        with widgets.box("size"):
            if file.added:
                widgets.text(f"+{file.added:,}", "good", "span")
            if file.removed:
                widgets.text(f"-{file.removed:,}", "bad", "span")
            if file.remark:
                widgets.text(file.remark, "quiet", "span")
            if self._marks:
                widgets.pill(count(len(self._marks), "remark"), "warning")

    def say_why_closed(self) -> None:
        if not self._is_read and not self._body.is_deleted:
            with self._body:
                widgets.text("It is closed to keep the page quick. Press its name to open it.", "gap hint")

    async def toggle(self) -> None:
        if self._body.is_deleted:  # a new turn has replaced the list
            return
        self._is_open = not self._is_open
        self._opener.props(f"aria-expanded={str(self._is_open).lower()}")
        self._body.set_visibility(self._is_open)
        if self._is_read:
            return
        self._is_read = True
        excerpt = await asyncio.to_thread(self._versions.excerpt, self._file)
        if not self._body.is_deleted:
            with self._body.clear():
                draw_excerpt(excerpt, self._marks)
