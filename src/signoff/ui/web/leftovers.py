"""The dialog that deletes a project's leftovers."""

import asyncio
from pathlib import Path

from nicegui import ui

from signoff.core.text import count
from signoff.supervisor.actions.leftovers import delete_leftovers, find_leftovers
from signoff.ui.web import widgets
from signoff.ui.web.app_state import AppState

_MOST_LISTED = 200


async def clean_leftovers(app_state: AppState, root: Path) -> None:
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
