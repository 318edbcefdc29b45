"""The report files. Each is a view of the log, and can be written again at any time."""

import json
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from signoff.core.events import Reviewed, RunEnded
from signoff.core.findings import CommandResult
from signoff.core.journal import directions, setbacks
from signoff.core.protocol.parse import as_protocol
from signoff.core.state import State
from signoff.core.text import clip, count, duration, escaped, harmless, one_line
from signoff.store.log import Store
from signoff.supervisor.reports import views
from signoff.supervisor.reports.whereabouts import Whereabouts, locate

_TITLES = {
    "verified": "Verified by a check",
    "judged": "Judged by a model, with no check that shows the work",
    "passing": "Passing, as before the work",
    "unmet": "Unmet",
}


def write_reports(store: Store, run: str, folder: Path) -> None:
    state = store.state(run)
    status = store.find(run).status
    files = {
        "report.md": report(store, run),
        "TASK_STATE.md": "\n".join(_journal(state)),
        "goal_audit.jsonl": "\n".join(map(json.dumps, _audit(store, run))),
        "target_state.json": json.dumps(_target_state(status, state), indent=2),
    }
    if state.limits.keep_green:
        files["staged_improvements.jsonl"] = "\n".join(map(json.dumps, _candidates(state)))
    if state.mode == "evolve":
        files |= {
            "evolution_report.md": files["report.md"],
            "meta_protocol.md": harmless(as_protocol(state.protocol)).rstrip(),
        }
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(text and text + "\n", encoding="utf-8", errors="backslashreplace")


def timestamp(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).isoformat(timespec="seconds")


def _plain(text: str) -> str:
    """Words of a model or a repository stay words in a Markdown viewer: no tag, link or image."""
    return re.sub(r"(\\|<(?=[\w/!?])|\](?=[(\[]))", r"\\\1", one_line(text, 2000))


def report(store: Store, run: str) -> str:
    row, state = store.find(run), store.state(run)
    return harmless("\n".join(_report(run, row.status, state, locate(store, row, state))))


def _report(run: str, status: str, state: State, where: Whereabouts) -> Iterator[str]:
    usage = state.usage
    yield from (f"# Run {run}: {status}", "", _plain(views.reason(status, state)), "")
    if where.words:
        yield f"- Files, when this report was written: {_plain(where.words)}"
    yield f"- Workspace: {_plain(state.workspace)}"
    spent = f"{count(state.all_turns, 'turn')} in {duration(state.clock.elapsed)}"
    yield f"- Started: {timestamp(state.clock.started_at)}; {spent}"
    if state.follows:
        yield f"- Follows up: run {state.follows}"
    if launch := state.conversation.launch:
        yield f"- Agent: {_plain(launch.model)} on {launch.engine}; sandbox: {launch.sandbox}"
        yield f"- System prompt: {_plain(views.system_prompt(state))}"
        yield f"- Judge: {_plain(launch.judge or 'none')}"
    yield f"- Tokens: {usage.input_tokens:,} in, {usage.output_tokens:,} out; cost: {_plain(views.cost(usage))}"
    if published := state.published:
        yield f"- {published.form.capitalize()}: {_plain(published.where)}"
    if best := views.best_turn(state):
        met = f"{best.standing.met} of {count(len(state.targets), 'target')} met"
        yield f"- Best checkpoint: turn {best.number}, {met} (`signoff undo {run} --to {best.number}`)"
    if suite := views.suite_in_brief(state):
        yield f"- Suite: {_plain(suite)}"
    yield from _section("Amendments to the protocol", list(map(_plain, views.amendments(state))))
    changed_tests = map(views.changed_test_in_brief, views.changed_tests(state))
    yield from _section("Changed tests", list(map(_plain, changed_tests)))
    for kind, title in _TITLES.items():
        targets = [(number, target) for number, target in enumerate(state.targets, 1) if target.state == kind]
        yield from _section(title, [f"Target {n}: {_plain(t.text)}\n  - {_plain(t.evidence)}" for n, t in targets])
    yield from _section("Restrictions", [f"{one.state}: {_plain(one.text)}" for one in state.restrictions])
    yield from _section("Untested lines", [_plain(str(one)) for one in state.reviews.untested])
    yield from _section("Run by the judge", list(map(_trial, state.reviews.trials)))
    if table := views.children_table(status, state):
        cells = [[_plain(cell).replace("|", "\\|") for cell in row] for row in table]
        yield from (
            "",
            "## Child runs",
            "",
            *(f"| {' | '.join(row)} |" for row in (cells[0], ["---"] * len(cells[0]), *cells[1:])),
        )
    yield from _section("Not in the workspace", [f"`signoff apply {one}`" for one in views.to_apply(run, state, where)])
    yield from _section("Put back", list(map(_plain, views.saved_files(run, state))))
    rolled_back = [
        f"Turn {e.number}, {_plain(e.headline)} (snapshot {e.candidate.id[:10]})"
        for e in state.progress.journal
        if e.candidate
    ]
    yield from _section("Rejected candidates", rolled_back)
    yield from _section("Findings", [f"{f.kind}: {_plain(f.headline)}" for f in views.findings(state)])
    for proposal in (finding for finding in views.findings(state) if finding.source == "proposal"):
        yield from (
            "",
            "## Proposed change to the tests",
            "",
            *(f"    {line}" for line in proposal.detail.splitlines()),
        )
    approved = [
        [one.request, *one.paths, *one.freed, *(f"S{n}" for n in one.suspicions)] for one in state.consent.approvals
    ]
    yield from _section("Approved by a person", [_plain("; ".join(filter(None, parts))) for parts in approved])
    yield from _section("Said by a person", list(map(_plain, state.conversation.messages)))
    yield from _section("Tests", list(map(_plain, views.test_changes(state))))
    yield from _section("Changed files", [_plain(escaped(path)) for path in state.work.changed] or ["none"])


def job_summary(status: str, state: State) -> str:
    """The result of a `verify` for a CI job's page, where no command can show more of the run."""
    outcome = {"done": "passes", "unverified": "is refused"}.get(status, "was not checked")
    lines = [f"# Signoff: the change {outcome}", "", _plain(views.reason(status, state))]
    lines += _section("Checks", [f"{target.state}: {_plain(target.evidence)}" for target in state.targets])
    if suite := views.suite_in_brief(state):
        lines += _section("Suite", [_plain(suite)])
    lines += _section("Findings", [f"{one.kind}: {_plain(one.headline)}" for one in views.findings(state)])
    lines += _section("Changed tests", [_plain(views.changed_test_in_brief(one)) for one in views.changed_tests(state)])
    if flags := views.flags_to_accept_tests(state):
        lines += ["", "If that is intended, give the input `tests-may-change` the patterns of these flags:"]
        lines += ["", f"    {flags}"]
    lines += _section("Untested lines", [_plain(str(one)) for one in state.reviews.untested])
    return harmless("\n".join(lines))


def _trial(result: CommandResult) -> str:
    output = "".join(f"\n      {line}" for line in clip(result.output, 1000).splitlines())
    return f"{_plain(result.summary)}\n{output}".rstrip()


def _section(title: str, items: list[str]) -> list[str]:
    return ["", f"## {title}", "", *(f"- {item}" for item in items)] if items else []


def _journal(state: State) -> Iterator[str]:
    yield "# Task state"
    for entry in state.progress.journal:
        yield from ("", f"## Turn {entry.number} · {timestamp(entry.at)} · {entry.phase}", "", _plain(entry.headline))
        if entry.words:
            yield from ("", f"The agent: {_plain(entry.words)}")


def _audit(store: Store, run: str) -> Iterator[dict[str, Any]]:
    turn = 0
    for at, event in store.events(run, kinds=("reviewed", "run_ended")):
        if isinstance(event, Reviewed):
            turn = event.turn
            decision = "continue"
            if event.claimed:
                decision = "accepted" if event.signed_off else "refused"
            yield {
                "ts": timestamp(at),
                "turn": turn,
                "event": "claim" if event.claimed else "review",
                "decision": decision,
                "reason": "; ".join(event.objections),
                "criteria": [target.model_dump() for target in event.targets],
                "evidence": [finding.headline for finding in event.findings],
            }
        elif isinstance(event, RunEnded):
            yield {"ts": timestamp(at), "turn": turn, "event": "end", "decision": event.status, "reason": event.reason}


def _candidates(state: State) -> Iterator[dict[str, Any]]:
    for entry, rejected in zip(
        (entry for entry in state.progress.journal if entry.candidate), state.progress.rejected, strict=False
    ):
        yield {
            "recorded_at": timestamp(entry.at),
            "iteration": entry.number,
            "direction": entry.direction,
            "changed_files": rejected.paths,
            "test_evidence": rejected.evidence,
            "reason": rejected.reason,
            "status": "rejected",
            "snapshot": rejected.snapshot.id,
        }


def _target_state(status: str, state: State) -> dict[str, Any]:
    return {
        "target": "\n".join(target.text for target in state.targets),
        "status": status,
        "iteration": state.progress.turns,
        "evidence": [target.evidence for target in state.targets],
        "tried_directions": directions(state.progress.journal),
        "rejected_directions": directions(state.progress.journal, rejected=True),
        "lessons": setbacks(state.progress.journal),
        "stagnation_count": state.progress.streaks.unchanged,
    }
