"""Turns into our events what both versions of opencode report alike."""

import json

from signoff.core.events import ToolCalled, TurnEnded
from signoff.core.text import clip
from signoff.providers.engines.base import EVENT_TEXT_LIMIT, Json
from signoff.providers.error_bodies import read_error
from signoff.providers.failures import ending_for


def tool_called(call: str, tool: str, arguments: Json, sub_agent: str) -> ToolCalled:
    shown = arguments.get("command") if tool in ("bash", "shell") else None
    text = str(shown or json.dumps(arguments, ensure_ascii=False))
    if tool == "execute":  # it runs JavaScript, and in our events that name means a shell command
        tool = "execute_script"
    return ToolCalled(call=call, tool=tool, sub_agent=sub_agent, input=clip(text, EVENT_TEXT_LIMIT))


def refused(status: int | None, message: str, response_body: str, wait: float | None = None) -> TurnEnded:
    """The ending for a provider's error."""
    return ending_for(status, clip(message, 1000), read_error(response_body).hints, wait=wait)
