"""The state of a run, in parts. `fold.py` builds it from the run's events."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from signoff.core import events as e
from signoff.core.child_runs import ChildRuns
from signoff.core.findings import Finding, RestrictionStatus, TargetStatus
from signoff.core.journal import Turn
from signoff.core.limits import Limits
from signoff.core.origin import Assignment, Branch, Remote
from signoff.core.protocol.model import Protocol
from signoff.core.state.clock import Clock
from signoff.core.state.conversation import Conversation
from signoff.core.state.progress import Planning, Progress
from signoff.core.state.reviews import Consent, HiddenTests, Reviews
from signoff.core.state.usage import Usage
from signoff.core.state.work import Work


@dataclass
class State:
    # What the run was started with
    protocol: Protocol
    workspace: str
    limits: Limits
    settings: dict[str, Any]
    clock: Clock
    mode: e.Mode = "run"
    parent: str | None = None
    assignment: Assignment | None = None
    remote: Remote | None = None
    branch: Branch | None = None
    follows: str | None = None
    notifies: bool = False

    # What has happened since
    turn: Turn | None = None
    """The newest one."""
    work: Work = field(default_factory=Work)
    conversation: Conversation = field(default_factory=Conversation)
    planning: Planning = field(default_factory=Planning)
    progress: Progress = field(default_factory=Progress)
    reviews: Reviews = field(default_factory=Reviews)
    hidden_tests: HiddenTests = field(default_factory=HiddenTests)
    consent: Consent = field(default_factory=Consent)
    child_runs: ChildRuns = field(default_factory=ChildRuns)
    usage: Usage = field(default_factory=Usage)
    notices: list[str] = field(default_factory=list)
    amendments: list[e.Amended] = field(default_factory=list)
    amendments_heard: int = 0
    """How many of those the agent has had a turn under."""
    commit: str = ""
    """The commit that holds the work, once Signoff has made one in the user's repository."""
    cloned_on: str = ""
    published: e.Published | None = None
    ended: e.RunEnded | None = None

    @property
    def has_agent(self) -> bool:
        return self.mode not in ("verify", "fix")

    @property
    def has_judge(self) -> bool:
        launch = self.conversation.launch
        return bool(launch and launch.judge)

    @property
    def system_choice(self) -> str:
        return str(self.settings.get("system", "auto"))

    @property
    def time_left(self) -> float:
        """Seconds of the time budget, as of the newest event."""
        return self.limits.max_time - self.clock.elapsed

    @property
    def all_turns(self) -> int:
        return self.progress.turns + self.child_runs.turns

    @property
    def ends_with_a_merge(self) -> bool:
        """Whether a sign-off is written to the user's folder. Other work goes to a parent, a branch or a tracker."""
        return self.work.on_copy and not self.parent and not self.branch and self.mode not in ("verify", "deliver")

    @property
    def applied(self) -> bool:
        """Whether the work, as it stands, is in the user's folder."""
        work = self.work
        if self.mode == "verify":
            return True
        if not work.checkpoints or self.remote or work.in_folder.tree != work.latest.tree:
            return False
        return bool(work.differing or work.folder.merged)

    @property
    def holds_a_part(self) -> bool:
        """Whether the user has picked some of the work's files for their folder, and not the rest."""
        work = self.work
        if not work.folder.writes or not work.folder.writes[-1].is_partial:
            return False
        return work.in_folder.tree not in (work.start.tree, work.latest.tree)

    @property
    def targets(self) -> tuple[TargetStatus, ...]:
        if self.reviews.ruling:
            return self.reviews.ruling.targets
        targets = self.protocol.targets
        if self.mode == "fix" and (tidied := self.reviews.tidied):
            state: Literal["passing", "unmet"] = "passing" if tidied.ok else "unmet"
            return tuple(TargetStatus(text=t.text, state=state, evidence=tidied.summary) for t in targets if t.check)
        return tuple(TargetStatus(text=t.text, state="unmet", evidence="not checked yet") for t in targets)

    @property
    def restrictions(self) -> tuple[RestrictionStatus, ...]:
        if self.reviews.ruling and self.reviews.ruling.restrictions:
            return self.reviews.ruling.restrictions
        return tuple(RestrictionStatus(text=text) for text in self.protocol.restrictions)

    @property
    def tests_passing(self) -> int:
        """How many tests pass in the targets' own checks."""
        results = self.reviews.results
        return sum(results[command].tally.get("passed", 0) for command in self.protocol.commands if command in results)

    def numbered(self, findings: Sequence[Finding]) -> list[Finding]:
        """Give each suspicion its number, and the answer that it already has."""
        hidden_tests_pass = self.hidden_tests.passed_on == self.work.latest.tree
        return self.reviews.suspicions.numbered(findings, hidden_tests_pass=hidden_tests_pass)
