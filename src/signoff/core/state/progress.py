"""What the turns of a run add up to. These are counts, and `decide` holds them against the limits."""

from dataclasses import dataclass, field

from signoff.core import events as e
from signoff.core.journal import JournalEntry


@dataclass
class Streaks:
    """What has happened in a row."""

    refusals: int = 0
    """Claims that were refused, since the last that met more targets or passed more tests than any before."""
    unreadable: int = 0
    unchanged: int = 0
    rejections: int = 0
    looped: int = 0
    """Turns that were cut short as loops, and brought no new tree."""
    rebases: int = 0
    """Times that signed-off work found the user's folder changed."""


@dataclass
class Progress:
    turns: int = 0
    """Build turns."""
    before_turn: int = 0
    """The position among the checkpoints from which the work that is not yet reviewed began."""
    rejected: list[e.Rejected] = field(default_factory=list)
    journal: list[JournalEntry] = field(default_factory=list)
    streaks: Streaks = field(default_factory=Streaks)
    trees_seen: set[str] = field(default_factory=set)
    most_met: int = 0
    most_passing: int = 0


@dataclass
class Planning:
    research: str | None = None
    rounds: int = 0
    plan: str = ""
    critique: str = ""
    work_left: int = 0
    """From 1 to 10, as the judge has rated it since the last planning round."""
