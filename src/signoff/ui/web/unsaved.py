"""Keeps what a user has typed from being lost to a reload, to a model's draft or to another editor."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from nicegui import ui
from nicegui.elements.mixins.value_element import ValueElement

from signoff.config.files import read_text, save_in
from signoff.ui.web import widgets
from signoff.ui.web.app_state import AppState, FieldEdit


class Unsaved:
    """A form's edits. The server keeps them, and puts them back when the form is next drawn."""

    def __init__(self, app_state: AppState, form: str) -> None:
        self._edits = app_state.edits.setdefault(form, {})
        self._fields: dict[str, ValueElement[Any]] = {}
        self.before: dict[str, Any] = {}
        """What each field held before it was edited."""

    def keep(self, name: str, field: ValueElement[Any]) -> None:
        self._fields[name] = field
        self.before[name] = field.value
        if edit := self._edits.get(name):
            self.before[name] = edit.before
            field.value = edit.value
        field.on_value_change(lambda: self._note(name))

    def changes(self) -> dict[str, Any]:
        return {name: field.value for name, field in self._fields.items() if field.value != self.before[name]}

    def show(self, name: str, value: object) -> None:
        """Put a saved value into a field. That is no edit."""
        field = self._fields[name]
        if field.value != self.before[name]:  # otherwise an edit is another tab's
            self._edits.pop(name, None)
        self.before[name] = value
        field.value = value

    def forget(self) -> None:
        self._edits.clear()

    def _note(self, name: str) -> None:
        value = self._fields[name].value
        if value == self.before[name]:
            self._edits.pop(name, None)
        else:
            self._edits[name] = FieldEdit(self.before[name], value)


class OpenFile:
    """A project's file that a page edits, and that someone else may change meanwhile."""

    def __init__(self, app_state: AppState, root: Path, path: Path) -> None:
        self._app_state = app_state
        self._root = root
        self.path = path
        self.known = self.read()
        """Its text when the page last read or wrote it."""

    def read(self) -> str:
        return read_text(self.path).replace("\r\n", "\n") if self.path.exists() else ""

    async def save(self, text: str) -> bool:
        """It asks before it replaces what the page has not seen, and returns whether the file now holds the text."""
        on_disk = self.read()
        if on_disk != text:
            self._app_state.require_idle(self._root)
            if on_disk not in ("", self.known) and not await widgets.confirm(
                "Replace the file?", f"`{self.path}` has changed since this page read it.", "Replace it"
            ):
                return False
            save_in(self._root, self.path, text)
        self.known = text
        return True


async def redraft(area: ui.textarea, unedited: str, draft: Callable[[], Awaitable[str]]) -> bool:
    """Fill a field with a model's draft. If it holds anything but `unedited`, the user must agree first."""
    if (area.value or "").strip() not in ("", unedited.strip()) and not await widgets.confirm(
        "Replace your edits?", f"A new draft takes the place of what you have typed in {area.label}.", "Replace them"
    ):
        return False
    area.props("readonly")  # what was typed during the wait would be lost too
    try:
        area.value = widgets.clean(await draft())
    finally:
        area.props(remove="readonly")
    return True
