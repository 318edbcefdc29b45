"""Tells, with no model, when an agent's calls within one turn go round in circles."""

import re
from collections import Counter, deque
from dataclasses import dataclass, field

from signoff.core.events import ToolCalled, ToolReturned
from signoff.core.limits import Limits
from signoff.core.text import digest, one_line

# What differs between two runs of the same tests: timings, addresses, and the numbers of temporary folders.
_NOISE = re.compile(
    r"\d+(?:\.\d+)? ?(?:[mµn]?s|seconds?)\b|duration_ms:? [\d.]+|\d\d:\d\d:\d\d(?:[.,]\d+)?"
    r"|\b0x[0-9a-f]{6,}|/tmp/[\w./-]+|\(\d{3,}\) panicked"
)
_TEST_REPORT = re.compile(r"\b(?:pass|passed|fail|failed|ok)\b", re.IGNORECASE)
_LOOKS_IN = re.compile(r"\b(?:wait|ps|pgrep|jobs|curl|kill -0)\b|/proc/|\.(?:log|pid|out)\b|(?<!git )status|^tail ")
_ONLY_SLEEPS = re.compile(r"\s*sleep [\d.]+\w?\s*")
_EDITS = re.compile(r"^(?:edit|write|apply_patch|fileChange) |\bsed -i|\btee\b|(?<![\d&])>>? ?(?!/dev/)[\w./]")
_SLEEPS = re.compile(r"\bsleep\b", re.IGNORECASE)
_UNDER_WAY = re.compile(r"\b(?:running|in.progress|pending|queued|not (?:yet )?(?:ready|finished))\b", re.IGNORECASE)
_STATUS_LENGTH = 300
_NO_OUTPUT = {"no", "output"}


@dataclass(frozen=True)
class Exchange:
    """A call and its result. Two are equal when the second taught the agent nothing."""

    fingerprint: str
    label: str = field(compare=False)
    failure: frozenset[str] = field(compare=False)
    """The words of its error, but for those that only quote the call."""
    edits: bool = field(compare=False)

    @classmethod
    def of(cls, call: ToolCalled, result: ToolReturned) -> "Exchange":
        noisy = not result.ok or _TEST_REPORT.search(result.output)
        output = _NOISE.sub("", result.output) if noisy else result.output
        failure = set() if result.ok else _words(output) - _words(f"{call.tool} {call.input}") - _NO_OUTPUT
        label = one_line(f"{call.tool}: {call.input}", 100)
        edits = result.ok and bool(_EDITS.search(f"{call.tool} {call.input}"))
        return cls(digest(call.tool, call.input, output), f"`{label}`", frozenset(failure), edits)


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))


def may_be_a_poll(call: ToolCalled, result: ToolReturned) -> bool:
    """Whether a call looks in on something. It is a poll if the agent also has a process running."""
    return bool(_LOOKS_IN.search(call.input)) or says_under_way(result)


def sleeps(call: ToolCalled) -> bool:
    return bool(_SLEEPS.search(call.input))


def only_sleeps(call: ToolCalled) -> bool:
    return bool(_ONLY_SLEEPS.fullmatch(call.input))


def says_under_way(result: ToolReturned) -> bool:
    return len(result.output) < _STATUS_LENGTH and bool(_UNDER_WAY.search(result.output))


class Loops:
    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._recent: deque[Exchange] = deque(maxlen=limits.loop_length * limits.loop_repeats)
        self._since_prose: deque[Exchange] = deque(maxlen=limits.storm_calls)
        self._failures = 0
        self._edits: deque[Exchange] = deque(maxlen=limits.storm_calls)

    def hear_prose(self) -> None:
        self._since_prose.clear()

    def see(self, exchange: Exchange, output: str) -> str | None:
        """What has been repeated, once it is a loop."""
        same_failure = bool(self._recent) and self._recent[-1].failure == exchange.failure
        self._failures = (self._failures * same_failure + 1) if exchange.failure else 0
        if exchange.edits and exchange not in self._edits:  # the same tests are worth running again
            self._edits.append(exchange)
            self._since_prose.clear()
        self._recent.append(exchange)
        self._since_prose.append(exchange)
        return self._cycle() or self._refusals(output) or self._storm()

    def _cycle(self) -> str | None:
        times = self._limits.loop_repeats
        recent = list(self._recent)
        for length in range(1, self._limits.loop_length + 1):
            cycle = recent[-length:]
            if recent[-length * times :] == cycle * times:
                calls = ", then ".join(exchange.label for exchange in cycle)
                return f"it repeated {calls} {times} times, with the same result{'s' * (length > 1)}"
        return None

    def _refusals(self, output: str) -> str | None:
        if self._failures < self._limits.max_refused_calls:
            return None
        last = f"{self._recent[-1].label}: {one_line(output, 200)}"
        return f"{self._failures} calls in a row failed in the same way, last {last}"

    def _storm(self) -> str | None:
        size = self._limits.storm_calls
        counts = Counter(self._since_prose)
        if len(self._since_prose) < size or len(counts) * 2 >= size:
            return None
        [(commonest, times)] = counts.most_common(1)
        return (
            f"only {len(counts)} of its last {size} calls were different; it repeated {commonest.label} {times} times"
        )
