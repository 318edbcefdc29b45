"""How full the agent's context is, by the engine's own counts."""

from dataclasses import dataclass

from signoff.core.limits import Limits

_WORTH_COMPACTING = 10
"""The percent of the window that must have come in since the last compaction."""


@dataclass
class ContextUsage:
    """It is new for each session, and after each compaction."""

    tokens: int = 0
    window: int | None = None
    floor: int | None = 0
    """What a compaction has left. None until the next request shows it."""
    announced: int = 0
    """The size at the last notice."""

    def read(self, tokens: int, window: int | None) -> None:
        self.tokens = tokens
        self.window = window
        if self.floor is None:
            self.floor = tokens

    def size(self, limits: Limits) -> int:
        return self.window or limits.context_window

    def percent(self, limits: Limits, tokens: int | None = None) -> float:
        return 100 * (self.tokens if tokens is None else tokens) / self.size(limits)

    def needs_notice(self, limits: Limits) -> bool:
        before = self.percent(limits, self.announced)
        now = self.percent(limits)
        return any(before < grade <= now for grade in limits.context_notices)

    def needs_compaction(self, limits: Limits) -> bool:
        gain = self.percent(limits, self.tokens - (self.floor or 0))
        return self.percent(limits) >= limits.compact_at and (not self.floor or gain >= _WORTH_COMPACTING)
