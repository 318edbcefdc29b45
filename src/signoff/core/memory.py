"""What a run teaches later runs in its project, and which lessons bear on a new protocol. No model is asked."""

import math
import re
from collections import Counter
from collections.abc import Sequence

from signoff.core.events import Lesson
from signoff.core.journal import directions, setbacks
from signoff.core.protocol.model import Protocol
from signoff.core.state import State
from signoff.core.text import one_line, some

_SETBACKS_KEPT = 3
_STEM = 6
# English, and what every protocol and every lesson holds.
_COMMON = """
    about add all also and any are but can check each every fail fails failed failing fix for from has have into
    its make must not now only pass passed passes passing should target test tests than that the then there this turn
    use was when with work works edited claim refused exited python pytest signed off changes last step
"""


def lessons_of(state: State) -> list[Lesson]:
    """What a run teaches later ones. An outage or a cancelled run says nothing about the project, but its turns may."""
    goal = one_line(" ".join(target.text for target in state.protocol.targets), 300)
    ended = state.ended
    found = [(False, text) for text in setbacks(state.progress.journal)[-_SETBACKS_KEPT:]]
    last = "".join(f" Last step: {direction}" for direction in directions(state.progress.journal)[-1:])
    if ended and ended.status == "done":
        found.append((True, f"Signed off with changes to {some(state.work.changed) or 'no file'}.{last}"))
    elif ended and ended.status in ("blocked", "stalled", "unverified", "exhausted") and state.progress.turns:
        found.append((False, f"Ended {ended.status}. {one_line(ended.reason, 400)}{last}"))
    return [Lesson(goal=goal, worked=worked, text=one_line(text, 800)) for worked, text in found]


def most_relevant(newest_first: Sequence[Lesson], protocol: Protocol, limit: int) -> list[Lesson]:
    """The lessons that share most words with the protocol. A word counts for more when few lessons have it."""
    wanted = _terms(" ".join([protocol.input, *(target.text for target in protocol.targets)]))
    terms = {lesson: _terms(f"{lesson.goal} {lesson.text}") for lesson in newest_first}
    spread = Counter(term for found in terms.values() for term in found)
    scores = {
        lesson: math.fsum(math.log(1 + len(terms) / spread[term]) for term in found & wanted)
        for lesson, found in terms.items()
        if found & wanted
    }
    return sorted(scores, key=lambda lesson: -scores[lesson])[:limit]


def _terms(text: str) -> set[str]:
    """Scripts that have no spaces are matched by pairs of characters."""
    words = set(re.findall(r"[^\W\d_]{3,}", text.lower())).difference(_COMMON.split())
    return {word.removesuffix("s")[:_STEM] for word in words} | set(re.findall(r"(?=([\u3040-\u9fff]{2}))", text))
