"""Reads the body of a provider's error, in each of the shapes that providers give it."""

import json
from dataclasses import dataclass

from signoff.core.text import one_line


@dataclass(frozen=True)
class ErrorBody:
    message: str
    code: str = ""
    hints: str = ""
    """Its codes, and Gemini's delay. The rest of a body is left out, since it may quote the prompt."""


def read_error(body: str) -> ErrorBody:
    """Read the text of an answer, which need not be JSON."""
    try:
        answer = json.loads(body)
    except (ValueError, RecursionError):
        return described(body)
    if isinstance(answer, list) and answer:  # Gemini
        answer = answer[0]
    if not isinstance(answer, dict):
        return described(body)
    if not (error := answer.get("error") or answer.get("detail")):
        error = answer if "message" in answer else body
    return described(error)


def described(error: object) -> ErrorBody:
    """Read an error that is an object or plain text."""
    if not isinstance(error, dict):
        return ErrorBody(one_line(str(error), 500))
    codes = [str(error[name]) for name in ("code", "type", "status") if error.get(name)]
    code = codes[0] if codes else ""
    details = error.get("details")
    parts = [part for part in details if isinstance(part, dict)] if isinstance(details, list) else []
    delays = [f"retryDelay: {part['retryDelay']}" for part in parts if "retryDelay" in part]
    return ErrorBody(one_line(str(error.get("message") or code), 500), code, "\n".join([*codes, *delays]))
