"""The controls that write to the user's folder. Each asks first, and can be taken back."""

import asyncio
from functools import partial

from signoff.core.errors import InputError
from signoff.core.text import count, some
from signoff.supervisor.actions.apply import apply
from signoff.supervisor.actions.undo import EditedSinceError, undo
from signoff.ui.web import widgets
from signoff.ui.web.run.watch import Watch


class FolderControls:
    def __init__(self, watch: Watch) -> None:
        self._watch = watch

    async def apply_all(self) -> None:
        warning = "" if self._watch.status == "done" else " It was not signed off."
        if await widgets.confirm("Apply this change?", f"The run's work is written to your folder.{warning}", "Apply"):
            await self._bring_in(None)

    async def apply_child(self, run: str) -> None:
        if await widgets.confirm("Apply this change?", f"The change of run {run} is merged into your folder.", "Apply"):
            await self._apply(run, None)

    async def undo_all(self) -> None:
        words = "The run's work is taken out of your folder. What you changed before it came in stays."
        if await widgets.confirm("Undo the run?", words, "Undo"):
            await self._go_to("start")

    async def restore(self, checkpoint: str, moment: str) -> None:
        words = f"The files that this run changed become what they were {moment}. You can take that back."
        if await widgets.confirm("Restore the files?", words, "Restore"):
            await self._go_to(checkpoint)

    async def take_back(self) -> None:
        folder = self._watch.state.work.folder
        if not (last := folder.last_choice):
            return
        words = f"These become what they were before your last change to them: {some(last.paths, 20)}."
        if not await widgets.confirm("Take that back?", words, "Take it back"):
            return
        if folder.last_choice != last:
            raise InputError("The run or your folder has moved on meanwhile, so nothing was taken back.")
        await self._go_to(last.before.id)

    async def keep(self, bring: list[str], remove: list[str]) -> None:
        lines = [f"Brought into your folder: {some(bring, 20)}."] if bring else []
        lines += [f"Taken out of your folder: {some(remove, 20)}."] if remove else []
        if not await widgets.confirm("Keep the ticked files?", "\n".join(lines), "Keep them"):
            return
        if bring:
            await self._bring_in(bring)
        if remove:  # last, since it can revert the user's own edits, and only the last write can be taken back
            await self._go_to("start", remove)

    async def _bring_in(self, paths: list[str] | None) -> None:
        if self._watch.state.work.on_copy:
            await self._apply(self._watch.run, paths)
        else:
            await self._go_to("end", paths)

    async def _apply(self, run: str, paths: list[str] | None) -> None:
        applied = await asyncio.to_thread(apply, self._watch.store, run, paths=paths)
        widgets.notify(f"Applied: {some(applied.paths)}." if applied.paths else "Your folder already has that change.")

    async def _go_to(self, checkpoint: str, paths: list[str] | None = None) -> None:
        attempt = partial(undo, self._watch.store, self._watch.run, checkpoint, paths=paths)
        try:
            result = await asyncio.to_thread(attempt, force=False)
        except EditedSinceError as error:
            words = f"You have since edited {some(error.paths, 20)}."
            if not await widgets.confirm("Revert your edits too?", words, "Revert them"):
                return
            result = await asyncio.to_thread(attempt, force=True)
        lacking = f" No snapshot holds {some([*result.left, *result.gone])}." if result.left or result.gone else ""
        widgets.notify(f"Restored {count(len(result.restored), 'file')}, and removed {len(result.removed)}.{lacking}")
