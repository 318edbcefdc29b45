"""Who may use the dashboard. It runs commands, so every request and the socket pass through here.

There is no cookie, since a browser would send it to every other port of 127.0.0.1 too. `access.js` keeps the token
instead, and trades it for a ticket whenever the browser needs a page or a file.
"""

import re
import secrets
import time
from contextlib import suppress
from pathlib import Path

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from signoff.config.files import read_text, write_text
from signoff.config.home import Home
from signoff.core.errors import InputError

_SCRIPT = Path(__file__).with_name("access.js").read_text(encoding="utf-8")
PAGE_SCRIPT = f'<script type="module">{_SCRIPT}keepAccess();</script>'
_NO_PROOF = (
    '<!doctype html><html lang="en"><title>Signoff</title><meta name="color-scheme" content="light dark">'
    f"<script>{_SCRIPT}askAgain();</script>"
    "<p>Open the address that <code>signoff web</code> printed, with its token.</p></html>"
)
# With any port, since a tunnel may change it.
_OWN_HOST = re.compile(r"(?:127\.0\.0\.1|localhost|\[::1\])(?::\d{1,5})?")
# A page's own requests for these can carry no proof. They are the same for everyone.
_PUBLIC = re.compile(r"/favicon\.ico|/_nicegui/\d[^/]*/(?:static|libraries|components|esm)/.+")
_TICKET_LIFE = 60
# NiceGUI needs inline scripts and eval.
_POLICY = (
    "default-src 'self'; script-src 'self' 'unsafe-inline' 'unsafe-eval'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data:; connect-src 'self' ws://{host}; frame-ancestors 'none'; base-uri 'none'; form-action 'none'"
)


def load_token(home: Home) -> str:
    """It is kept, so that an open page goes on working after a restart."""
    file = home.state / "dashboard-token"
    with suppress(InputError):
        # A shorter one is replaced: an earlier version made it, and browsers still send it around as a cookie.
        if re.fullmatch(r"[\w-]{64,}", token := read_text(file), re.ASCII):
            return token
    write_text(file, token := secrets.token_urlsafe(48), private=True)
    return token


class Tickets:
    """Each is good for one page or file, so an address in the browser's history gives nothing away."""

    def __init__(self) -> None:
        self._expiries: dict[str, float] = {}

    def issue(self) -> str:
        now = time.monotonic()
        self._expiries = {ticket: expiry for ticket, expiry in self._expiries.items() if expiry > now}
        ticket = secrets.token_urlsafe(32)
        self._expiries[ticket] = now + _TICKET_LIFE
        return ticket

    def redeem(self, ticket: str) -> bool:
        return self._expiries.pop(ticket, 0) > time.monotonic()


class AccessMiddleware:
    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app = app
        self._token = token
        self._tickets = Tickets()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        request = HTTPConnection(scope)
        if not _is_from_our_own_page(request):
            refusal = PlainTextResponse("This dashboard answers only its own pages, on this machine.", 403)
            return await _refuse(refusal, scope, receive, send)
        send = _with_headers(send, request.headers["host"])
        if not self._has_token(request) and not self._may_read(request):
            return await _refuse(HTMLResponse(_NO_PROOF, 401, {"Cache-Control": "no-store"}), scope, receive, send)
        if scope["path"] == "/ticket" and scope.get("method") == "POST":
            return await PlainTextResponse(self._tickets.issue())(scope, receive, send)
        return await self._app(scope, receive, send)

    def _has_token(self, request: HTTPConnection) -> bool:
        offered = request.query_params.get("token", "")
        return secrets.compare_digest(offered.encode(errors="replace"), self._token.encode())

    def _may_read(self, request: HTTPConnection) -> bool:
        path = request.scope["path"]
        if request.scope.get("method") != "GET" or path.startswith("/_nicegui_ws"):
            return False
        return bool(_PUBLIC.fullmatch(path)) or self._tickets.redeem(request.query_params.get("ticket", ""))


def _is_from_our_own_page(request: HTTPConnection) -> bool:
    host = request.headers.get("host", "")
    return bool(_OWN_HOST.fullmatch(host)) and request.headers.get("origin", f"http://{host}") == f"http://{host}"


async def _refuse(answer: Response, scope: Scope, receive: Receive, send: Send) -> None:
    if scope["type"] == "websocket":
        await send({"type": "websocket.close", "code": 1008})
    else:
        await answer(scope, receive, send)


def _with_headers(send: Send, host: str) -> Send:
    async def guarded(message: Message) -> None:
        if message["type"] == "http.response.start":
            headers = MutableHeaders(scope=message)
            headers["Content-Security-Policy"] = _POLICY.format(host=host)
            headers["Referrer-Policy"] = "no-referrer"
            headers["X-Content-Type-Options"] = "nosniff"
        await send(message)

    return guarded
