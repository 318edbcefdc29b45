"""The commands that a person is likely to want next for a run."""

from pathlib import Path

from signoff.core.state import State
from signoff.core.text import duration
from signoff.supervisor.reports import views
from signoff.supervisor.reports.whereabouts import Whereabouts
from signoff.workspace.git import repository_path


def next_commands(run: str, status: str, state: State, where: Whereabouts) -> list[str]:
    if state.mode == "verify":
        return [f"signoff diff {run}", f"signoff log {run} --verbose"]
    if state.parent:
        return [f"signoff diff {run}", f"signoff apply {run}", f"signoff show {state.parent}"]
    look = [f"signoff diff {run}"] if state.work.changed else []
    if where.can_be_undone:
        look.append(f"signoff undo {run}")
    if where.missing and not state.work.on_copy:
        look.append(f"signoff undo {run} --to end")
    look += [f"signoff apply {other}" for other in views.to_apply(run, state, where)]
    if status == "done" and state.assignment and not state.published:
        return [f"signoff diff {run}", "signoff deliver, as before"]
    if where.place == "part":
        look.insert(0, views.verify_command(state))
    if status == "done" and state.work.changed and state.has_agent and not state.remote and not state.assignment:
        return [*look, *_to_land(run, state, where), f'signoff followup {run} "..."']
    if status == "done":
        return look or [f"signoff log {run} --verbose"]
    if status in ("queued", "running"):
        return [f"signoff wait {run}", f'signoff say {run} "..."', f"signoff cancel {run}"]
    first = []
    if status == "failed":
        first.append("signoff doctor")
    elif views.awaits_approval(state) and not where.is_withdrawn:
        first.append(f"signoff approve {run}")
    return [*first, f"signoff resume {run}{_larger_budget(state)}", f"signoff log {run} --verbose", *look]


def _to_land(run: str, state: State, where: Whereabouts) -> list[str]:
    if state.published and state.published.form == "pull request":
        return []
    if state.commit:
        return [f"signoff pr {run}"]
    if where.written and repository_path(Path(state.workspace), "--git-dir"):
        return [f"signoff commit {run}", f"signoff pr {run}"]
    return []


def _larger_budget(state: State) -> str:
    """Return the flags that raise each budget that the run has used up."""
    flags = ""
    for name, value in views.larger_budgets(state).items():
        flags += f" --{name.replace('_', '-')} {duration(value) if name == 'max_time' else format(value, 'g')}"
    return flags
