"""Tells from a server's token counts that it has cut a prompt short in silence, as Ollama does."""

import re
from collections import deque

from signoff.core.events import TokensUsed, TurnEnded
from signoff.core.text import CHARS_PER_TOKEN

_PIECE = re.compile(r"[^\W\d_]+|\d{1,3}|[^\w\s]+(?![^\W\d])")
"""A word, up to three digits, or some punctuation. Tokenizers seldom join two of them."""
_SHARE_READ = 0.75
_SMALLEST_WINDOW = 1024
"""Windows are multiples of it. A smaller count comes from a server that does not count."""
_KEPT_TOKENS = 8
"""How far Ollama's cut may be from the size of its window, or from half of that."""
_EQUAL_COUNTS = 3
_REMEDY = "Give the model a larger context window. For Ollama, set OLLAMA_CONTEXT_LENGTH where you start it."


def cut_of(prompt: str, tokens_read: int) -> TurnEnded | None:
    """An overflow, if the server has read far fewer tokens than the prompt must have."""
    least = min(len(_PIECE.findall(prompt)), len(prompt) // CHARS_PER_TOKEN)
    if not _SMALLEST_WINDOW - _KEPT_TOKENS <= tokens_read < least * _SHARE_READ:
        return None
    detail = f"the server cut the prompt short, and read only {tokens_read:,} of about {least:,} tokens. {_REMEDY}"
    return TurnEnded(outcome="failed", detail=detail, cause="overflow")


class CutPrompts:
    """Watches an agent's requests, whose text we do not see. Each is longer than the last, and so must its count be."""

    def __init__(self) -> None:
        self._counts: deque[tuple[str, int]] = deque(maxlen=_EQUAL_COUNTS)

    def see(self, usage: TokensUsed) -> TurnEnded | None:
        """The ending, once the count has stood still at the size of a window."""
        if usage.context is None:  # a sub-agent has a context of its own
            return None
        count = (usage.model, usage.input)
        self._counts.append(count)
        windows, rest = divmod(usage.input + _KEPT_TOKENS, _SMALLEST_WINDOW)
        if self._counts.count(count) < _EQUAL_COUNTS or not windows or rest > 2 * _KEPT_TOKENS:
            return None
        detail = f"the server cuts each prompt to {usage.input:,} tokens, so the agent misses its instructions."
        return TurnEnded(outcome="rejected", detail=f"{detail} {_REMEDY}")
