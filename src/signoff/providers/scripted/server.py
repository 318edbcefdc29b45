"""Serves a script on loopback."""

import json
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import urlsplit

from signoff.providers.scripted import anthropic, google, wire
from signoff.providers.scripted.script import Command, HttpError, Json, Request, Script, Tool, Words

_KEY_HEADERS = ("Authorization", "x-api-key", "x-goog-api-key")


@contextmanager
def serve(script: Script) -> Iterator[str]:
    """Yields the base URL."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Handler, script)) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()


def _dialect(route: str, body: Json) -> tuple[Json, Callable[[Request, Words | Tool], str]]:
    """The request as scripts read it, and the function that writes a reply in the route's own API."""
    if route.endswith("/messages"):
        return anthropic.as_chat(body), anthropic.message
    if "/models/" in route:
        return google.as_chat(body, route), google.content
    if route.endswith("/responses"):
        return body, wire.response
    return body, wire.chat_completion


class _Handler(BaseHTTPRequestHandler):
    def __init__(self, script: Script, *arguments: Any) -> None:
        self._script = script
        with suppress(ConnectionError):  # an engine hangs up when its turn is cut short
            super().__init__(*arguments)

    def do_POST(self) -> None:
        length = int(self.headers["Content-Length"])
        if len(body := self.rfile.read(length)) < length:
            return
        route = urlsplit(self.path).path
        if route.endswith(("/count_tokens", ":countTokens")):
            self._answer(404, "application/json", "{}", {})  # the engines then make an estimate
            return
        chat, write = _dialect(route, json.loads(body))
        key = next(filter(None, map(self.headers.get, _KEY_HEADERS)), "")
        request = Request(chat, key)
        step = self._script(request)
        if isinstance(step, HttpError):
            error: Json = {"message": step.message, "code": step.code, "type": step.code}
            if write is google.content:
                error = {"message": step.message, "code": step.status, "status": step.code}
            self._answer(step.status, "application/json", json.dumps({"error": error}), step.headers)
            return
        text = write(request, request.shell(step.line) if isinstance(step, Command) else step)
        self._answer(200, "text/event-stream" if request.body.get("stream") else "application/json", text, {})

    def _answer(self, status: int, kind: str, text: str, headers: Mapping[str, str]) -> None:
        self.send_response(status)
        for name, value in {**headers, "Content-Type": kind, "Content-Length": str(len(text))}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text.encode("ascii"))

    def log_message(self, format: str, *args: Any) -> None:
        """Stay out of the terminal."""
