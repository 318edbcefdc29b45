"""The dashboard's addresses."""

import time
from collections.abc import Iterable, Iterator

from fastapi import HTTPException
from fastapi.responses import StreamingResponse
from nicegui import app, ui

from signoff.core.errors import InputError
from signoff.store.log import Store
from signoff.supervisor.reports import files, lines, views
from signoff.ui.web.app_state import AppState
from signoff.ui.web.board import runs_page
from signoff.ui.web.evolve import evolve_page
from signoff.ui.web.run.page import run_page
from signoff.ui.web.settings import settings_page
from signoff.ui.web.wizard import wizard_page


def add_routes(app_state: AppState) -> None:
    @ui.page("/")
    @ui.page("/wizard")
    def wizard() -> None:
        wizard_page(app_state)

    @ui.page("/evolve")
    def evolve() -> None:
        evolve_page(app_state)

    @ui.page("/settings")
    def settings() -> None:
        settings_page(app_state)

    @ui.page("/run")
    def runs() -> None:
        runs_page(app_state)

    @ui.page("/run/{run}")
    def one_run(run: str) -> None:
        run_page(app_state, run)

    @app.get("/run/{run}/{name}")
    def download(run: str, name: str) -> StreamingResponse:
        try:
            row = app_state.store.find(run)
            content = _FILES[name](app_state.store, row.run)
        except (InputError, KeyError):
            raise HTTPException(404) from None
        headers = {"Content-Disposition": f'attachment; filename="signoff-{row.run}-{name}"'}
        return StreamingResponse(content, media_type="text/plain; charset=utf-8", headers=headers)


def _report(store: Store, run: str) -> Iterable[bytes]:
    return [_encoded(files.report(store, run) + "\n")]


def _patch(store: Store, run: str) -> Iterable[bytes]:
    state = store.state(run)
    history = store.history(store.find(run))
    return (
        [views.patch(state, history, state.work.start, state.work.latest, "-p", "--binary")]
        if state.work.checkpoints
        else []
    )


def _log(store: Store, run: str) -> Iterator[bytes]:
    chunk = []
    for at, event in store.events(run):
        clock = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(at))
        chunk += [f"{clock} {line.label:<9} {line.text}\n" for line in lines.describe(event, at)]
        chunk += [f"    │ {row}\n" for row in lines.detail(event).splitlines()]
        if len(chunk) > 1000:
            yield _encoded("".join(chunk))
            chunk.clear()
    yield _encoded("".join(chunk))


def _encoded(text: str) -> bytes:
    return text.encode(errors="backslashreplace")


_FILES = {"report.md": _report, "change.patch": _patch, "log.txt": _log}
