"""Serves the dashboard on loopback."""

import asyncio
import logging
import os
import socket
from collections.abc import Callable
from pathlib import Path

import uvicorn
from fastapi import FastAPI

from signoff.ui.web.access import PAGE_SCRIPT, AccessMiddleware, load_token
from signoff.ui.web.app_state import AppState
from signoff.workspace.sandbox.loopback import HOST

_ICON = """<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 32 32">
<rect width="32" height="32" rx="8" fill="#0f6e62"/>
<path d="M9 17l5 5 9-11" fill="none" stroke="#fff" stroke-width="3.4" stroke-linecap="round"/></svg>"""


def serve(app_state: AppState, listener: socket.socket, announce: Callable[[str], None], path: str = "/") -> None:
    """Until a signal stops it. `announce` gets the address once requests are answered."""
    os.environ["NICEGUI_STORAGE_PATH"] = str(
        app_state.home.state / "nicegui"
    )  # read on import; the default is in the project
    from nicegui import app, ui

    from signoff.ui.web.routes import add_routes

    del os.environ["NICEGUI_STORAGE_PATH"]
    token = load_token(app_state.home)
    outer = FastAPI(openapi_url=None)
    add_routes(app_state)
    ui.add_body_html(PAGE_SCRIPT, shared=True)
    for sheet in ("style.css", "run/style.css"):
        ui.add_css((Path(__file__).parent / sheet).read_text(encoding="utf-8"), shared=True)
    app.on_startup(lambda: announce(f"http://{HOST}:{listener.getsockname()[1]}{path}?token={token}"))
    ui.run_with(
        outer, title="Signoff", favicon=_ICON, dark=None, language="en-US", tailwind=False, reconnect_timeout=30,
        binding_refresh_interval=None, gzip_middleware_factory=None, show_welcome_message=False,
    )  # fmt: skip
    # No access log: it would hold the token.
    config = uvicorn.Config(
        AccessMiddleware(outer, token), log_level="error", access_log=False, timeout_graceful_shutdown=2
    )
    logging.getLogger("uvicorn.error").addFilter(_is_a_fault)
    uvicorn.Server(config).run([listener])


def _is_a_fault(record: logging.LogRecord) -> bool:
    """A page with no WebSocket holds a request open. To cut that off when we stop is no error."""
    cut_off = record.exc_info and isinstance(record.exc_info[1], asyncio.CancelledError)
    return not cut_off and "graceful shutdown exceeded" not in str(record.msg)
