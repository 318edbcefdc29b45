"""The parts that pages are built from. Whatever they are given is shown as text, never as markup."""

import asyncio
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Generic, TypeVar

from nicegui import ui
from nicegui.elements.mixins.text_element import TextElement

from signoff.core.errors import SignoffError
from signoff.core.text import harmless
from signoff.ui.web.advice import for_this_page

T = TypeVar("T")
TICK = 0.4
_TONES = {
    "done": "good",
    "adopted": "good",
    "running": "action",
    "queued": "quiet",
    "cancelled": "quiet",
    "failed": "bad",
    "unverified": "bad",
}


def clean(words: str) -> str:
    """A file's name need not be valid Unicode, which the socket insists on."""
    return harmless(words).encode(errors="replace").decode()


def text(words: str, classes: str = "", tag: str = "div") -> TextElement:
    return TextElement(tag=tag, text=clean(words)).classes(classes)


def box(classes: str = "", tag: str = "div") -> ui.element:
    return ui.element(tag).classes(classes)


def code(words: str) -> None:
    """It scrolls, so the keyboard must be able to reach it."""
    text(words.strip("\n"), "code", "pre").props("tabindex=0")


def prose(words: str, classes: str = "") -> None:
    """Words between backticks are set as code."""
    parts = words.split("`")
    is_plain = len(parts) % 2 == 0 or len(parts) > 40 or any(part != part.strip() for part in parts[1::2])
    with box(f"prose {classes}"):
        for position, part in enumerate([words] if is_plain else parts):
            if part:
                text(part, tag="code" if position % 2 else "span")


def advice(words: str, classes: str = "") -> None:
    """Signoff's own words, with the page's controls in place of flags. It is not for a user's or a model's words."""
    prose(for_this_page(words), classes)


def pill(words: str, tone: str = "") -> None:
    text(words, f"pill {tone or _TONES.get(words, 'warning')}", "span")


def link(words: str, target: str, classes: str = "") -> ui.link:
    return ui.link(clean(words), target).classes(classes)


def meter(label: str, share: float, tone: str) -> None:
    percent = round(100 * min(share, 1))
    with box("meter").props(f"role=meter aria-valuemin=0 aria-valuemax=100 aria-valuenow={percent}") as bar:
        bar.props["aria-label"] = label
        box(tone).style(f"width: {percent}%")


@contextmanager
def card(title: str, hint: str = "", classes: str = "") -> Iterator[ui.element]:
    with box(f"card {classes}", "section") as section:
        section.props["aria-label"] = title
        with box():
            text(title, tag="h2")
            if hint:
                text(hint, "hint")
        yield section


def field(label: str, value: object = "", hint: str = "", **options: Any) -> ui.input:
    made = ui.input(label, value="" if value is None else clean(str(value)), **options).props(
        "outlined dense stack-label"
    )
    if hint:
        made.props["hint"] = hint
    return made


def picker(label: str, options: dict[str, str], value: str) -> ui.select:
    shown = {clean(key): clean(words) for key, words in {**options, value: options.get(value, value)}.items()}
    return ui.select(shown, label=label, value=clean(value)).props("outlined dense stack-label")


def area(label: str, value: str = "", placeholder: str = "", classes: str = "") -> ui.textarea:
    made = ui.textarea(label, value=value, placeholder=placeholder)
    return made.props("outlined stack-label autogrow spellcheck=false").classes(classes)


def notify(words: str, *, bad: bool = False) -> None:
    dismiss = {"close_button": "Dismiss", "timeout": 15_000} if bad else {}
    # Quasar's own text colour is white, which no style sheet can override.
    options: dict[str, Any] = {"classes": "toast bad" if bad else "toast", "textColor": "inherit", **dismiss}
    ui.notify(clean(words), multi_line=bad, **options)


def button(label: str, action: Callable[[], object], kind: str = "", icon: str | None = None) -> ui.button:
    """It is busy while its action runs, and shows the action's error."""
    client = ui.context.client
    running = asyncio.Lock()

    async def press() -> None:
        if running.locked():
            return
        async with running:
            made.props("loading")
            with client.content:  # the action may take the button off the page
                try:
                    # A dialog's `close` returns the dialog, and to await that would open it again.
                    if inspect.iscoroutine(outcome := action()):
                        await outcome
                except (SignoffError, OSError) as error:
                    ours, line_break, output_of_a_program = str(error).partition("\n")
                    notify(for_this_page(ours) + line_break + output_of_a_program, bad=True)
            if not made.is_deleted:
                made.props(remove="loading")

    made = ui.button(label, on_click=press, color=None, icon=icon).props("unelevated no-caps").classes(kind)
    return made


@contextmanager
def dialog(title: str, classes: str = "") -> Iterator[ui.dialog]:
    """Open at once, and gone when it is closed. To await it gives what was submitted."""
    with ui.context.client.content, ui.dialog() as made, ui.card().classes(f"card sheet {classes}") as card:
        made.props("no-backdrop-dismiss").props["aria-label"] = title  # a stray click must not lose typed text
        card.on("input", lambda: made.props("no-esc-dismiss"), args=[], throttle=1)  # nor must Escape
        text(title, tag="h2")
        yield made
    made.on("hide", made.delete)
    made.open()


def choices(sheet: ui.dialog, label: str, action: Callable[[], object], kind: str = "primary") -> None:
    with box("actions end"):
        button("Cancel", sheet.close)
        button(label, action, kind)


async def confirm(title: str, words: str, label: str) -> bool:
    with dialog(title) as sheet:
        prose(words)
        choices(sheet, label, lambda: sheet.submit(True))
    return bool(await sheet)


class Live(Generic[T]):
    """A part of a page that is drawn again only when its data changes, so that focus and selections stay."""

    def __init__(self, read: Callable[[], T], draw: Callable[[T], object], classes: str = "stack") -> None:
        self._read = read
        self._draw = draw
        self.element = box(classes)
        self._shown: list[T] = []
        self.update()

    def update(self) -> None:
        if [data := self._read()] != self._shown:
            self._shown = [data]
            with self.element.clear():
                self._draw(data)
