"""What the reviews of a run have found, and what a person has agreed to."""

from dataclasses import dataclass, field

from signoff.core import events as e
from signoff.core.findings import CommandResult
from signoff.core.mutations import Untested
from signoff.core.state.suspicions import Suspicions
from signoff.core.verdict import Verdict

_TRIALS_KEPT = 30


@dataclass
class Reviews:
    baseline: dict[str, CommandResult] | None = None
    """Each command's result without the work. None until that has been taken."""
    baseline_is_reused: bool = False
    """An earlier run has measured it."""
    unmet_gates: tuple[int, ...] = ()
    """The targets with a gate whose figure did not hold without the work."""
    results: dict[str, CommandResult] = field(default_factory=dict)
    """Each command's newest result."""
    suite: e.SuiteRan | None = None
    tidied: e.Tidied | None = None
    verdict: Verdict | None = None
    verdicts: dict[str, Verdict] = field(default_factory=dict)
    """By the digest of what was judged."""
    trials: list[CommandResult] = field(default_factory=list)
    """The last commands that the judge has run, in any turn."""
    requested_changes: dict[str, dict[int, str]] = field(default_factory=dict)
    """The judge's answers about changed tests, by the digest of the question."""
    has_asked_for_tests: bool = False
    """The agent has had its one turn to test what faults have shown to be untested."""
    ruling: e.Reviewed | None = None
    """The newest one, unless it was a sign-off for other files."""
    ruled_on: str = ""
    """The tree that the newest ruling is about."""
    suspicions: Suspicions = field(default_factory=Suspicions)

    @property
    def signed_off(self) -> bool:
        return bool(self.ruling and self.ruling.signed_off)

    @property
    def untested(self) -> tuple[Untested, ...]:
        if self.ruling and self.ruling.mutations:
            return self.ruling.mutations.untested
        return ()

    def at_start(self, command: str) -> CommandResult:
        assert self.baseline
        return self.baseline[command]

    def passed_at_start(self, command: str) -> bool:
        return bool(self.baseline and command in self.baseline and self.baseline[command].passed)

    def apply(self, event: e.Event) -> None:
        match event:
            case e.BaselineTaken():
                self.baseline = {result.command: result for result in event.results}
                self.unmet_gates = event.unmet_gates
                self.baseline_is_reused = bool(event.reused_from)
            case e.CommandRan():
                self.results[event.result.command] = event.result
            case e.SuiteRan():
                self.suite = event
            case e.Tidied():
                self.tidied = event
            case e.Judged():
                self.verdict = event.verdict
                if event.verdict.readable:
                    self.verdicts[event.case] = event.verdict
                if not event.reused:
                    self.trials = [*self.trials, *event.verdict.trials][-_TRIALS_KEPT:]
            case e.ChangedTestsJudged():
                self.requested_changes[event.case] = event.requested
            case e.TurnStarted():
                self.has_asked_for_tests |= self.signed_off and bool(self.untested)
            case e.Reviewed():
                self.ruling = event
                self.suspicions.remember(event.findings)
            case e.Approved():
                self.suspicions.answers |= dict.fromkeys(event.suspicions, "a person")

    def files_have_changed(self) -> None:
        self.suite = None
        if self.signed_off:
            self.ruling = None


@dataclass
class HiddenTests:
    users: e.Snapshot | None = None
    """The folder that `--hidden` names."""
    passed_on: str = ""
    """The tree on which the user's hidden tests last passed."""
    failures: tuple[str, ...] = ()
    examined: bool = False
    """The examiner has had its turn."""
    examiner: e.Snapshot | None = None
    """`examiners_base`, with the tests that the examiner wrote."""
    examiners_base: e.Snapshot | None = None


@dataclass
class Consent:
    approvals: list[e.Approved] = field(default_factory=list)
    accepted: dict[str, e.Snapshot] = field(default_factory=dict)
    """Files that the user has approved or edited, and the snapshot that holds that version."""
    freed: set[str] = field(default_factory=set)
    """Test files that the agent may now change."""
