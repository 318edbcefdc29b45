"""Shows a run as it goes: lines that scroll by and, in a terminal, a live panel below them."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress

from rich.console import Group, RenderableType
from rich.live import Live
from rich.rule import Rule
from rich.spinner import Spinner
from rich.text import Text

from signoff.core import events as e
from signoff.core.state import State
from signoff.core.text import duration, escaped, one_line, some
from signoff.supervisor.reports import views
from signoff.supervisor.reports.lines import activity
from signoff.ui.cli.console import console, styled
from signoff.ui.cli.lines import describe
from signoff.ui.cli.summary import target_line

_MAX_TARGETS_SHOWN = 10


class ProgressDisplay:
    def __init__(self, *, verbose: bool, quiet: bool) -> None:
        self._console, self._verbose, self._quiet = console(stderr=True), verbose, quiet
        self._spinner = Spinner("dots", style="cyan")
        self._activity = "starting the engine"
        self._targets: list[Text] = []
        self._is_in_baseline = False
        self._figures, self._clock_zero = "", time.time()

    @contextmanager
    def shown(self, run: str, state: State) -> Iterator[None]:
        if not self._quiet:
            self._print(styled(("run       ", "dim"), (run, "bold"), f" in {escaped(state.workspace)}"))
            for number, target in enumerate(state.protocol.targets, 1):
                self._print(styled((f"target {number:<3}", "dim"), one_line(target.text, 200)))
                check = one_line(target.check or "none, so the judge decides", 200)
                if target.bound:
                    check += " (the project's test command, as the target names none)"
                self._print(styled((f"{'':<10}check: {check}", "dim")))
            if state.protocol.commands:
                self._print(styled((f"{'tests':<10}", "dim"), _test_policy(state)))
        self._activity = views.reason("queued", state) if state.clock.queued else self._activity
        self._refresh(state)
        wants_panel = self._console.is_terminal and not self._console.is_dumb_terminal and not self._quiet
        live = Live(console=self._console, get_renderable=self._panel, transient=True, refresh_per_second=8)
        with live if wants_panel else nullcontext():
            yield

    def __call__(self, event: e.Event, state: State) -> None:
        self._activity = activity(event, state.clock.now) or self._activity
        self._refresh(state)
        if isinstance(event, e.RunEnded) or (self._quiet and not isinstance(event, e.Launched)):
            return
        if isinstance(event, e.CheckStarted) and state.reviews.baseline is None and not self._is_in_baseline:
            self._is_in_baseline = True
            self._print(styled(("Before any work" if state.has_agent else "Before the change", "bold")))
        if isinstance(event, e.BaselineTaken) and state.mode == "verify":
            self._print(styled(("With the change", "bold")))
        if line := describe(event, state.clock.now, verbose=self._verbose):
            self._print(line)

    def _print(self, line: Text) -> None:
        with suppress(OSError):  # the terminal may have been closed
            self._console.print(line, soft_wrap=True)

    def _refresh(self, state: State) -> None:
        """Copy what the panel shows out of the state, because another thread draws the panel."""
        usage, turn = state.usage, state.turn
        self._targets = [target_line(n, target) for n, target in enumerate(state.targets[:_MAX_TARGETS_SHOWN], 1)]
        position = f"turn {turn.number} of {state.limits.max_turns}" if turn and turn.phase == "build" else "preparing"
        self._figures = f"{position} · {usage.tokens:,} tokens · {views.cost(usage)}"
        if state.conversation.context.tokens:
            self._figures += f" · context {state.conversation.context.percent(state.limits):.0f}%"
        self._clock_zero = state.clock.now - state.clock.elapsed

    def _panel(self) -> RenderableType:
        self._spinner.update(text=styled(one_line(self._activity, max(self._console.width - 4, 20))))
        footer = styled((f"{duration(time.time() - self._clock_zero)} · {self._figures}", "dim"))
        return Group(Rule(style="dim"), *self._targets, self._spinner, footer)


def _test_policy(state: State) -> str:
    if globs := state.settings.get("tests_may_change"):
        return f"may change: {some(globs, len(globs))}"
    if state.settings.get("judge", True):
        return "may change only as the protocol asks; to allow more, pass --tests-may-change GLOB"
    return "must pass as they are now; if the work changes tested behaviour, pass --tests-may-change GLOB"
