"""Everything that can happen in a run. The log stores these, and every view is a fold of them.

`kind` and the field names are a stored format: add to them, and never rename one without a migration.
"""

from typing import Annotated, Any, Literal

from pydantic import Field

from signoff.core.changed_tests import ChangedTest
from signoff.core.findings import CommandResult, Finding, RestrictionStatus, TargetStatus
from signoff.core.limits import Limits
from signoff.core.mutations import Mutations
from signoff.core.origin import Assignment, Branch, Remote
from signoff.core.plan import Task
from signoff.core.protocol.model import Protocol
from signoff.core.record import Record
from signoff.core.verdict import Verdict

Status = Literal["done", "failed", "unverified", "blocked", "stalled", "exhausted", "cancelled"]
Mode = Literal["run", "evolve", "swarm", "compete", "deliver", "clone", "verify", "fix"]
Phase = Literal["examine", "research", "plan", "build"]
Outcome = Literal["completed", "truncated", "cut", "failed", "limited", "rejected", "interrupted"]
"""How a turn ended: by itself; out of output tokens; cut short by us; in an error that a retry may cure;
at a rate limit; in an error that no retry cures; or together with the run."""

Cause = Literal["loop", "overflow", "key", "credit"]
"""Causes that change what comes next: repeated calls, a context that is too long, a refused key, an empty balance."""

PutBackCause = Literal["protected", "planning", "examiner", "checks", "untracked"]


class Snapshot(Record):
    id: str
    """Everything that an undo needs: files, small ignored files, modes and empty folders."""
    tree: str
    """The git tree of the files that are not ignored. It is the fingerprint of the work."""


class IgnoreRules(Record):
    """The workspace's ignore rules as they were at the start, since an agent can edit the files."""

    patterns: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """Lines in gitignore syntax, by the folder that they apply to."""
    outer: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """For the workspace and each repository inside it, the lines that come from no .gitignore of its own."""
    present: tuple[str, ...] | None = None
    """The ignored files and folders that were there. They stay ignored, whatever becomes of the rules."""
    tracked: tuple[str, ...] = ()
    """Files that match a pattern, but which the user's git tracks."""
    unseen: tuple[str, ...] = ()
    """Lines in gitignore syntax, for files that we keep from models."""


class RunStarted(Record):
    kind: Literal["run_started"] = "run_started"
    brief: Protocol
    """The protocol. Stored logs hold it under this name."""
    workspace: str
    limits: Limits
    settings: dict[str, Any] = Field(default_factory=dict)
    mode: Mode = "run"
    parent: str | None = None
    tasks: tuple[Task, ...] = ()
    """A swarm's plan, if the user gave one."""
    assignment: Assignment | None = None
    remote: Remote | None = None
    branch: Branch | None = None
    follows: str | None = None
    """The run that this one follows up."""
    notifies: bool = False
    """It had an address to notify, which is never stored."""


class RunResumed(Record):
    kind: Literal["run_resumed"] = "run_resumed"
    limits: Limits
    settings: dict[str, Any] = Field(default_factory=dict)
    unlogged: float = 0.0
    """Seconds that a killed process ran on after its last event."""
    review_has_changed: bool = False
    """The new settings ask for another review than the old, so an earlier sign-off does not stand."""


class Amended(Record):
    """A person has changed the protocol of a stopped run."""

    kind: Literal["amended"] = "amended"
    protocol: Protocol
    by: str
    changes: tuple[str, ...]


class Queued(Record):
    """The run waits for a worker. That time is not spent from its budget."""

    kind: Literal["queued"] = "queued"


class Dequeued(Record):
    kind: Literal["dequeued"] = "dequeued"


class WorkspaceOpened(Record):
    kind: Literal["workspace_opened"] = "workspace_opened"
    snapshot: Snapshot
    rules: IgnoreRules
    hidden: Snapshot | None = None
    """The user's hidden tests."""
    on_copy: bool = False
    """The run works on its own copy, and not in the user's folder."""


class Launched(Record):
    """Who takes part. The user's code goes to the model and to the judge."""

    kind: Literal["launched"] = "launched"
    engine: str
    model: str
    judge: str | None
    sandbox: str
    backup: str | None = None
    research: bool = False


class SystemChosen(Record):
    """A person has chosen the agent's system prompt, after the run began."""

    kind: Literal["system_chosen"] = "system_chosen"
    name: str


class SystemSet(Record):
    """The agent's system prompt, from here on."""

    kind: Literal["system_set"] = "system_set"
    name: str
    why: str


class BaselineTaken(Record):
    kind: Literal["baseline_taken"] = "baseline_taken"
    results: tuple[CommandResult, ...]
    unmet_gates: tuple[int, ...] = ()
    """The targets with a gate whose figure did not hold."""
    reused_from: str = ""
    """The earlier run that measured these results, if this one did not."""


class SessionOpened(Record):
    kind: Literal["session_opened"] = "session_opened"
    session: str
    replaces: str | None = None
    own_system: bool = True
    """It began with the engine's own system prompt."""


class TurnStarted(Record):
    kind: Literal["turn_started"] = "turn_started"
    phase: Phase
    number: int
    prompt: str
    backup: str | None = None
    """The backup model, if it takes this turn."""


class ToolCalled(Record):
    kind: Literal["tool_called"] = "tool_called"
    call: str
    tool: str
    input: str
    sub_agent: str = ""

    @property
    def is_a_command(self) -> bool:
        shells = ("bash", "shell", "powershell", "execute", "exec_command", "shell_command", "commandExecution")
        return self.tool in shells


class ToolReturned(Record):
    kind: Literal["tool_returned"] = "tool_returned"
    call: str
    output: str
    ok: bool
    pending: bool = False
    """The call only looked in on a process that is still running."""


class AgentSaid(Record):
    kind: Literal["agent_said"] = "agent_said"
    text: str


class TokensUsed(Record):
    kind: Literal["tokens_used"] = "tokens_used"
    by: Literal["agent", "judge"] = "agent"
    model: str
    input: int
    """All input tokens, the cached ones included."""
    cached: int = 0
    output: int
    cost: float | None = None
    """US dollars. None when the model has no known price."""
    counted: bool = True
    """False if the engine did not say how many tokens it used. The counts are then 0."""
    context: int | None = None
    window: int | None = None


class Compacted(Record):
    kind: Literal["compacted"] = "compacted"


class ContextFilled(Record):
    kind: Literal["context_filled"] = "context_filled"
    tokens: int
    window: int


class UserSaid(Record):
    kind: Literal["user_said"] = "user_said"
    text: str


class Steered(Record):
    """The engine has taken, in mid-turn, all that the user has said up to this many messages."""

    kind: Literal["steered"] = "steered"
    messages: int


class MessagesRead(Record):
    """The oldest `Steered` messages that were still waiting in the engine are now part of its session."""

    kind: Literal["messages_read"] = "messages_read"


class Lesson(Record):
    goal: str
    worked: bool
    text: str


class Recalled(Record):
    """What earlier runs in this project have taught."""

    kind: Literal["recalled"] = "recalled"
    lessons: tuple[Lesson, ...]


class Waiting(Record):
    """A provider failed or set a limit, and will be asked again."""

    kind: Literal["waiting"] = "waiting"
    reason: str
    seconds: float | None = None
    limited: bool = False
    cause: Cause | None = None


class TurnEnded(Record):
    kind: Literal["turn_ended"] = "turn_ended"
    outcome: Outcome
    detail: str = ""
    retry_after: float | None = None
    cause: Cause | None = None


class Checkpointed(Record):
    kind: Literal["checkpointed"] = "checkpointed"
    snapshot: Snapshot
    touched: tuple[str, ...]
    """What the run changed since the checkpoint before, ignored files included."""
    by_user: tuple[str, ...] = ()
    """What changed while the run stood still."""
    now_differ: tuple[str, ...] = ()
    """From the start. Ignored files are left out, here and in the next field."""
    differ_no_more: tuple[str, ...] = ()


class PutBack(Record):
    """We reverted changes that were not the agent's to make. The snapshot still has them."""

    kind: Literal["put_back"] = "put_back"
    why: PutBackCause
    snapshot: Snapshot
    paths: tuple[str, ...]


class CheckStarted(Record):
    kind: Literal["check_started"] = "check_started"
    label: str


class CommandRan(Record):
    kind: Literal["command_ran"] = "command_ran"
    result: CommandResult
    reused: bool = False


class SuiteRan(Record):
    kind: Literal["suite_ran"] = "suite_ran"
    command: str
    passed: int
    failed: int
    new_failures: tuple[str, ...]
    caveat: str = ""
    """Why it can show no new failure, if it cannot."""


class TriedOnOldCode(Record):
    """The tests as they are now were run on the code as it was."""

    kind: Literal["tried_on_old_code"] = "tried_on_old_code"
    command: str
    fails: bool
    tests: tuple[str, ...] = ()
    """Those that fail there and pass on the new code, if the runner names them."""


class HiddenRan(Record):
    """Only the user may see this. The agent and the judge are told how many failed, and no more."""

    kind: Literal["hidden_ran"] = "hidden_ran"
    by_examiner: bool
    ok: bool
    passed: int
    failed: tuple[str, ...]


class Approved(Record):
    """A person has agreed to what the run stopped for."""

    kind: Literal["approved"] = "approved"
    request: str = ""
    """In the agent's words."""
    paths: tuple[str, ...] = ()
    """Harness files whose version in the newest checkpoint takes the original's place."""
    freed: tuple[str, ...] = ()
    """Harness files that the agent may now change."""
    suspicions: tuple[int, ...] = ()
    children: tuple[str, ...] = ()
    """The labels of tasks and entrants whose own requests are granted."""


class Judged(Record):
    kind: Literal["judged"] = "judged"
    case: str
    """A digest of what was judged. The same case gets the same verdict."""
    reply: str
    verdict: Verdict
    reused: bool = False


class ChangedTestsJudged(Record):
    """The judge has said which changes to original tests the protocol asks for."""

    kind: Literal["changed_tests_judged"] = "changed_tests_judged"
    case: str
    """A digest of the question. The same one gets the same answer."""
    reply: str
    requested: dict[int, str]
    """By the number of a test in the question, the protocol's words that ask for its change."""


class PlanReviewed(Record):
    kind: Literal["plan_reviewed"] = "plan_reviewed"
    critique: str


class Reviewed(Record):
    """The ruling on a build turn."""

    kind: Literal["reviewed"] = "reviewed"
    turn: int = 0
    targets: tuple[TargetStatus, ...]
    restrictions: tuple[RestrictionStatus, ...] = ()
    findings: tuple[Finding, ...]
    claimed: bool
    objections: tuple[str, ...]
    """All that stands against a sign-off, whether or not one was claimed."""
    changed_tests: tuple[ChangedTest, ...] = ()
    mutations: Mutations | None = None
    """None if no faults were tried, which happens only once nothing else stands against a sign-off."""

    @property
    def signed_off(self) -> bool:
        return self.claimed and not self.objections


class Rejected(Record):
    """A turn is rolled back. The snapshot keeps it."""

    kind: Literal["rejected"] = "rejected"
    snapshot: Snapshot
    paths: tuple[str, ...]
    reason: str
    evidence: str = ""
    lines: tuple[str, ...] = ()
    """A digest of each changed line, by which a repeat is known."""


class RolledBack(Record):
    """The rejected turn has been taken back."""

    kind: Literal["rolled_back"] = "rolled_back"


class Tidied(Record):
    """The fixers have run. Their edits, if they were kept, are in the checkpoint before this."""

    kind: Literal["tidied"] = "tidied"
    ok: bool
    summary: str


class Planned(Record):
    kind: Literal["planned"] = "planned"
    tasks: tuple[Task, ...]


class Held(Record):
    """A task waits for a person, because of these risks."""

    kind: Literal["held"] = "held"
    label: str
    risks: tuple[str, ...]


class ChildStarted(Record):
    kind: Literal["child_started"] = "child_started"
    run: str
    label: str
    title: str


class ChildEnded(Record):
    kind: Literal["child_ended"] = "child_ended"
    run: str
    label: str
    status: Status
    reason: str
    turns: int
    verified: int
    met: int
    tests_passing: int
    size: int
    """Lines added and removed."""
    cost: float | None
    asks: bool
    """There is something for `signoff approve` to agree to."""


class Merged(Record):
    """A child's change has come into the workspace or, with `conflicts`, could not."""

    kind: Literal["merged"] = "merged"
    run: str
    conflicts: tuple[str, ...] = ()


class WorkersFinished(Record):
    """The merged work is up for review, as if one turn had made it."""

    kind: Literal["handed_in"] = "handed_in"
    account: str


class Cloned(Record):
    kind: Literal["cloned"] = "cloned"
    machine: str


class Published(Record):
    """The result has gone to where the work came from."""

    kind: Literal["published"] = "published"
    form: Literal["pull request", "commit", "branch", "comment"]
    """A comment alone says why an issue is skipped."""
    where: str
    commit: str = ""
    """The commit in the user's repository that holds the work."""


class Noticed(Record):
    kind: Literal["noticed"] = "noticed"
    text: str


class RunEnded(Record):
    kind: Literal["run_ended"] = "run_ended"
    status: Status
    reason: str
    late: bool = False
    """Another process wrote this, some time after the run's own had died."""
    unlogged: float = 0.0


class Undone(Record):
    kind: Literal["undone"] = "undone"
    before: Snapshot
    after: Snapshot
    paths: tuple[str, ...]
    applied: str | None = None
    """Only in store format 1, which logged `signoff apply` as an undo: the run whose change was brought in."""
    holds: Snapshot | None = None
    """The version of the run's work that the folder has now."""
    is_partial: bool = False


class Applied(Record):
    """Work from a copy has been written to the user's folder."""

    kind: Literal["applied"] = "applied"
    before: Snapshot
    after: Snapshot
    paths: tuple[str, ...]
    holds: Snapshot
    """The version of the run's work that the folder has now."""
    child: str | None = None
    """The child run whose change it was."""
    at_sign_off: bool = False
    is_partial: bool = False
    """The user has picked some of the files."""


class MergeBlocked(Record):
    """Signed-off work cannot be written to the user's folder, until the user has dealt with these paths."""

    kind: Literal["merge_blocked"] = "merge_blocked"
    why: Literal["unmerged", "in the way"]
    paths: tuple[str, ...]


class Rebased(Record):
    """The user's folder has moved on, and its changes have been merged into the copy."""

    kind: Literal["rebased"] = "rebased"
    base: Snapshot
    """The folder without the run's work. From here on the work is compared with this."""
    snapshot: Snapshot
    """The copy after the merge."""
    holds: Snapshot
    """The folder as it is."""
    rules: IgnoreRules
    paths: tuple[str, ...]
    conflicts: tuple[str, ...]
    now_differ: tuple[str, ...]
    dropped_patch: str = ""
    """The work in those conflicts that markers cannot show, where the user's version has taken its place."""


EngineEvent = (
    ToolCalled | ToolReturned | AgentSaid | TokensUsed | Compacted | MessagesRead | Waiting | Noticed | TurnEnded
)
Event = Annotated[
    RunStarted
    | RunResumed
    | Amended
    | Queued
    | Dequeued
    | WorkspaceOpened
    | Launched
    | SystemChosen
    | SystemSet
    | BaselineTaken
    | SessionOpened
    | TurnStarted
    | EngineEvent
    | ContextFilled
    | UserSaid
    | Steered
    | Recalled
    | Checkpointed
    | PutBack
    | CheckStarted
    | CommandRan
    | SuiteRan
    | TriedOnOldCode
    | HiddenRan
    | Approved
    | Judged
    | ChangedTestsJudged
    | PlanReviewed
    | Reviewed
    | Rejected
    | RolledBack
    | Tidied
    | Planned
    | Held
    | ChildStarted
    | ChildEnded
    | Merged
    | WorkersFinished
    | Cloned
    | Published
    | RunEnded
    | MergeBlocked
    | Rebased
    | Applied
    | Undone,
    Field(discriminator="kind"),
]
