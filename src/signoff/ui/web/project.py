"""The part of the settings page that belongs to one project."""

import os
from pathlib import Path

from signoff.config.editing import merged_lines, update_settings
from signoff.config.files import read_text, save_in
from signoff.config.layers import WORKSPACE_FILE, checked
from signoff.supervisor.prepare import globs_within
from signoff.ui.web import widgets
from signoff.ui.web.app_state import AppState
from signoff.ui.web.labels import LABELS
from signoff.ui.web.leftovers import clean_leftovers
from signoff.ui.web.unsaved import Unsaved

_IGNORE_FILE = ".opencodeignore"


class ProjectForm:
    def __init__(self, app_state: AppState, root: Path) -> None:
        self._app_state = app_state
        self._root = root
        saved = self._on_disk()
        with widgets.box("halves"):
            protected = widgets.area(LABELS["protect"], saved["protect"], "migrations/", "mono")
            protected.props["hint"] = f"The agent cannot change them. Kept in {WORKSPACE_FILE}."
            ignored = widgets.area(_IGNORE_FILE, saved["ignore"], "data/*.csv", "mono")
            ignored.props["hint"] = "Signoff shows them to no model."
        if os.environ.get("SIGNOFF_PROTECT"):
            protected.disable()
            protected.props["hint"] = "Set by SIGNOFF_PROTECT"
        self.unsaved = Unsaved(app_state, f"project {root}")
        self.unsaved.keep("protect", protected)
        self.unsaved.keep("ignore", ignored)
        with widgets.box("actions"):
            widgets.button("Save for this project", lambda: widgets.notify(f"Saved for this project.{self.save()}"))
            widgets.button("Clean leftovers…", lambda: clean_leftovers(app_state, root), icon="cleaning_services")

    def check(self) -> None:
        """Raise InputError if the edits cannot be saved now."""
        changes = self.unsaved.changes()
        if changes:
            self._app_state.require_idle(self._root)
        if "protect" in changes:
            globs = _globs(changes["protect"].splitlines())
            checked({"protect": globs}, LABELS.__getitem__)
            globs_within("--protect", globs, self._root)

    def save(self) -> str:
        """Returns a sentence to add to the news that it is saved, if there is more to say."""
        self.check()
        on_disk = self._on_disk()
        remark = ""
        for name, typed in self.unsaved.changes().items():
            before = self.unsaved.before[name]
            lines = merged_lines(before.splitlines(), typed.splitlines(), on_disk[name].splitlines())
            if name == "protect":
                update_settings(self._root / WORKSPACE_FILE, {"protect": _globs(lines)}, self._root)
            else:
                save_in(self._root, self._root / _IGNORE_FILE, "".join(f"{line}\n" for line in lines))
            if on_disk[name] != before:
                remark = " A list had been changed elsewhere, and now has both changes."
        self.show_saved()
        return remark

    def show_saved(self) -> None:
        for name, text in self._on_disk().items():
            self.unsaved.show(name, text)

    def _on_disk(self) -> dict[str, str]:
        file = self._root / _IGNORE_FILE
        return {
            "protect": "\n".join(self._app_state.settings(self._root).protect),
            "ignore": "\n".join(read_text(file).splitlines()) if file.exists() else "",
        }


def _globs(lines: list[str]) -> list[str]:
    return [line.strip() for line in lines if line.strip()]
