"""Lays out a run, and keeps it up with its log."""

from nicegui import ui

from signoff.core.errors import InputError
from signoff.ui.web import widgets
from signoff.ui.web.app_state import AppState
from signoff.ui.web.frame import frame
from signoff.ui.web.run import standing
from signoff.ui.web.run.chart import Chart
from signoff.ui.web.run.children import children
from signoff.ui.web.run.controls import Controls
from signoff.ui.web.run.log import Log
from signoff.ui.web.run.turns import Turns
from signoff.ui.web.run.watch import Watch


def run_page(app_state: AppState, run: str) -> None:
    with frame(app_state, "Runs", f"Run {run[:8]}"):
        watch = Watch(app_state.store, app_state.store.find(run))
        controls = Controls(watch)
        of_an_agent = "" if watch.state.has_agent else "hidden"
        with widgets.box("headline"):
            updates = [standing.title(watch).update, *(part.update for part in controls.draw())]
        updates += [part.update for part in standing.overview(watch)]
        with widgets.box("columns"):
            with widgets.box("stack"):
                with widgets.card("Targets"):
                    updates.append(standing.targets(watch).update)
                updates.append(children(watch, controls).update)
                with widgets.card("Turns", classes=of_an_agent):
                    updates.append(Turns(watch, controls).update)
            with widgets.box("stack"):
                with widgets.card("Progress", classes=of_an_agent):
                    updates.append(Chart(watch).update)
                with widgets.card("Changed files"):
                    updates.append(standing.changes(watch).update)
                with widgets.card("Set-up"):
                    updates.append(standing.set_up(watch).update)
        with widgets.card("Log"):
            updates.append(Log(watch).update)

        def tick() -> None:
            try:
                watch.advance()
            except InputError:  # the run has been pruned
                timer.cancel()
                ui.navigate.to("/run")
                return
            for update in updates:
                update()

        timer = ui.timer(widgets.TICK, tick)
