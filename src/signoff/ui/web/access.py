"""Who may use the dashboard. It runs commands, so every request and the socket pass through here."""

import re
import secrets
from contextlib import suppress

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from signoff.config.files import read_text, write_text
from signoff.config.home import Home
from signoff.core.errors import InputError
from signoff.core.text import digest

# With any port, since a tunnel may change it.
_OWN_HOST = re.compile(r"(?:127\.0\.0\.1|localhost|\[::1\])(?::\d{1,5})?")
_COOKIE_AGE = 30 * 86400
# NiceGUI needs inline scripts and eval.
_POLICY = (
    "default-src 'self'; script-src 'self' 'unsafe-inline' 'unsafe-eval'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data:; connect-src 'self' ws://{host}; frame-ancestors 'none'; base-uri 'none'; form-action 'none'"
)


def load_token(home: Home) -> str:
    """It is kept, so that an open page goes on working after a restart."""
    file = home.state / "dashboard-token"
    with suppress(InputError):
        if re.fullmatch(r"[\w-]{32,}", token := read_text(file), re.ASCII):
            return token
    write_text(file, token := secrets.token_urlsafe(32), private=True)
    return token


class AccessMiddleware:
    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app = app
        self._token = token
        self._cookie = f"signoff-{digest(token)[:8]}"  # all ports of a host share their cookies

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        request = HTTPConnection(scope)
        if not (refusal := self._refusal(request)):
            return await self._app(scope, receive, self._with_headers(send, request))
        if scope["type"] == "websocket":
            return await send({"type": "websocket.close", "code": 1008})
        return await refusal(scope, receive, send)

    def _refusal(self, request: HTTPConnection) -> PlainTextResponse | None:
        host = request.headers.get("host", "")
        if not _OWN_HOST.fullmatch(host) or request.headers.get("origin", f"http://{host}") != f"http://{host}":
            return PlainTextResponse("This dashboard answers only its own pages, on this machine.", 403)
        if not (self._fits(request.query_params.get("token")) or self._fits(request.cookies.get(self._cookie))):
            return PlainTextResponse("Open the address that `signoff web` printed, with its token.", 401)
        return None

    def _fits(self, offered: str | None) -> bool:
        return secrets.compare_digest((offered or "").encode(errors="replace"), self._token.encode())

    def _with_headers(self, send: Send, request: HTTPConnection) -> Send:
        async def guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers["Content-Security-Policy"] = _POLICY.format(host=request.headers["host"])
                headers["Referrer-Policy"], headers["X-Content-Type-Options"] = "no-referrer", "nosniff"
                if "token" in request.query_params:
                    cookie = f"{self._cookie}={self._token}; Path=/; Max-Age={_COOKIE_AGE}; HttpOnly; SameSite=Strict"
                    headers.append("Set-Cookie", cookie)
            await send(message)

        return guarded
