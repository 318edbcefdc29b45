"""What became of each screenshot."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from signoff.core.text import count, one_line
from signoff.tools.visual.pixels import Difference, UnreadableError, difference
from signoff.tools.visual.plan import Shot

Status = Literal["passed", "differs", "missing", "error"]
_WORDS: dict[Status, str] = {
    "passed": "passed",
    "differs": "changed",
    "missing": "without a baseline",
    "error": "not compared",
}


@dataclass(frozen=True)
class Taken:
    shot: Shot
    png: bytes | None = None
    problem: str = ""
    """Why there is no picture."""


@dataclass(frozen=True)
class Result:
    shot: Shot
    status: Status
    reason: str
    baseline: bytes | None = None
    actual: bytes | None = None
    difference: Difference | None = None

    @property
    def passed(self) -> bool:
        return self.status == "passed"

    @property
    def pictures(self) -> dict[str, bytes]:
        """The pictures that are worth a look. Of a page that has not changed at all, one is enough."""
        diff = self.difference and self.difference.picture
        found = {"baseline": self.baseline if diff else None, "actual": self.actual, "diff": diff}
        return {kind: png for kind, png in found.items() if png}


def judge(taken: Taken, baseline: bytes | None) -> Result:
    shot = taken.shot
    route = taken.shot.route
    if not taken.png:
        return Result(shot, "error", plain(taken.problem))
    if baseline is None:
        return Result(shot, "missing", "there is no baseline", actual=taken.png)
    try:
        found = difference(baseline, taken.png, route.tolerance)
    except UnreadableError as error:
        return Result(shot, "error", str(error), actual=taken.png)
    reason = f"{found.percent:.3g}% of the pixels differ ({found.pixels:,}), and {route.threshold:g}% may"
    if resized := found.old_size != found.new_size:
        reason = "the page is {}x{}, and was {}x{}".format(*found.new_size, *found.old_size)
    status: Status = "differs" if resized or found.percent > route.threshold else "passed"
    return Result(shot, status, reason if found.pixels else "no pixel differs", baseline, taken.png, found)


def summary(results: Sequence[Result]) -> str:
    tally = Counter(result.status for result in results)
    parts = (f"{tally[status]} {words}" for status, words in _WORDS.items() if tally[status])
    return f"{count(len(results), 'screenshot')}: {', '.join(parts)}"


def plain(text: str) -> str:
    """One line that a terminal, XML and UTF-8 can all hold, whatever a page or a server has said."""
    return one_line("".join(letter if letter.isprintable() else " " for letter in text), 600)
