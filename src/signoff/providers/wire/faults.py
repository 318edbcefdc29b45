"""What can go wrong upstream, and whether another try may cure it."""

import re
import time
from collections.abc import Mapping

from signoff.core.errors import SignoffError
from signoff.core.events import TurnEnded
from signoff.core.outages import retry_after
from signoff.providers.error_bodies import ErrorBody, described, read_error
from signoff.providers.failures import ending_for
from signoff.providers.wire.items import Json

OVERFLOW = "context_length_exceeded"
NO_SOCKET = "no_websocket"
STALE_SOCKET = "stale_websocket"
_START_AGAIN = ("previous_response_not_found", "websocket_connection_limit_reached", NO_SOCKET, STALE_SOCKET)
_STATUSES = {
    OVERFLOW: 400,
    "invalid_api_key": 401,
    "token_expired": 401,
    "insufficient_quota": 429,
    "rate_limit_exceeded": 429,
    "usage_limit_reached": 429,
    "subscription_sharing_usage_limit_exceeded": 429,
}
"""A failure inside a stream has a code, but no status."""
_TRANSIENT = re.compile(r"^(?:error)?$|server|internal|overload|unavailable|timeout|slow_down")


class WireError(SignoffError):
    def __init__(self, message: str, status: int | None = None, code: str = "", wait: float | None = None) -> None:
        """With no status, it is the connection that failed."""
        super().__init__(message)
        self.status = status
        self.code = code
        self.wait = wait

    @property
    def needs_a_fresh_start(self) -> bool:
        """Whether the whole request has to go over another connection, though nothing is down."""
        return self.code in _START_AGAIN

    @property
    def ending(self) -> TurnEnded:
        return ending_for(self.status, str(self), self.code, wait=self.wait)

    @property
    def is_transient(self) -> bool:
        """Whether another try may work. A limit that names no end is the caller's to wait out."""
        if self.status == 429:
            return self.wait is not None and self.ending.outcome == "limited"
        return self.status is None or self.status == 408 or self.status >= 500

    def reworded(self, message: str) -> "WireError":
        return WireError(message, self.status, self.code, self.wait)


def refusal(status: int, headers: Mapping[str, str], body: str) -> WireError:
    return _fault(read_error(body), status, headers)


def failure_in(event: Json) -> WireError | None:
    if event["type"] == "response.failed":
        return _fault(described((event.get("response") or {}).get("error") or "The response failed."), None, {})
    if event["type"] == "error":
        return _fault(described(event.get("error") or event), event.get("status"), event.get("headers") or {})
    return None


def _fault(error: ErrorBody, status: object, headers: Mapping[str, str]) -> WireError:
    code = error.code
    if not isinstance(status, int):
        status = _STATUSES.get(code) or (500 if _TRANSIENT.search(code) else 400)
    asked = next((str(value) for name, value in headers.items() if name.lower() == "retry-after"), "")
    wait = retry_after(asked, time.time())
    return WireError(f"{status} {error.message}".strip(), status, code, wait)
