"""Reads Codex's code mode, in which a model calls its tools from JavaScript.

The tool `exec` runs a script, and `wait` waits for one that is still running. Codex reports the commands, patches and
MCP calls of a script as items of their own.
"""

import re
from dataclasses import dataclass, field

TOOLS = ("exec", "wait")
_HEADER = re.compile(r"\AScript (\w+).*\nWall time .*\nOutput:\n")
_DIFFERS_EACH_TIME = re.compile(r'"(?:chunk_id|wall_time_seconds)": ?[\w".+-]+,?')
_MAKES_ITEMS = re.compile(r"\b(?:exec_command|apply_patch)\b|\bmcp__")


@dataclass(frozen=True)
class ScriptResult:
    output: str
    ok: bool
    is_running: bool


def result_of(output: str) -> ScriptResult:
    """Read what `exec` or `wait` has answered."""
    header = _HEADER.match(output)
    if not header:  # Codex has refused the call
        return ScriptResult(output, ok=False, is_running=False)
    printed = _DIFFERS_EACH_TIME.sub("", output[header.end() :])
    return ScriptResult(printed, ok=header[1] != "failed", is_running=header[1] == "running")


@dataclass
class ScriptCall:
    """One call of `exec` or `wait`."""

    tool: str
    input: str
    has_items: bool = False
    """An item has begun or ended during the call."""

    @property
    def expects_items(self) -> bool:
        return self.tool == "exec" and bool(_MAKES_ITEMS.search(self.input))

    @property
    def looks_in(self) -> bool:
        """It asks after a script or a command that was started before."""
        return self.tool == "wait" or "write_stdin" in self.input


@dataclass
class Scripts:
    """The scripts of one agent or sub-agent."""

    calls: dict[str, ScriptCall] = field(default_factory=dict)
    """Those that have no answer yet."""
    running: set[str] = field(default_factory=set)
    """The items that scripts have begun, and that have not ended."""
    _done: set[str] = field(default_factory=set)

    def begin(self, call: str, tool: str, arguments: str) -> ScriptCall:
        if tool == "exec":
            self._done.clear()
        self.calls[call] = ScriptCall(tool, arguments)
        return self.calls[call]

    def begin_item(self, item: str) -> None:
        self.running.add(item)
        self._note_an_item()

    def end_item(self, item: str, what: str) -> bool:
        """Returns whether the newest script has done the same before. It then polls, as a loop in a shell would."""
        self.running.discard(item)
        self._note_an_item()
        is_repeated = what in self._done
        self._done.add(what)
        return is_repeated

    def _note_an_item(self) -> None:
        for call in self.calls.values():
            call.has_items = True
