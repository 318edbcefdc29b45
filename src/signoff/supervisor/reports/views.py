"""Answers about a run that several commands share."""

import math
import re
import shlex
import time
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from signoff.core.changed_tests import ChangedTest
from signoff.core.child_runs import ChildRun
from signoff.core.errors import InputError
from signoff.core.events import Snapshot, Waiting
from signoff.core.findings import Finding
from signoff.core.journal import JournalEntry
from signoff.core.limits import Limits
from signoff.core.state import State
from signoff.core.state.usage import Usage
from signoff.core.text import duration, escaped, one_line, some
from signoff.supervisor.reports.whereabouts import Whereabouts
from signoff.workspace.history import History
from signoff.workspace.merge import merge

EXIT_CODES = {"done": 0, "failed": 1, "unverified": 3, "blocked": 4, "stalled": 5, "exhausted": 6, "cancelled": 130}
_LISTS = ("changed_tests", "targets", "restrictions", "findings", "untested")
_STALE_REMARK = " The project itself is unchanged."
"""Older versions ended an evolution's reason with this, which an apply makes untrue."""
SHORTEST_ID = 6
"""Of a snapshot. A shorter name is a turn's number."""


def result(run: str, status: str, state: State) -> dict[str, Any]:
    """What `--json` prints. Scripts rely on it: add keys, and never remove one."""
    usage = state.usage
    return {
        "run": run,
        "status": status,
        "reason": reason(status, state),
        "turns": state.all_turns,
        "changed_tests": [test.model_dump(include={"test", "allowed_by"}) for test in changed_tests(state)],
        "targets": [target.model_dump() for target in state.targets],
        "findings": [finding.model_dump(exclude={"key", "overstated"}) for finding in findings(state)],
        "restrictions": [restriction.model_dump() for restriction in state.restrictions],
        "suite": state.reviews.suite and state.reviews.suite.model_dump(mode="json", exclude={"kind", "caveat"}),
        "untested": [one.model_dump() for one in state.reviews.untested],
        "changed": state.work.changed,
        "applied": state.applied,
        "usage": {
            "input_tokens": usage.input_tokens,
            "cached_tokens": usage.cached_tokens,
            "output_tokens": usage.output_tokens,
            "cost": usage.known_cost,
            "unpriced_models": sorted(usage.unpriced),
            "seconds": round(state.clock.elapsed, 1),
        },
        "workspace": state.workspace,
        "parent": state.parent,
        "follows": state.follows,
        "amendments": [one.model_dump(mode="json", include={"by", "changes"}) for one in state.amendments],
        "published": state.published and state.published.model_dump(include={"form", "where"}),
        "children": children(status, state),
    }


def together(results: list[dict[str, Any]]) -> dict[str, Any]:
    """The same keys for several runs. The work is that of those that are done."""
    done = [one for one in results if one["status"] == "done"]
    usages = [one["usage"] for one in results]
    usage = {
        name: sum(one[name] for one in usages) for name in ("input_tokens", "cached_tokens", "output_tokens", "seconds")
    }
    costs = [one["cost"] for one in usages]
    unpriced = sorted({model for one in usages for model in one["unpriced_models"]})
    return {
        "run": results[-1]["run"] if results else None,
        "turns": sum(one["turns"] for one in results),
        **{name: [item for one in done for item in one[name]] for name in _LISTS},
        "changed": sorted({path for one in done for path in one["changed"]}),
        "usage": {**usage, "cost": None if None in costs else sum(costs), "unpriced_models": unpriced},
    }


def children(status: str, state: State) -> list[dict[str, Any]]:
    """Entrants by rank, and others as they were started."""

    def row(child: ChildRun) -> dict[str, Any]:
        unended: dict[str, Any] = {
            "status": "running" if status == "running" else "interrupted",
            "reason": "",
            "cost": None,
        }
        unended |= dict.fromkeys(("turns", "verified", "met", "tests_passing", "size"), 0)
        figures = child.ended.model_dump(include=set(unended)) if child.ended else unended
        figures |= {"held": not child.merged and not child.conflicts and child.label in state.child_runs.held}
        names = {"run": child.run, "label": child.label, "title": child.title}
        return {**names, **figures, "adopted": child.merged, "conflicts": list(child.conflicts)}

    found = list(state.child_runs.children.values())
    return list(map(row, sorted(found, key=lambda child: child.rank) if state.mode == "compete" else found))


def child_status(child: dict[str, Any]) -> str:
    marks = {"conflict": child["conflicts"], "adopted": child["adopted"], "held": child["held"]}
    return next((mark for mark, applies in marks.items() if applies), child["status"])


def children_table(status: str, state: State) -> list[list[str]]:
    """The rows of a table of the child runs, with its header. It is empty if there are none."""
    rows = [
        [
            one_line(child["label"], 40),
            child["run"],
            child_status(child),
            f"{child['met']} ({child['verified']} verified)",
            f"{child['tests_passing']:,}",
            f"{child['size']:,}",
            str(child["turns"]),
            "?" if child["cost"] is None else f"${child['cost']:.2f}",
        ]
        for child in children(status, state)
    ]
    first = "Entrant" if state.mode == "compete" else "Task"
    return [[first, "Run", "Status", "Targets met", "Tests", "Lines", "Turns", "Cost"], *rows] if rows else []


def to_apply(run: str, state: State, where: Whereabouts) -> list[str]:
    """The runs whose change is kept in a snapshot, and is not in the workspace."""
    is_out = state.work.on_copy and where.missing and where.place != "published"
    own = [run] if is_out and state.mode != "verify" and not state.parent else []
    others = (child for child in state.child_runs.children.values() if not child.merged and not child.conflicts)
    return own + [child.run for child in others if child.ended and child.ended.size and state.mode == "swarm"]


def title(state: State) -> str:
    """What the run is for, by its protocol as it is now. That of a follow-up is the target that it added."""
    return one_line(state.protocol.targets[-1 if state.follows else 0].text, 100).replace("`", "")


def larger_budgets(state: State, limits: Limits | None = None) -> dict[str, float]:
    """For each budget that the run has used up, by its setting, one that is about twice as large."""
    limits = limits or state.limits
    turns = max([state.progress.turns, *(one.ended.turns for one in state.child_runs.children.values() if one.ended)])
    larger: dict[str, float] = {}
    if turns >= limits.max_turns:
        larger["max_turns"] = turns * 2
    if state.clock.elapsed >= limits.max_time:
        larger["max_time"] = max(limits.max_time * 2, math.ceil(state.clock.elapsed * 1.5))
    if limits.max_cost and state.usage.cost >= limits.max_cost:
        larger["max_cost"] = float(f"{state.usage.cost * 2:.2g}")
    return larger


def amendments(state: State) -> list[str]:
    return [f"{one.by} {change}" for one in state.amendments for change in one.changes]


def verify_command(state: State, *, anywhere: bool = False) -> str:
    """The command that reviews what the folder now has of the work, by the run's own checks.

    With `anywhere`, it names the folder even if this process is in it.
    """
    words = ["signoff", "verify", "--base", f"{state.commit[:12]}^" if state.commit else "HEAD"]
    if anywhere or Path.cwd() != Path(state.workspace):
        words += ["-C", state.workspace]
    for command in state.protocol.commands:
        words += ["--check", command]
    allowed = {path for test in changed_tests(state) if test.allowed_by for path in test.files}
    for pattern in (*state.settings.get("tests_may_change", ()), *map(_as_a_pattern, sorted(allowed))):
        words += ["--tests-may-change", pattern]
    return shlex.join(words)


def saved_versions(state: State) -> list[tuple[str, tuple[str, ...]]]:
    """For a run in place: the snapshots with the newest version of what it has put back, each with its paths."""
    found = []
    named = set[str]()
    for snapshot, paths in reversed(state.work.folder.saved.items()):
        if not named.issuperset(paths):
            found.append((snapshot, paths))
            named.update(paths)
    return found[::-1]


def saved_files(run: str, state: State) -> list[str]:
    return [
        f"{some(paths)} (`signoff undo {run} --to {snapshot[:10]}` brings that back)"
        for snapshot, paths in saved_versions(state)
    ]


def suite_in_brief(state: State) -> str:
    if state.protocol.lacks_a_suite:
        return "none was found"
    if not (suite := state.reviews.suite):
        return f"`{state.protocol.whole_suite}` has not run on this work" if state.protocol.whole_suite else ""
    if suite.caveat:
        return f"`{suite.command}` shows nothing: {suite.caveat}"
    if not suite.passed and not suite.failed:
        lost = f", where {len(suite.new_failures):,} passed before" if suite.new_failures else ""
        return f"`{suite.command}` ran, and named no test{lost}"
    new = f" ({len(suite.new_failures):,} new)" if suite.failed or suite.new_failures else ""
    return f"`{suite.command}`: {suite.passed:,} passed, {suite.failed:,} failed{new}"


def reason(status: str, state: State) -> str:
    if state.ended:
        return state.ended.reason.removesuffix(_STALE_REMARK)
    if status == "queued":
        return "It waits for a worker, or for its folder to be free."
    if status == "interrupted" and not state.has_agent:
        return "Its process ended without a word, so nothing was checked."
    if status == "interrupted":
        return f"Its process ended without a word. It can be resumed. {unsaved(state)}".strip()
    return f"It is waiting {wait_in_brief(*state.clock.waiting)}" if state.clock.waiting else "It is under way."


def unsaved(state: State) -> str:
    is_open = state.turn and not state.turn.saved
    return "Its unfinished turn has no checkpoint, so the edits of that turn are not shown." if is_open else ""


def wait_in_brief(since: float, waiting: Waiting) -> str:
    if waiting.seconds is None:
        return f"for the engine's next try: {one_line(waiting.reason, 200)}"
    until = time.strftime(
        "%H:%M:%S" if waiting.seconds < 12 * 3600 else "%a %H:%M", time.localtime(since + waiting.seconds)
    )
    return f"{duration(max(waiting.seconds, 1))}, until {until}: {one_line(waiting.reason, 200)}"


def findings(state: State) -> list[Finding]:
    notes = (Finding(kind="note", source="run", summary=text) for text in state.notices)
    return [*(state.reviews.ruling.findings if state.reviews.ruling else ()), *notes]


def changed_tests(state: State) -> tuple[ChangedTest, ...]:
    return state.reviews.ruling.changed_tests if state.reviews.ruling else ()


def changed_test_in_brief(test: ChangedTest) -> str:
    allowed = f"allowed by {test.allowed_by}" if test.allowed_by else "nobody has allowed that"
    return f"{one_line(test.test, 200)} now expects something else; {allowed}"


def flags_to_accept_tests(state: State) -> str:
    """The flags that allow the changes to tests that nobody has allowed yet."""
    paths = {path for test in changed_tests(state) if not test.allowed_by for path in test.files}
    return " ".join(f"--tests-may-change {shlex.quote(_as_a_pattern(path))}" for path in sorted(paths))


def _as_a_pattern(path: str) -> str:
    return re.sub(r"([*?\[\]!#\\])", r"\\\1", escaped(path))


def awaits_approval(state: State) -> bool:
    """Whether `signoff approve` has something to agree to."""
    if not state.has_agent or state.parent or not state.ended or state.ended.status == "done":
        return False
    return bool(state.child_runs.waiting and state.ended.status == "blocked") or has_a_request(state)


def has_a_request(state: State) -> bool:
    asks = (state.protocol.out_of_reach and not state.consent.approvals) or (state.turn and state.turn.blocked)
    return bool(asks) or any(finding.is_open for finding in findings(state))


def test_changes(state: State) -> Iterator[str]:
    if not (state.reviews.baseline and state.reviews.ruling):
        return
    for command in state.protocol.commands:
        before = state.reviews.at_start(command).tally
        after = state.reviews.results[command].tally
        if before or after:
            was, now = (f"{tally.get('passed', 0):,} of {sum(tally.values()):,}" for tally in (before, after))
            yield f"{now} pass, and {was} did at the start: `{one_line(command, 80)}`"


def cost(usage: Usage) -> str:
    amount = f"${usage.cost:.2f}" if usage.cost >= 0.01 or not usage.cost else f"${usage.cost:.4f}"
    if not usage.unpriced:
        return amount
    unknown = f"no known price for {', '.join(sorted(usage.unpriced))}"
    return f"at least {amount} ({unknown})" if usage.cost else unknown


def build_turns(state: State) -> list[JournalEntry]:
    return [entry for entry in state.progress.journal if entry.phase == "build"]


def best_turn(state: State) -> JournalEntry | None:
    """The latest of the turns that met the most targets."""
    return max(reversed(build_turns(state)), key=lambda entry: entry.standing.met, default=None)


def checkpoint(state: State, history: History, run: str, name: str) -> Snapshot:
    """Find a version of the work by `start`, `end`, a turn's number or a snapshot's id."""
    if not state.work.checkpoints:
        raise InputError(f"Run {run} ended before its first snapshot, so it changed nothing.")
    named = {"start": state.work.start, "0": state.work.start, "end": state.work.latest}
    named |= {str(entry.number): entry.snapshot for entry in build_turns(state)}
    named.setdefault(str(state.progress.turns), state.work.latest)
    if name in named:
        return on_the_present_base(state, history, run, named[name])
    if len(name) >= SHORTEST_ID and (snapshot := history.find(run, name)):
        is_of_the_folder = snapshot.id in state.work.folder.held_before
        return snapshot if is_of_the_folder else on_the_present_base(state, history, run, snapshot)
    raise InputError(
        f"Run {run} has no checkpoint “{name}”. "
        f"Use start, end, a turn up to {state.progress.turns}, or a snapshot's id."
    )


def on_the_present_base(state: State, history: History, run: str, snapshot: Snapshot) -> Snapshot:
    """An early turn's work, with the changes that the user has made to the folder since."""
    if not state.work.bases or snapshot in (state.work.start, state.work.latest):
        return snapshot
    positions = state.work.set_aside_at | {one.id: position for position, one in enumerate(state.work.checkpoints)}
    if snapshot.id not in positions:
        raise InputError(f"Snapshot {snapshot.id[:10]} may lack changes that you made during the run. Name a turn.")
    base = state.work.base_at(positions[snapshot.id])
    if base.tree == state.work.start.tree:
        return snapshot
    work = merge(history, base, snapshot, state.work.start)
    return history.edited(run, state.work.start, work.edits | work.conflicts)


def patch(
    state: State, history: History, old: Snapshot, new: Snapshot, *options: str, paths: Collection[str] | None = None
) -> bytes:
    """The diff between two snapshots, or of `paths` in them, without the files that only the user has edited."""
    only = paths
    if state.work.user_edits:
        only = state.work.touched.intersection(change.path for change in history.changes(old, new))
        if paths is not None:
            only.intersection_update(paths)
    return history.patch(old, new, *options, only=only)


def system_prompt(state: State) -> str:
    if not (system := state.conversation.system):
        return state.system_choice
    described = f"{system.name} ({system.why})"
    if state.system_choice not in ("auto", system.name):
        described += f"; {state.system_choice} from the next turn"
    return described
