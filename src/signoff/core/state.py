"""The state of a run: a fold of its events. Folding one costs the same in turn 500 as in turn 5."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import singledispatchmethod
from typing import Any, Literal

from signoff.core import events as e
from signoff.core.child_runs import ChildRuns
from signoff.core.context_usage import ContextUsage
from signoff.core.findings import CommandResult, Finding, RestrictionStatus, TargetStatus
from signoff.core.folder import FolderRecord
from signoff.core.journal import JournalEntry, Standing, Turn
from signoff.core.limits import Limits
from signoff.core.origin import Assignment, Remote
from signoff.core.outages import Outages
from signoff.core.protocol.model import Protocol
from signoff.core.suspicions import Suspicions
from signoff.core.text import one_line
from signoff.core.usage import Usage
from signoff.core.verdict import Verdict

_LEAVE_THE_QUEUE = (e.Dequeued, e.RunResumed, e.RunEnded)


@dataclass
class Streaks:
    """What has happened in a row."""

    refusals: int = 0
    unreadable: int = 0
    unchanged: int = 0
    rejections: int = 0
    looped: int = 0
    """Turns that were cut short as loops, and brought no new tree."""
    rebases: int = 0
    """Times that signed-off work found the user's folder changed."""


@dataclass
class State:
    protocol: Protocol
    workspace: str
    limits: Limits
    settings: dict[str, Any]
    started_at: float
    now: float
    mode: e.Mode = "run"
    parent: str | None = None
    assignment: Assignment | None = None
    remote: Remote | None = None
    cloned_on: str = ""
    published: e.Published | None = None
    child_runs: ChildRuns = field(default_factory=ChildRuns)
    on_copy: bool = False
    elapsed: float = 0.0
    queued: bool = False
    ended: e.RunEnded | None = None
    launch: e.Launched | None = None
    system: e.SystemSet | None = None
    session: e.SessionOpened | None = None
    usage: Usage = field(default_factory=Usage)
    notices: list[str] = field(default_factory=list)
    context: ContextUsage = field(default_factory=ContextUsage)
    outages: Outages = field(default_factory=Outages)
    waiting: tuple[float, e.Waiting] | None = None
    """Since when, and for what."""
    messages: list[str] = field(default_factory=list)
    heard: int = 0
    """How many of the user's messages the agent has had a turn to act on."""
    lessons: tuple[e.Lesson, ...] = ()

    rules: e.IgnoreRules = field(default_factory=e.IgnoreRules)
    checkpoints: list[e.Snapshot] = field(default_factory=list)
    trees_seen: set[str] = field(default_factory=set)
    differing: set[str] = field(default_factory=set)
    touched: set[str] = field(default_factory=set)
    user_edits: dict[int, tuple[str, ...]] = field(default_factory=dict)
    """What the user changed between a stop and a resume, by position in `checkpoints`."""
    bases: dict[int, e.Snapshot] = field(default_factory=dict)
    """What the work is compared with once the user's folder has moved on, from each position in `checkpoints`."""
    set_aside_at: dict[str, int] = field(default_factory=dict)
    """By the id of a snapshot that was rejected or put back, the newest position in `checkpoints` at that time."""
    rebased: tuple[str, ...] = ()
    """The files that the user has changed since the agent's last turn."""
    conflicts: tuple[str, ...] = ()
    """Files in which the user's changes and the work have collided."""
    dropped_patch: str = ""
    """The part of the work that such a collision has displaced."""
    conflicts_are_new: bool = False
    """The agent has had no turn to settle them."""
    folder: FolderRecord = field(default_factory=FolderRecord)

    turn: Turn | None = None
    turns: int = 0
    before_turn: int = 0
    """The position in `checkpoints` from which the work that is not yet reviewed began."""
    rejected: list[e.Rejected] = field(default_factory=list)
    research: str | None = None
    plan_rounds: int = 0
    plan: str = ""
    critique: str = ""
    work_left: int = 0
    """From 1 to 10, as the judge has rated it since the last planning round."""
    journal: list[JournalEntry] = field(default_factory=list)
    streaks: Streaks = field(default_factory=Streaks)
    most_met: int = 0
    most_passing: int = 0
    calls: int = 0

    baseline: dict[str, CommandResult] | None = None
    results: dict[str, CommandResult] = field(default_factory=dict)
    unmet_gates: tuple[int, ...] = ()
    """At the start."""
    suite: e.SuiteRan | None = None
    tidied: e.Tidied | None = None
    verdict: Verdict | None = None
    verdicts: dict[str, Verdict] = field(default_factory=dict)
    review: e.Reviewed | None = None
    suspicions: Suspicions = field(default_factory=Suspicions)

    hidden: e.Snapshot | None = None
    hidden_tests_passed: str = ""
    """The tree on which the user's hidden tests last passed."""
    hidden_failures: tuple[str, ...] = ()
    examined: bool = False
    examiner: e.Snapshot | None = None
    """The starting tree, with the tests that the examiner wrote."""
    examiners_base: e.Snapshot | None = None

    approvals: list[e.Approved] = field(default_factory=list)
    accepted: dict[str, e.Snapshot] = field(default_factory=dict)
    """Files that the user has approved or edited, and the snapshot that holds that version."""
    freed: set[str] = field(default_factory=set)

    @classmethod
    def fold(cls, entries: Iterable[tuple[float, e.Event]]) -> "State":
        rest = iter(entries)
        at, first = next(rest)
        assert isinstance(first, e.RunStarted)
        state = cls(first.brief, first.workspace, first.limits, first.settings, started_at=at, now=at, mode=first.mode)
        state.parent, state.child_runs.tasks = first.parent, first.tasks
        state.assignment, state.remote = first.assignment, first.remote
        state.on_copy = bool(first.parent) or first.mode in ("evolve", "deliver")  # these never work in place
        for at, event in rest:
            state.apply(event, at)
        return state

    def apply(self, event: e.Event, at: float) -> None:
        is_late = isinstance(event, e.RunResumed | e.Undone | e.Approved) or getattr(event, "late", False)
        is_late |= isinstance(event, e.Applied) and not event.at_sign_off
        if not (self.ended or self.queued or is_late):
            self.elapsed += max(0.0, at - self.now)
        self.queued = isinstance(event, e.Queued) or (self.queued and not isinstance(event, _LEAVE_THE_QUEUE))
        self.now = at
        if not isinstance(event, e.UserSaid | e.Noticed | e.SystemChosen):
            self.waiting = (at, event) if isinstance(event, e.Waiting) else None
        self.child_runs.apply(event)
        self._apply(event)

    @property
    def start(self) -> e.Snapshot:
        """The tree without the work."""
        return self.base_at(len(self.checkpoints))

    def base_at(self, position: int) -> e.Snapshot:
        earlier = [base for since, base in self.bases.items() if since <= position]
        return earlier[-1] if earlier else self.checkpoints[0]

    @property
    def in_folder(self) -> e.Snapshot:
        """The version of the work that the user's folder has."""
        return self.folder.holds or (self.start if self.on_copy else self.latest)

    @property
    def applied(self) -> bool:
        """Whether the work, as it stands, is in the user's folder."""
        if self.mode == "verify":
            return True
        if not self.checkpoints or self.remote or self.in_folder.tree != self.latest.tree:
            return False
        return bool(self.differing or self.folder.merged)

    @property
    def ends_with_a_merge(self) -> bool:
        """Other runs on a copy hand their work to a parent or a tracker, or make none."""
        return self.on_copy and not self.parent and self.mode not in ("verify", "deliver")

    @property
    def latest(self) -> e.Snapshot:
        return self.checkpoints[-1]

    @property
    def changed(self) -> list[str]:
        """Files that differ from the start because of the run, not because the user edited them meanwhile."""
        return sorted(self.differing & self.touched)

    @property
    def time_left(self) -> float:
        """Seconds of the time budget, as of the newest event."""
        return self.limits.max_time - self.elapsed

    @property
    def all_turns(self) -> int:
        return self.turns + self.child_runs.turns

    @property
    def has_agent(self) -> bool:
        return self.mode not in ("verify", "fix")

    @property
    def system_choice(self) -> str:
        return str(self.settings.get("system", "auto"))

    @property
    def has_judge(self) -> bool:
        return bool(self.launch and self.launch.judge)

    @property
    def targets(self) -> tuple[TargetStatus, ...]:
        if self.review:
            return self.review.targets
        if self.mode == "fix" and self.tidied:
            state: Literal["passing", "unmet"] = "passing" if self.tidied.ok else "unmet"
            checked = (target for target in self.protocol.targets if target.check)
            return tuple(TargetStatus(text=one.text, state=state, evidence=self.tidied.summary) for one in checked)
        return tuple(
            TargetStatus(text=t.text, state="unmet", evidence="not checked yet") for t in self.protocol.targets
        )

    @property
    def restrictions(self) -> tuple[RestrictionStatus, ...]:
        if self.review and self.review.restrictions:
            return self.review.restrictions
        return tuple(RestrictionStatus(text=text) for text in self.protocol.restrictions)

    @property
    def tests_passing(self) -> int:
        return sum(
            result.tally.get("passed", 0)
            for result in self.results.values()
            if result.command in self.protocol.commands
        )

    def at_start(self, command: str) -> CommandResult:
        assert self.baseline
        return self.baseline[command]

    def numbered(self, findings: Sequence[Finding]) -> list[Finding]:
        return self.suspicions.numbered(findings, hidden_tests_pass=self.hidden_tests_passed == self.latest.tree)

    def passed_at_start(self, command: str) -> bool:
        return bool(self.baseline and command in self.baseline and self.baseline[command].passed)

    @singledispatchmethod
    def _apply(self, event: e.Event) -> None:
        """Events with no handler matter only to the views."""

    @_apply.register
    def _resumed(self, event: e.RunResumed) -> None:
        # A person has read why the run gave up, and wants another try. After a crash the counts stand.
        if self.ended and self.ended.status not in ("cancelled", "exhausted"):
            self.streaks = Streaks()
            if self.turn and (self.turn.reviewed or not self.turn.counts):
                self.turn = None
        if event.settings.get("engine") != self.settings.get("engine"):
            self.session = None
        if self.ended or event.settings != self.settings:  # the key, the quota or the model may be new
            self.outages = Outages()
        if self.ended:
            self.child_runs.reopen()
        self.folder.obstacle = None
        self.elapsed += event.unlogged
        self.ended, self.published, self.limits, self.settings = None, None, event.limits, event.settings

    @_apply.register
    def _opened(self, event: e.WorkspaceOpened) -> None:
        self.rules, self.checkpoints, self.trees_seen = event.rules, [event.snapshot], {event.snapshot.tree}
        self.hidden, self.on_copy = event.hidden, self.on_copy or event.on_copy

    @_apply.register
    def _launched(self, event: e.Launched) -> None:
        self.launch = event

    @_apply.register
    def _system_chosen(self, event: e.SystemChosen) -> None:
        self.settings = {**self.settings, "system": event.name}  # so that a resume keeps it

    @_apply.register
    def _system_set(self, event: e.SystemSet) -> None:
        self.system = event

    @_apply.register
    def _baseline(self, event: e.BaselineTaken) -> None:
        self.baseline = {result.command: result for result in event.results}
        self.most_passing, self.unmet_gates = self.tests_passing, event.unmet_gates

    @_apply.register
    def _session(self, event: e.SessionOpened) -> None:
        self.session, self.context = event, ContextUsage()

    @_apply.register
    def _compacted(self, event: e.Compacted) -> None:
        self.context = ContextUsage(window=self.context.window, floor=None)

    @_apply.register
    def _filled(self, event: e.ContextFilled) -> None:
        self.context.announced = event.tokens

    @_apply.register
    def _user_said(self, event: e.UserSaid) -> None:
        self.messages.append(event.text)

    @_apply.register
    def _steered(self, event: e.Steered) -> None:
        if self.turn:
            self.turn.steered = event.messages

    @_apply.register
    def _recalled(self, event: e.Recalled) -> None:
        self.lessons = event.lessons

    @_apply.register
    def _handed_in(self, event: e.WorkersFinished) -> None:
        self._put_up_for_review(event.account)

    def _put_up_for_review(self, words: str) -> None:
        """For work that no single turn has made."""
        ending, touched = e.TurnEnded(outcome="completed"), tuple(self.changed)
        self.turn = Turn("build", 0, "", words=words, ending=ending, saved=True, changed_files=True, touched=touched)

    def _set_aside(self, event: e.PutBack | e.Rejected) -> None:
        self.set_aside_at[event.snapshot.id] = len(self.checkpoints) - 1
        if not self.on_copy:
            self.folder.save(event.snapshot, event.paths)

    def _review_again(self, turn: Turn) -> None:
        turn.reviewed = False
        self.journal.pop()

    @_apply.register
    def _merged(self, event: e.Merged) -> None:
        if self.mode == "evolve" and not event.conflicts:  # how store format 1 logged the merge at a sign-off
            self.folder.holds, self.folder.merged = self.latest, True

    @_apply.register
    def _rebased(self, event: e.Rebased) -> None:
        has_moved = event.base.tree != self.start.tree or event.snapshot.tree != self.latest.tree
        if self.turn and (self.turn.reviewed or has_moved):
            self.before_turn = len(self.checkpoints)  # a rollback must not take the user's changes away
        self.checkpoints.append(event.snapshot)
        self.bases[len(self.checkpoints) - 1], self.rules, self.folder.holds = event.base, event.rules, event.holds
        self.differing = set(event.now_differ)
        self.touched.update(event.now_differ)
        self.rebased = tuple(sorted({*self.rebased, *event.paths}))
        if event.conflicts:
            self.conflicts, self.conflicts_are_new = tuple(sorted({*self.conflicts, *event.conflicts})), True
            self.dropped_patch = event.dropped_patch
        if not has_moved:
            return
        self.baseline, self.suite = None, None
        if self.review and self.review.signed_off:  # that sign-off was for other files
            self.review, self.folder.merged = None, False
            self.streaks.rebases += 1
            if self.turn and self.turn.reviewed:
                self._review_again(self.turn)
            elif not self.turn:
                self._put_up_for_review(self.journal[-1].words if self.journal else "")

    @_apply.register
    def _rejected(self, event: e.Rejected) -> None:
        assert self.turn
        self.turn.rejected = event
        self.rejected.append(event)
        self._set_aside(event)

    @_apply.register
    def _turn_started(self, event: e.TurnStarted) -> None:
        if not self.turn or self.turn.reviewed:
            self.before_turn = len(self.checkpoints) - 1
        self.streaks.rebases, self.folder.merged = 0, False
        self.turn = Turn(
            event.phase, event.number, event.prompt, "backup" if event.backup else "main", len(self.messages)
        )

    @_apply.register
    def _called(self, event: e.ToolCalled) -> None:
        self.calls += 1

    @_apply.register
    def _said(self, event: e.AgentSaid) -> None:
        if self.turn:
            self.turn.words = event.text

    @_apply.register
    def _used(self, event: e.TokensUsed) -> None:
        self.usage.add(event)
        if event.context:
            self.context.read(event.context, event.window)

    @_apply.register
    def _turn_ended(self, event: e.TurnEnded) -> None:
        assert self.turn
        self.turn.ending = event
        self.outages.note(self.turn.model_role, event, self.now)

    @_apply.register
    def _checkpointed(self, event: e.Checkpointed) -> None:
        moved = event.snapshot.tree != self.latest.tree
        self.checkpoints.append(event.snapshot)
        self.differing = self.differing.union(event.now_differ).difference(event.differ_no_more)
        self.touched.update(event.touched)
        if event.by_user:
            edits = self.user_edits[len(self.checkpoints) - 1] = tuple(set(event.by_user) - self.folder.written)
            self.accepted |= dict.fromkeys(edits, event.snapshot)
        if not self.on_copy:
            self.folder.holds = None
        if moved:
            self.suite = None
        if moved and self.review and self.review.signed_off:
            self.review = None  # that sign-off was for other files
        if self.turn and self.turn.ending and not self.turn.saved:
            self.turn.saved, self.turn.changed_files, self.turn.touched = True, moved, event.touched
            if moved:
                self.outages.note_progress(self.turn.model_role)
            if self.turn.counts and self.turn.phase == "build":
                self.turns, self.heard = self.turns + 1, self.turn.heard
                self.rebased, self.conflicts_are_new = (), False
            elif self.turn.counts and self.turn.phase == "research":
                self.research, self.turn = self.turn.words, None
            elif self.turn.counts and self.turn.phase == "examine":
                self.examined, self.turn = True, None  # the agent learns nothing of that turn

    @_apply.register
    def _put_back(self, event: e.PutBack) -> None:
        if event.why != "untracked":  # that only brings files back
            self._set_aside(event)
        if self.turn and event.why == "protected":
            self.turn.put_back = event.paths
        elif self.turn and event.why == "untracked":
            self.turn.undeleted = event.paths
        elif event.why == "examiner":
            self.examiner, self.examiners_base = event.snapshot, self.start

    @_apply.register
    def _hidden_ran(self, event: e.HiddenRan) -> None:
        self.hidden_failures = event.failed
        if not event.by_examiner:
            self.hidden_tests_passed = self.latest.tree if event.ok else ""

    @_apply.register
    def _approved(self, event: e.Approved) -> None:
        self.approvals.append(event)
        for path in event.paths:
            self.accepted[path] = self.latest
        self.freed.update(event.freed)
        self.suspicions.answers |= dict.fromkeys(event.suspicions, "a person")
        if self.turn and self.turn.reviewed and self.turn.phase == "build":  # it may need no further turn
            self.turn.approved = True
            self._review_again(self.turn)

    @_apply.register
    def _suite_ran(self, event: e.SuiteRan) -> None:
        self.suite = event

    @_apply.register
    def _tidied(self, event: e.Tidied) -> None:
        self.tidied = event
        if self.turn:
            self.turn.tidied = event

    @_apply.register
    def _rolled_back(self, event: e.RolledBack) -> None:
        assert self.turn
        self.turn.rolled_back = True

    @_apply.register
    def _merge_blocked(self, event: e.MergeBlocked) -> None:
        self.folder.obstacle = event

    @_apply.register
    def _ran(self, event: e.CommandRan) -> None:
        self.results[event.result.command] = event.result

    @_apply.register
    def _judged(self, event: e.Judged) -> None:
        self.verdict = event.verdict
        if event.verdict.readable:
            self.verdicts[event.case] = event.verdict

    @_apply.register
    def _plan_reviewed(self, event: e.PlanReviewed) -> None:
        assert self.turn
        self.plan_rounds, self.work_left = self.plan_rounds + 1, 0
        self.plan, self.critique = self.turn.words or self.plan, event.critique
        self._close_turn("plan written")

    @_apply.register
    def _reviewed(self, event: e.Reviewed) -> None:
        self.review, streaks = event, self.streaks
        met = sum(target.state != "unmet" for target in event.targets)
        refused = event.claimed and not event.signed_off
        is_record = met > self.most_met or self.tests_passing > self.most_passing
        streaks.refusals = (0 if is_record else streaks.refusals) + 1 if refused else 0
        streaks.rejections = streaks.rejections + 1 if self.turn and self.turn.rejected else 0
        only_judge_missing = not any(finding.kind == "proof" for finding in event.findings)
        unreadable = self.has_judge and self.verdict and not self.verdict.readable and only_judge_missing
        streaks.unreadable = streaks.unreadable + 1 if unreadable else 0
        streaks.unchanged = streaks.unchanged + 1 if self.latest.tree in self.trees_seen else 0
        streaks.looped = streaks.looped + 1 if streaks.unchanged and self.turn and self.turn.went_in_circles else 0
        self.most_met, self.most_passing = max(met, self.most_met), max(self.tests_passing, self.most_passing)
        # A failing check sends the agent back to the code, and only the judge sends it back to the plan.
        is_rated = self.verdict and only_judge_missing and not event.signed_off
        self.work_left = self.verdict.complexity if self.verdict and is_rated else 0
        self.suspicions.remember(event.findings)
        self.trees_seen.add(self.latest.tree)
        headline = f"{'claim refused' if refused else 'not done'}: {'; '.join(event.objections)}".rstrip(": ")
        if self.turn and self.turn.rejected:
            headline, refused = f"rolled back: {self.turn.rejected.reason}", True
        self._close_turn("signed off" if event.signed_off else one_line(headline, 300), met, refused)

    def _close_turn(self, headline: str, met: int = 0, refused: bool = False) -> None:
        if not self.turn:
            return  # no agent made this change
        self.turn.reviewed = True
        overstated = sum(finding.overstated for finding in self.review.findings) if self.review else 0
        standing = Standing(met, self.tests_passing - overstated, self.usage.tokens)
        self.journal.append(self.turn.entry(self.now, self.latest, headline, standing, refused=refused))

    @_apply.register
    def _cloned(self, event: e.Cloned) -> None:
        self.cloned_on, self.session = event.machine, None
        if self.turn and not self.turn.saved:
            self.turn.ending, self.turn.is_lost = None, True

    @_apply.register
    def _published(self, event: e.Published) -> None:
        self.published = event

    @_apply.register
    def _noticed(self, event: e.Noticed) -> None:
        if event.text not in self.notices:
            self.notices.append(event.text)

    @_apply.register
    def _ended(self, event: e.RunEnded) -> None:
        self.ended, self.elapsed = event, self.elapsed + event.unlogged

    @_apply.register
    def _undone(self, event: e.Undone) -> None:
        self.folder.note(event, self.in_folder, event.holds or self._held_after(event))

    def _held_after(self, event: e.Undone) -> e.Snapshot:
        """Store format 1 does not say which version of the work a write has left in the folder."""
        if event.applied:
            return self.latest
        return self.folder.held_before.get(event.after.id) or (self.start if self.on_copy else event.after)

    @_apply.register
    def _applied(self, event: e.Applied) -> None:
        self.folder.note(event, self.in_folder, event.holds)
        self.folder.merged |= event.at_sign_off
