"""The loopback address to which the browser brings the issuer's answer."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from queue import Empty, SimpleQueue
from secrets import compare_digest, token_urlsafe
from socketserver import ThreadingTCPServer
from threading import Thread
from urllib.parse import parse_qsl, urlsplit

from signoff.core.errors import SignoffError
from signoff.core.text import duration

_PATH = "/auth/callback"
_PATIENCE = 15 * 60


class Callback(ThreadingTCPServer):
    daemon_threads = True  # browsers open spare connections and leave them idle

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Page)
        self.url = f"http://127.0.0.1:{self.server_address[1]}{_PATH}"
        self.state = token_urlsafe(32)
        self._answers: SimpleQueue[dict[str, str]] = SimpleQueue()

    def offer(self, address: str) -> bool:
        """Takes an address that was visited or pasted. One that does not answer this sign-in changes nothing."""
        try:
            parts = urlsplit(address.strip())
        except ValueError:
            return False
        answer = dict(parse_qsl(parts.query))
        if is_ours := parts.path == _PATH and compare_digest(ascii(answer.get("state")), ascii(self.state)):
            self._answers.put(answer)
        return is_ours

    def answer(self) -> dict[str, str]:
        deadline = time.monotonic() + _PATIENCE
        while time.monotonic() < deadline:
            with suppress(Empty):
                return self._answers.get(timeout=0.5)  # on Windows, Ctrl-C does not end a wait
        raise SignoffError(f"The browser did not come back within {duration(_PATIENCE)}. Run `signoff login` again.")

    def handle_error(self, *_: object) -> None:
        """Print no traceback for a browser that hangs up."""


class _Page(BaseHTTPRequestHandler):
    server: Callback

    def do_GET(self) -> None:
        """Answer the browser. The page repeats nothing from its address."""
        is_ours = self.server.offer(self.path)
        text = (
            "Signoff has the answer. See the terminal." if is_ours else "This is not the sign-in that Signoff awaits."
        )
        self.send_response(200 if is_ours else 400)
        self.send_header("Content-Type", "text/plain; charset=utf-8")
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_: object) -> None:
        """Log nothing, since the address holds the code."""


@contextmanager
def listening() -> Iterator[Callback]:
    with Callback() as callback:
        Thread(target=callback.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield callback
        finally:
            callback.shutdown()
