"""The JSON that Claude Code and Codex send to a hook, and the JSON that they take back."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

from signoff.core.errors import InputError

PROMPT = "UserPromptSubmit"
STOP = "Stop"


@dataclass(frozen=True)
class HookInput:
    event: str
    session: str
    cwd: Path
    prompt: str
    last_words: str
    """The agent's last message before it stopped."""


@dataclass(frozen=True)
class HookOutput:
    for_the_user: str = ""
    for_the_agent: str = ""
    """With this, the agent may not stop."""

    def as_json(self) -> str:
        """It is empty if there is nothing to say. Codex refuses any key that it does not know."""
        fields: dict[str, str] = {}
        if self.for_the_agent:
            fields |= {"decision": "block", "reason": self.for_the_agent}
        if self.for_the_user:
            fields["systemMessage"] = self.for_the_user
        # A file's name need not be valid Unicode, and Codex refuses half of a surrogate pair.
        valid = {name: text.encode(errors="replace").decode() for name, text in fields.items()}
        return json.dumps(valid) if valid else ""


SILENCE = HookOutput()


def not_checked(why: str) -> HookOutput:
    return HookOutput(f"Signoff: this work was not checked. {why}")


def read_input(data: bytes) -> HookInput | None:
    """Returns None for an event that the gate does not act on. No error quotes the input, which holds the prompt."""
    try:
        fields = json.loads(data)
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict):
        raise InputError("`signoff hook` takes one JSON object on standard input, as Claude Code and Codex send it.")

    def text(name: str) -> str:
        value = fields.get(name)
        return value if isinstance(value, str) else ""

    if text("hook_event_name") not in (PROMPT, STOP, ""):
        return None
    for name in ("hook_event_name", "session_id", "cwd"):
        if not text(name):
            raise InputError(f"The hook's input has no usable {name}.")
    try:
        cwd = Path(os.path.realpath(text("cwd")))
    except (OSError, ValueError):
        raise InputError("The hook's input has no usable cwd.") from None
    return HookInput(text("hook_event_name"), text("session_id"), cwd, text("prompt"), text("last_assistant_message"))
