"""What a script is asked, and what it can answer."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]


@dataclass(frozen=True)
class Words:
    text: str
    cut_off: bool = False
    """As if the output tokens had run out."""
    context: int | None = None
    """The input tokens to report, in place of an estimate."""


@dataclass(frozen=True)
class Tool:
    name: str
    """NAMESPACE.NAME, for a tool that the Responses API offers in a namespace."""
    arguments: Json | str
    """Text, for a custom tool of the Responses API, such as Codex's `exec`."""


@dataclass(frozen=True)
class Command:
    """A call of whichever shell tool the engine offers."""

    line: str


@dataclass(frozen=True)
class HttpError:
    status: int
    message: str
    headers: dict[str, str] = field(default_factory=dict)
    code: str | None = None


@dataclass(frozen=True)
class Request:
    """A request to the scripted model, in the shape of Chat Completions or of the Responses API."""

    body: Json
    authorization: str = ""

    @property
    def model(self) -> str:
        return str(self.body["model"])

    @property
    def messages(self) -> list[Json]:
        return list(self.body.get("messages") or self.body["input"])

    @property
    def tools(self) -> set[str]:
        """The tools on offer. A namespace counts as one, but for that of the plain functions."""
        offered = [tool for place in (self.body, *self.messages) for tool in place.get("tools", [])]
        plain = []
        for tool in offered:
            if tool.get("name") == "functions":
                plain += tool["tools"]
            else:
                plain.append(tool)
        return {tool.get("function", tool).get("name", tool["type"]) for tool in plain}

    @property
    def prompt(self) -> str:
        """The newest user message."""
        content = self.messages[self._prompt_position]["content"]
        return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)

    @property
    def results(self) -> list[str]:
        """What tools have returned since the newest user message."""
        later = self.messages[self._prompt_position + 1 :]
        return [str(m.get("output") or m.get("content")) for m in later if "output" in m or m.get("role") == "tool"]

    @property
    def _prompt_position(self) -> int:
        return max(position for position, message in enumerate(self.messages) if message.get("role") == "user")

    @property
    def text(self) -> str:
        return json.dumps(self.body, ensure_ascii=False)

    def shell(self, line: str) -> Tool:
        for name in ("bash", "Bash", "run_shell_command"):
            if name in self.tools:
                return Tool(name, {"command": line, "description": "A scripted command"})
        if {"shell", "glob"} <= self.tools:  # opencode 2
            return Tool("shell", {"command": line})
        arguments = {"cmd": line, "yield_time_ms": 30_000}
        if "exec" in self.tools and "exec_command" not in self.tools:  # Codex in code mode
            return Tool("exec", f"text(await tools.exec_command({json.dumps(arguments)}))")
        return Tool("exec_command", arguments)


Step = Words | Tool | Command | HttpError
Script = Callable[[Request], Step]
