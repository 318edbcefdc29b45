"""`signoff web`."""

import signal
import threading
import webbrowser
from collections.abc import Callable
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from signoff.config.extras import require
from signoff.ui.cli.queue import AtOnce, make_worker
from signoff.ui.cli.records import open_store

if TYPE_CHECKING:
    from signoff.ui.web.app_state import AppState

Port = Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="With 0, any free port.")]
Browser = Annotated[bool, typer.Option("--browser/--no-browser", help="Open the page.")]
PORT = 8501


def web(
    port: Port = PORT,
    browser: Browser = True,
    folder: Annotated[
        Path | None, typer.Option("-C", "--workspace", metavar="DIR", help="The project to open.")
    ] = None,
    at_once: AtOnce = None,
    worker: Annotated[bool, typer.Option("--worker/--no-worker", help="Work through queued runs here too.")] = True,
) -> None:
    """Serve the dashboard, and work through queued runs."""
    require("web")
    from signoff.ui.web.app_state import AppState

    serve_with_a_worker(
        AppState(open_store(), folder), port, at_once, opener=webbrowser.open if browser else None, with_worker=worker
    )


def serve_with_a_worker(
    app_state: "AppState",
    port: int,
    at_once: int | None,
    *,
    opener: Callable[[str], object] | None,
    path: str = "/",
    with_worker: bool = True,
) -> None:
    from signoff.ui.web.server import serve
    from signoff.workspace.sandbox.loopback import listen

    def announce(url: str) -> None:
        print(url, flush=True)
        if opener:
            threading.Thread(target=opener, args=[url], daemon=True).start()

    # The server raises its signal again once it has stopped, and the worker must still put its runs back.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    working = make_worker(app_state.store, at_once).working() if with_worker else nullcontext()
    with suppress(KeyboardInterrupt), listen(port) as listener, working:
        serve(app_state, listener, announce, path)
