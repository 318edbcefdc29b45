"""The settings that belong to one project, and its leftovers."""

import asyncio
from pathlib import Path

from nicegui import ui

from signoff.config.editing import update_settings
from signoff.config.files import read_text, save_in
from signoff.config.layers import WORKSPACE_FILE
from signoff.core.errors import InputError
from signoff.core.text import count
from signoff.supervisor.actions.leftovers import delete_leftovers, find_leftovers
from signoff.ui.web import widgets
from signoff.ui.web.app_state import AppState
from signoff.ui.web.frame import project_picker

_MOST_LISTED = 200


def project_card(app_state: AppState) -> None:
    with widgets.card("This project", "One pattern a line, in gitignore syntax."), project_picker(app_state) as root:
        if root:
            _draw(app_state, root)


def _draw(app_state: AppState, root: Path) -> None:
    ignore_file = root / ".opencodeignore"

    def ignored() -> str:
        return read_text(ignore_file) if ignore_file.exists() else ""

    def save() -> None:
        app_state.require_idle(root)
        globs = [line.strip() for line in (protected.value or "").splitlines() if line.strip()]
        if globs != shown["protect"]:
            update_settings(root / WORKSPACE_FILE, {"protect": globs}, root)
            shown["protect"] = globs
        if (lines := (unseen.value or "").splitlines()) != shown["unseen"]:
            if ignored().splitlines() != shown["unseen"]:
                raise InputError(f"{ignore_file} has changed since this page read it. Reload the page.")
            save_in(root, ignore_file, "".join(f"{line}\n" for line in lines))
            shown["unseen"] = lines
        widgets.notify("Saved for this project.")

    shown = {"protect": list(app_state.settings(root).protect), "unseen": ignored().splitlines()}
    with widgets.box("halves"):
        protected = widgets.area("Protected files", "\n".join(app_state.settings(root).protect), "migrations/", "mono")
        protected.props["hint"] = f"The agent cannot change them. Kept in {WORKSPACE_FILE}."
        unseen = widgets.area(".opencodeignore", ignored(), "data/*.csv", "mono")
        unseen.props["hint"] = "Signoff shows them to no model."
    with widgets.box("actions"):
        widgets.button("Save for this project", save)
        widgets.button("Clean leftovers…", lambda: _clean(app_state, root), icon="cleaning_services")


async def _clean(app_state: AppState, root: Path) -> None:
    if not (found := await asyncio.to_thread(find_leftovers, app_state.home, root)):
        widgets.notify("There are no leftovers.")
        return

    async def delete() -> None:
        picked = [path for path, box in boxes.items() if box.value]
        widgets.notify(
            f"Deleted {count(await asyncio.to_thread(delete_leftovers, app_state.store, root, picked), 'leftover')}."
        )
        sheet.close()

    with widgets.dialog("Clean leftovers") as sheet:
        widgets.text("Backups and caches that git does not track. Deleting them cannot be undone.", "hint")
        with widgets.box("ticks"):
            boxes = {
                path: ui.checkbox(widgets.clean(path), value=".env" not in path).props("dense")
                for path in found[:_MOST_LISTED]
            }
        if len(found) > _MOST_LISTED:
            widgets.text(f"{len(found) - _MOST_LISTED:,} more are not listed, and stay until next time.", "hint")
        widgets.choices(sheet, "Delete", delete, "danger")
