"""After `done`, an agent removes what is redundant, on a copy. The user's folder is not touched."""

import asyncio

from signoff.config.prompts import render
from signoff.core.child_runs import OCCAM, ChildRun
from signoff.core.endings import Stop
from signoff.core.errors import BudgetError
from signoff.core.text import count
from signoff.supervisor.run import Run
from signoff.supervisor.session import Session
from signoff.workflows.children import Children

PATCH_FILE = "occam.patch"
_MOST_TURNS = 3


async def with_occam(session: Session, run: Run, stop: Stop) -> Stop:
    """Whatever comes of the pass, the work stays signed off."""
    state, settings = run.state, run.settings
    if stop.status != "done" or not settings.occam or not state.work.changed:
        return stop
    shown = [path for path in state.work.changed if run.workspace.may_be_shown(path)]
    patch = run.workspace.history.patch(state.work.start, state.work.latest, "-p", only=shown).decode(errors="replace")
    protocol = state.protocol.model_copy(
        update={"input": render("occam", patch=patch, before=state.protocol.input), "out_of_reach": ""}
    )
    changes = {"keep_green": True, "allow_no_change": True, "plan_rounds": 0, "examine": False, "fix": False}
    changes |= {"max_turns": min(settings.max_turns, _MOST_TURNS)}
    try:
        child = await Children(session, run).run_child(OCCAM, "Remove what is redundant", protocol, changes)
    except BudgetError:
        return stop.with_remark("The budget did not last for the Occam pass.")
    except asyncio.CancelledError:
        return stop.with_remark("The Occam pass was stopped, on request or by the time budget.")
    return stop.with_remark(_offer(run, child))


def _offer(run: Run, child: ChildRun) -> str:
    if not child.is_done:
        return f"The Occam pass was not signed off; `signoff show {child.run}` says why."
    state = run.state
    history = run.workspace.history
    leaner = run.log.store.state(child.run).work.latest
    before = history.size(state.work.start, state.work.latest)
    after = history.size(state.work.start, leaner)
    if after >= before:
        return "The Occam pass found no smaller change."
    file = run.launcher.home.run_folder(run.log.run) / PATCH_FILE
    file.write_bytes(history.patch(state.work.latest, leaner, "-p", "--binary"))
    sizes = f"{count(after, 'line')} in place of {before:,}"
    return f"They also hold with a change of {sizes}. To take it: `signoff apply {child.run}`"
