"""An event in words, for the terminal and the dashboard."""

import re
from dataclasses import dataclass
from typing import Literal

from signoff.core import events as e
from signoff.core.text import count, one_line, some
from signoff.supervisor.reports.views import wait_in_brief

Tone = Literal["strong", "quiet", "warning", "good", "bad", "action", "agent", "judge"]

_PHASES = {
    "examine": "The examiner writes hidden tests",
    "research": "Research",
    "plan": "Planning round {}",
    "build": "Turn {}",
}
_PUT_BACK = {
    "protected": "protected files were changed",
    "planning": "a planning round wrote files",
    "examiner": "the examiner's tests are kept out of sight",
    "untracked": "untracked files were deleted without being named",
    "checks": "files changed while the checks ran",
}


@dataclass(frozen=True)
class Line:
    label: str
    text: str = ""
    tone: Tone = "warning"
    in_turn: bool = False


def describe(event: e.Event, at: float) -> list[Line]:
    if isinstance(event, e.Launched):
        return _who_takes_part(event)
    line = (
        _about_the_run(event)
        or _about_the_session(event, at)
        or _about_the_turn(event)
        or _about_the_review(event)
        or _about_child_runs(event)
    )
    return [*_what_led_to(event), line] if line else []


def _what_led_to(event: e.Event) -> list[Line]:
    if isinstance(event, e.Judged) and not event.reused:
        return [_row("judge ran", one_line(trial.summary, 200), "judge") for trial in event.verdict.trials]
    if isinstance(event, e.Reviewed) and event.mutations:
        return [_row("tests", event.mutations.summary, "warning" if event.mutations.untested else "good")]
    return []


def _who_takes_part(event: e.Launched) -> list[Line]:
    backup = f", or else {event.backup}," if event.backup else ""
    lines = [
        Line("agent", f"{event.model}{backup} on {event.engine}", "quiet"),
        Line("judge", event.judge or "none: the checks alone decide", "quiet"),
        Line("sandbox", event.sandbox, "quiet"),
    ]
    if event.research:
        lines.append(Line("research", "the agent can send queries to package indexes and community sites", "quiet"))
    return lines


def activity(event: e.Event, at: float) -> str | None:
    """What the run is doing from this event on."""
    match event:
        case e.Queued():
            return "waiting for a worker"
        case e.RunStarted() | e.RunResumed() | e.Dequeued():
            return "starting the engine"
        case e.TurnStarted() | e.ToolReturned():
            return "the model is thinking"
        case e.ToolCalled():
            return ": ".join(call_in_brief(event))
        case e.Waiting():
            return f"waiting {wait_in_brief(at, event)}"
        case e.TurnEnded():
            return "saving a checkpoint"
        case e.ChildStarted() | e.ChildEnded():
            return "its child runs are at work"
        case e.CheckStarted():
            return f"checking: {event.label}"
    return None


def call_in_brief(call: e.ToolCalled) -> tuple[str, str]:
    """A tool call as a label and one line. A file tool is shown by its file's name."""
    if call.is_a_command:
        return "shell", one_line(call.input, 100)
    file = re.match(r'[\[{].*?"(?:filePath|file_path|path)": "(?:[^"]*/)?([^"/]+)"', call.input[:1000], re.DOTALL)
    return call.tool.removeprefix("signoff_"), file[1] if file else one_line(call.input, 100)


def _about_the_run(event: e.Event) -> Line | None:
    match event:
        case e.Noticed():
            return Line("note", event.text)
        case e.SystemChosen():
            return Line("chosen", f"the system prompt {event.name}, from the next turn", "strong")
        case e.SystemSet():
            return Line("system", f"{event.name} ({event.why})", "quiet")
        case e.Approved():
            what = [
                event.request,
                some(event.paths),
                some(event.freed),
                some(event.children),
                some(f"S{n}" for n in event.suspicions),
            ]
            return Line("approved", "; ".join(filter(None, what)), "strong")
        case e.RunResumed() | e.Queued():
            return Line(event.kind.removeprefix("run_"), tone="strong")
        case e.Undone(applied=str(run)):
            return Line("applied", f"run {run}: {some(event.paths)} (onto snapshot {event.before.id[:10]})", "strong")
        case e.Applied():
            whose = f"run {event.child}: " if event.child else ""
            return Line("applied", f"{whose}{some(event.paths) or 'nothing'} → your folder", "strong")
        case e.Rebased() if event.paths:
            conflicts = f"; in conflict: {some(event.conflicts)}" if event.conflicts else ""
            return Line("your changes", f"merged into the copy: {some(event.paths)}{conflicts}", "strong")
        case e.Undone():
            return Line(
                "restored", f"{some(event.paths) or 'nothing'} (from snapshot {event.before.id[:10]})", "strong"
            )
        case e.Amended():
            return Line("amended", f"{event.by} {'; '.join(event.changes)}", "strong")
        case e.Cloned():
            return Line("cloned", f"on {event.machine}", "quiet")
        case e.Published():
            return Line(event.form, event.where, "strong")
        case e.RunEnded():
            return Line(event.status, event.reason, "strong")
    return None


def _about_the_session(event: e.Event, at: float) -> Line | None:
    match event:
        case e.Recalled():
            return Line("memory", f"{count(len(event.lessons), 'lesson')} from earlier runs", "quiet")
        case e.UserSaid():
            return _row("you", one_line(event.text, 200), "strong")
        case e.Waiting():
            return _row("waiting", wait_in_brief(at, event))
        case e.ContextFilled():
            return _row(
                "context", f"{event.tokens / event.window:.0%} full: {event.tokens:,} of {event.window:,} tokens"
            )
        case e.Compacted():
            return _row("context", "compacted", "quiet")
        case e.SessionOpened() if event.replaces:
            return _row("context", "a new session, which starts from the journal", "quiet")
    return None


def _about_the_turn(event: e.Event) -> Line | None:
    match event:
        case e.TurnStarted():
            return Line(
                _PHASES[event.phase].format(event.number), f"on {event.backup}" if event.backup else "", "strong"
            )
        case e.ToolCalled():
            return _row(*call_in_brief(event), "action")
        case e.AgentSaid():
            return _row("agent", one_line(event.text, 200), "agent")
        case e.TurnEnded() if event.outcome != "completed":
            return _row(event.outcome, one_line(event.detail, 300))
        case e.Checkpointed() if event.touched or event.by_user:
            return _row("changed", some([*event.touched, *(f"{path} (by you)" for path in event.by_user)]), "action")
        case e.PutBack():
            return _row(
                "put back", f"{_PUT_BACK[event.why]}: {some(event.paths)} (kept in snapshot {event.snapshot.id[:10]})"
            )
    return None


def _about_the_review(event: e.Event) -> Line | None:
    match event:
        case e.CommandRan(result=result):
            took = "as before" if event.reused else f"in {result.seconds:.1f}s"
            return _row(
                "check",
                f"{one_line(result.summary, 160)} {took}",
                "good" if result.passed else "bad",
            )
        case e.Rejected():
            return _row(
                "rejected", f"{event.reason} (rolled back, and kept in snapshot {event.snapshot.id[:10]})", "bad"
            )
        case e.SuiteRan():
            new = f"; new: {some(event.new_failures)}" if event.new_failures else ""
            counts = event.caveat or f"{event.passed:,} passed, {event.failed:,} failed{new}"
            if event.new_failures:
                return _row("suite", counts, "bad")
            return _row("suite", counts, "warning" if event.caveat else "good")
        case e.TriedOnOldCode() if event.fails:
            return _row("old code", f"fails the new tests: {some(event.tests) or event.command}", "good")
        case e.HiddenRan():
            failed = f"; failing: {some(event.failed)}" if event.failed else ""
            return _row("hidden", f"{count(event.passed, 'test')} passed{failed}", "good" if event.ok else "bad")
        case e.Judged():
            return _row("judge", _what_the_judge_says(event), "judge")
        case e.ChangedTestsJudged():
            return _row("judge", f"finds {count(len(event.requested), 'changed test')} asked for", "judge")
        case e.BaselineTaken() if event.reused_from:
            return _row("base", f"passes, as run {event.reused_from} has measured", "quiet")
        case e.PlanReviewed() if event.critique:
            return _row("judge", one_line(event.critique, 200), "judge")
        case e.Reviewed() if event.signed_off:
            return _row("accepted", f"the evidence supports {count(len(event.targets), 'target')}", "good")
        case e.Reviewed():
            return _row(
                "refused" if event.claimed else "open",
                "\n".join(one_line(objection, 300) for objection in event.objections[:8]) or "more to do",
                "bad",
            )
    return None


def _what_the_judge_says(event: e.Judged) -> str:
    said = "done" if event.verdict.claims_done else "not done"
    if not event.verdict.readable:
        said = "nothing readable"
    if event.reused:
        said += " (same case, same verdict)"
    return f"says {said}"


def _about_child_runs(event: e.Event) -> Line | None:
    match event:
        case e.Planned():
            return Line("plan", some((f"{task.id}: {one_line(task.title, 60)}" for task in event.tasks), 20), "strong")
        case e.Held():
            return Line("held", f"{event.label} needs approval: {some(event.risks)}")
        case e.ChildStarted():
            return Line("started", f"{event.label} (run {event.run}): {one_line(event.title, 100)}", "action")
        case e.ChildEnded():
            tone: Tone = "good" if event.status == "done" else "bad"
            return Line(event.status, f"{event.label} (run {event.run}): {one_line(event.reason, 300)}", tone)
        case e.Merged() if event.conflicts:
            return Line("conflict", f"run {event.run}, in {some(event.conflicts)}")
        case e.Merged():
            return Line("merged", f"run {event.run}", "good")
        case e.WorkersFinished():
            return Line("The merged work", tone="strong")
    return None


def detail(event: e.Event) -> str:
    match event:
        case e.TurnStarted():
            return event.prompt
        case e.ToolReturned():
            return event.output
        case e.AgentSaid() if one_line(event.text, 200) != event.text:
            return event.text
        case e.CommandRan():
            return event.result.output
        case e.Judged():
            return "\n".join([*(f"$ {one.command}\n{one.output}" for one in event.verdict.trials), event.reply])
        case e.ChangedTestsJudged():
            return event.reply
        case e.Rejected():
            return event.evidence
        case e.Recalled():
            return "\n".join(lesson.text for lesson in event.lessons)
        case e.PlanReviewed():
            return event.critique
        case e.TokensUsed():
            return f"{event.by}: {event.input:,} tokens in, {event.output:,} out"
    return ""


def _row(label: str, text: str, tone: Tone = "warning") -> Line:
    return Line(one_line(label, 24), text, tone, in_turn=True)
