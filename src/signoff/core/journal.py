"""A turn, the line that it leaves in the journal, and what the journal teaches."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from signoff.core import events as e
from signoff.core.outages import ModelRole
from signoff.core.text import clip, one_line, prose_lines, some

_LONG_WAIT = 300
_COMMANDS_KEPT = 12
_BLOCKED = re.compile(r"[\s#*_-]*BLOCKED[*_]*:[*_]*\s*(?!\W*(?i:none|no|nothing|n/a)\W*?(?:$|[.!;,—–]))(?P<why>.*)")


@dataclass
class AgentCommand:
    call: str
    text: str
    ok: bool | None = None
    """None until it has ended."""


@dataclass
class Turn:
    """One prompt to the agent, and what came of it."""

    phase: e.Phase
    number: int
    prompt: str
    model_role: ModelRole = "main"
    told: int = 0
    """How many of the user's messages the prompt holds."""
    steered: int = 0
    """The same, with those that were sent in mid-turn."""
    words: str = ""
    commands: list[AgentCommand] = field(default_factory=list)
    """The last ones that the agent ran in a shell."""
    commands_run: int = 0
    ending: e.TurnEnded | None = None
    saved: bool = False
    changed_files: bool = False
    touched: tuple[str, ...] = ()
    put_back: tuple[str, ...] = ()
    undeleted: tuple[str, ...] = ()
    reviewed: bool = False
    approved: bool = False
    is_answered: bool = False
    """A person has since approved its request or amended the protocol, so it no longer holds the run up."""
    is_lost: bool = False
    """Its edits are on a machine that has died."""
    rejected: e.Rejected | None = None
    rolled_back: bool = False
    tidied: e.Tidied | None = None

    @property
    def counts(self) -> bool:
        """Whether this turn is reviewed, and spent from the budget.

        A provider's failure is no turn, unless the agent got some work done first.
        """
        if not self.ending or not self.saved or self.ending.outcome == "interrupted":
            return False
        if self.ending.outcome == "limited" and (self.ending.retry_after or 0) < _LONG_WAIT:
            return False  # it goes on soon. Before a long wait, it is worth seeing whether the work is done.
        return self.ending.outcome in ("completed", "truncated", "cut") or self.changed_files

    @property
    def went_in_circles(self) -> bool:
        return bool(self.ending and self.ending.outcome == "cut" and self.ending.cause)

    @property
    def heard(self) -> int:
        """How many of the user's messages the agent has surely read.

        An engine may drop a message that is still waiting when its turn breaks off.
        """
        return max(self.told, self.steered) if self.ending and self.ending.outcome == "completed" else self.told

    def apply(self, event: e.Event) -> None:
        """Take in an event that has come during this turn, or during its review."""
        match event:
            case e.AgentSaid():
                self.words = event.text
            case e.ToolCalled(is_a_command=True):
                self.commands_run += 1
                self.commands = [*self.commands, AgentCommand(event.call, clip(event.input, 2000))][-_COMMANDS_KEPT:]
            case e.ToolReturned(pending=False):
                for command in self.commands:
                    if command.call == event.call:
                        command.ok = event.ok
            case e.Steered():
                self.steered = event.messages
            case e.TurnEnded():
                self.ending = event
            case e.PutBack(why="protected"):
                self.put_back = event.paths
            case e.PutBack(why="untracked"):
                self.undeleted = event.paths
            case e.Tidied():
                self.tidied = event
            case e.Rejected():
                self.rejected = event
            case e.RolledBack():
                self.rolled_back = True
            case e.Cloned() if not self.saved:
                self.ending = None
                self.is_lost = True

    def entry(
        self, at: float, snapshot: e.Snapshot, headline: str, standing: "Standing", *, refused: bool
    ) -> "JournalEntry":
        words = one_line(self.words, 300)
        cut = self.ending.detail if self.ending and self.went_in_circles else ""
        return JournalEntry(
            self.phase,
            self.number,
            at,
            snapshot,
            headline,
            words,
            some(self.touched, 5),
            cut,
            standing,
            refused,
            self.rejected.snapshot if self.rejected else None,
        )

    @property
    def blocked(self) -> str | None:
        """Why the agent says that it cannot go on. An echo of our own prompt says nothing."""
        return None if self.is_answered else why_blocked(self.words, self.prompt)


def why_blocked(words: str, prompt: str = "") -> str | None:
    """What follows `BLOCKED:` in an agent's words, unless that line only repeats the prompt."""
    lines = prose_lines(words) if "BLOCKED" in words else []
    for number, line in enumerate(lines):
        match = _BLOCKED.match(line)
        if match and not (match["why"] and line.strip() in prompt):
            return one_line(" ".join([match["why"], *lines[number + 1 :]]), 1000) or "it gave no reason"
    return None


@dataclass(frozen=True)
class Standing:
    """Where the run stood after a turn."""

    met: int
    tests_passing: int
    tokens: int


@dataclass(frozen=True)
class JournalEntry:
    """A line of the journal."""

    phase: e.Phase
    number: int
    at: float
    snapshot: e.Snapshot
    headline: str
    words: str
    files: str
    cut: str
    """What it repeated, if it was cut short for that."""
    standing: Standing
    refused: bool
    candidate: e.Snapshot | None = None
    """What the turn made, if that was rolled back."""

    @property
    def direction(self) -> str:
        if not self.files:
            return ""
        return f"Edited {self.files}: “{self.words}”" if self.words else f"Edited {self.files}"


def directions(journal: Sequence[JournalEntry], *, rejected: bool = False) -> list[str]:
    """What has been tried, each once, oldest first."""
    tried = (entry.direction for entry in journal if entry.phase == "build" and (entry.refused or not rejected))
    return list(dict.fromkeys(filter(None, tried)))


def setbacks(journal: Sequence[JournalEntry]) -> list[str]:
    """What went wrong, each once, with the latest attempt that met it."""
    found: dict[str, str] = {}
    for entry in journal:
        if entry.cut:
            found[entry.cut] = f"A turn was cut short: {entry.cut}"
        if entry.refused:
            found[entry.headline] = f"{entry.direction or 'A turn with no edit'} → {entry.headline}"
    return list(found.values())
