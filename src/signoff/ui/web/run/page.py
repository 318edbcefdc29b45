"""Lays out a run, and keeps it up with its log and with the user's folder."""

from nicegui import ui

from signoff.core.errors import InputError
from signoff.ui.web import widgets
from signoff.ui.web.advice import name_controls
from signoff.ui.web.app_state import AppState
from signoff.ui.web.frame import frame
from signoff.ui.web.run import standing
from signoff.ui.web.run.change import ChangeCard
from signoff.ui.web.run.chart import Chart
from signoff.ui.web.run.children import children
from signoff.ui.web.run.controls import Controls
from signoff.ui.web.run.folder import FolderControls
from signoff.ui.web.run.glance import glance, title
from signoff.ui.web.run.log import Log
from signoff.ui.web.run.turns import Turns
from signoff.ui.web.run.watch import Watch


def run_page(app_state: AppState, run: str) -> None:
    with frame(app_state, "Runs", f"Run {run[:8]}"):
        watch = Watch(app_state.store, app_state.store.find(run))
        name_controls(_controls_by_command(watch.run))
        folder = FolderControls(watch)
        of_an_agent = "" if watch.state.has_agent else "hidden"
        with widgets.box("headline"):
            updates = [title(watch).update, *(part.update for part in Controls(watch).draw())]
        updates += [part.update for part in glance(watch, folder)]
        with widgets.card("Targets"):
            updates.append(standing.targets(watch).update)
        updates.append(children(watch, folder).update)
        change = ChangeCard(watch, folder)
        updates.append(change.update)
        with widgets.box("columns" if watch.state.has_agent else "stack"):
            with widgets.card("Turns", classes=of_an_agent):
                updates += [part.update for part in standing.figures(watch)]
                updates.append(Turns(watch, folder).update)
            with widgets.box("stack"):
                with widgets.card("Progress", classes=of_an_agent):
                    updates.append(Chart(watch).update)
                with widgets.card("Set-up"):
                    updates.append(standing.set_up(watch).update)
        with widgets.card("Log"):
            updates.append(Log(watch).update)

        async def tick() -> None:
            try:
                await watch.advance()
            except InputError:  # the run has been pruned
                timer.cancel()
                ui.navigate.to("/run")
                return
            if not timer.is_deleted:  # the page may have been closed meanwhile
                for update in updates:
                    update()

        timer = ui.timer(widgets.TICK, tick)
        ui.timer(widgets.TICK, change.load)


def _controls_by_command(run: str) -> dict[str, str]:
    return {
        "signoff resume": "Resume",
        f"signoff resume {run}": "Resume",
        f"signoff approve {run}": "Approve",
        "signoff say": "Say",
        f"signoff apply {run}": "Apply its change",
        f"signoff diff {run}": "Download the patch",
        "--check": "Check",
        "--base": "Base branch",
        "--with-unpushed": "Push them too",
        "max_turns": "Turns",
        "max_time": "Time",
        "max_cost": "Cost, US dollars",
    }
