"""A patch in colour, with line numbers, and with each remark of the review below its line."""

import html
from collections.abc import Sequence

from nicegui import ui

from signoff.core.text import count
from signoff.ui.web import widgets
from signoff.ui.web.run.concerns import Concern
from signoff.ui.web.run.patches import DiffLine, Excerpt, excerpt_of

_MOST_MARKS = 100


def draw_diff(patch: str) -> None:
    with widgets.box("file"):
        draw_excerpt(excerpt_of(patch, with_names=True))


def draw_excerpt(excerpt: Excerpt, marks: Sequence[Concern] = ()) -> None:
    numbers = {line.new for line in excerpt.lines if line.new}
    by_line: dict[int | None, list[Concern]] = {}
    for mark in marks[:_MOST_MARKS]:
        if mark.line in numbers:
            by_line.setdefault(mark.line, []).append(mark)
        else:
            _draw_mark(mark, f"Line {mark.line}: " if mark.line else "")
    rows = []
    for line in excerpt.lines:
        here = by_line.get(line.new, [])
        rows.append(_row(line, is_marked=bool(here)))
        if here:
            _draw_rows(rows)
            rows = []
        for mark in here:
            _draw_mark(mark)
    _draw_rows(rows)
    if len(marks) > _MOST_MARKS:
        widgets.text(f"Not shown: {count(len(marks) - _MOST_MARKS, 'more remark')}. The report has all.", "gap hint")
    if excerpt.left_out:
        widgets.text(f"{excerpt.left_out} The patch for download is complete.", "gap hint")
    elif not excerpt.lines:
        widgets.text("No line has changed.", "gap hint")


def _draw_rows(rows: list[str]) -> None:
    """An element for each line would take seconds for a long file. `_row` escapes, and the browser sanitises too."""
    if rows:
        ui.html("".join(rows)).classes("lines")


def _row(line: DiffLine, *, is_marked: bool) -> str:
    tag = {"added": "ins", "removed": "del"}.get(line.kind, "span")
    numbers = f'data-old="{line.old or ""}" data-new="{line.new or ""}"'
    code = f"<{tag}>{html.escape(widgets.clean(line.text))}</{tag}>"
    return f'<div class="{line.kind}{" marked" if is_marked else ""}" {numbers}>{code}</div>'


def _draw_mark(mark: Concern, place: str = "") -> None:
    with widgets.box(f"mark {mark.tone}").props("role=note"):
        widgets.text(mark.label, "label", "span")
        widgets.prose(place + mark.words)
