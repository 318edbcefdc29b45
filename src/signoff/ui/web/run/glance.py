"""The top of the page: the status, where the work is, what was proved, and what needs a person's eye."""

from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

from nicegui import ui

from signoff.core.text import clip, count, duration, one_line, some
from signoff.supervisor.reports import views
from signoff.supervisor.reports.whereabouts import IN_THE_FOLDER, Whereabouts
from signoff.ui.web import widgets
from signoff.ui.web.run.concerns import Concern, concerns
from signoff.ui.web.run.controls import offered
from signoff.ui.web.run.diff import draw_diff
from signoff.ui.web.run.file_list import anchor
from signoff.ui.web.run.folder import FolderControls
from signoff.ui.web.run.labels import TARGET_MARKS, place_in_brief
from signoff.ui.web.run.landing import draw_address
from signoff.ui.web.run.watch import Watch

_HOW_IT_HOLDS = {
    "verified": "proved by a check",
    "judged": "only judged by a model",
    "passing": "passing, but not proved by this run",
    "unmet": "unmet",
}
_MOST_CONCERNS, _MOST_FOLDED = 5, 100


def title(watch: Watch) -> widgets.Live[Any]:
    state = watch.state

    def draw(data: tuple[str, str, bool]) -> None:
        status, words, on_copy = data
        with widgets.box("actions hint"):
            widgets.pill(status)
            kind = "Review" if state.mode == "verify" else "Run"
            widgets.text(f"{kind} {watch.run} in {'a copy of ' if on_copy else ''}{_short(watch.row.workspace)}")
            if watch.row.machine and not watch.store.is_here(watch.row):
                widgets.text(f"on {watch.row.machine}")
            if state.branch:
                widgets.text(f"for the branch {state.branch.name}")
            if state.parent:
                widgets.link(f"Part of run {state.parent}", f"/run/{state.parent}")
            if state.follows:
                widgets.link(f"Follows up run {state.follows}", f"/run/{state.follows}")
            widgets.link("Download the report", f"/run/{watch.run}/report.md").props("download")
        widgets.text(words, tag="h1")

    return widgets.Live(
        lambda: (watch.status, views.title(state), state.work.on_copy and state.mode != "verify"), draw, "stack tight"
    )


def _short(folder: str) -> str:
    if Path(folder).is_relative_to(Path.home()):
        return str("~" / Path(folder).relative_to(Path.home()))
    return folder


def glance(watch: Watch, folder: FolderControls) -> list[widgets.Live[Any]]:
    state = watch.state
    with widgets.box("card glance"):
        now = widgets.Live(lambda: _now(watch), partial(_draw_now, watch), "stack tight")
        now.element.props("role=status")
        parts: list[widgets.Live[Any]] = [
            now,
            widgets.Live(lambda: _heartbeat(watch), lambda words: words and widgets.text(words, "hint"), ""),
            widgets.Live(lambda: watch.waiting_messages, _draw_messages),
            widgets.Live(lambda: [f.detail for f in views.findings(state) if f.source == "proposal"], _draw_proposals),
        ]
        with widgets.box("panes"):
            with _pane("Where the work is"):
                parts += _place(watch, folder)
            with _pane("Evidence"):
                parts.append(widgets.Live(lambda: _evidence(watch), _draw_evidence, "stack tight"))
            with _pane("For your eye"):
                parts.append(_for_your_eye(watch))
    return parts


def _pane(name: str) -> ui.element:
    with widgets.box("pane", "section") as pane:
        pane.props["aria-label"] = name
        widgets.text(name, tag="h2")
    return pane


def _now(watch: Watch) -> tuple[str, str]:
    if watch.status == "running":
        return watch.phase, watch.activity
    headline = {"done": "Signed off", "blocked": "Waiting for you"}.get(watch.status, watch.status.capitalize())
    return headline, views.reason(watch.status, watch.state)


def _draw_now(watch: Watch, now: tuple[str, str]) -> None:
    headline, words = now
    request = watch.state.turn and watch.state.turn.blocked
    widgets.text(headline, "phase beating" if watch.status == "running" else "phase")
    if watch.status == "running":
        widgets.text(words, "activity")
    elif request and request in words:  # the agent's own words stay as they are
        widgets.prose(words)
    else:
        widgets.advice(words)


def _heartbeat(watch: Watch) -> str:
    if watch.status != "running":
        return ""
    alive = "Its process is alive." if watch.has_a_heartbeat else "Its process gives no sign of life."
    state = watch.state
    spent = f"It has used {duration(state.clock.elapsed + watch.quiet_for)} of {duration(state.limits.max_time)}"
    if state.usage.cost:
        spent += f", and {views.cost(state.usage)}"
    return f"{alive} The last event was {duration(watch.quiet_for)} ago. {spent}."


def _draw_messages(messages: list[str]) -> None:
    if not messages:
        return
    with widgets.box("stack tight", "section").props('aria-label="Waiting messages"'):
        widgets.text(f"Waiting for the agent: {count(len(messages), 'message')} of yours", tag="h2").classes("hint")
        for message in messages:
            widgets.text(clip(message, 1000), "prose quote")


def _draw_proposals(patches: list[str]) -> None:
    for patch in patches:
        widgets.text("The change to the tests that it proposes", tag="h2")
        draw_diff(patch)


def _place(watch: Watch, folder: FolderControls) -> list[widgets.Live[Any]]:
    state = watch.state

    def draw(_: object) -> None:
        if not (where := watch.where):
            widgets.text("Looking at your folder…", "hint")
            return
        brief, icon, tone = place_in_brief(state, where)
        _fact(icon, tone, brief)
        if where.words and where.words != IN_THE_FOLDER:
            widgets.text(f"{where.words[0].upper()}{where.words[1:]}.", "hint")
        if state.published and state.published.form == "pull request":
            draw_address(state.published.where)
        _draw_caveats(watch, where)
        for snapshot, paths in views.saved_versions(state):
            widgets.text(f"Put back: {some(paths)}", "hint")
            if watch.offers.restore:
                with widgets.box("actions"):
                    widgets.button("Bring that back", partial(folder.restore, snapshot, "before they were put back"))

    def read() -> object:
        return watch.where, watch.offers, state.published, views.saved_versions(state)

    words = widgets.Live(read, draw, "stack tight")
    with widgets.box("actions"):
        return [
            words,
            offered("Apply its change", folder.apply_all, "merge", lambda: watch.offers.apply),
            offered("Undo the run", folder.undo_all, "undo", lambda: watch.offers.undo),
            offered("Take that back", folder.take_back, "redo", lambda: watch.offers.take_back),
        ]


def _draw_caveats(watch: Watch, where: Whereabouts) -> None:
    state = watch.state
    if where.place in ("part", "another version", "edited") and state.mode != "verify":
        if watch.status == "done":
            widgets.text("The sign-off covered the whole change as the run left it, and not this.", "hint warning")
        widgets.text("To check what your folder has:", "hint")
        widgets.text(views.verify_command(state, anywhere=True), "command")
    if where.conflicts:
        conflicts = f"It cannot be applied whole, since your folder has conflicting edits in {some(where.conflicts)}."
        widgets.text(conflicts, "hint warning")
    if where.is_withdrawn and views.awaits_approval(state):
        widgets.text("Apply its change before you approve it.", "hint warning")
    if other := watch.offers.other_run:
        widgets.link(f"Your folder cannot be changed from here while run {other} works on it.", f"/run/{other}", "hint")


def _fact(icon: str, tone: str, words: str) -> None:
    with widgets.box("fact"):
        ui.icon(icon).classes(tone)
        widgets.text(words)


def _evidence(watch: Watch) -> tuple[dict[str, int], list[str]]:
    state = watch.state
    if not state.reviews.ruling and not (state.mode == "fix" and state.reviews.tidied):
        return {}, []
    lines = [f"Suite: {suite}"] if (suite := views.suite_in_brief(state)) else []
    if state.follows:
        lines.append(f"Run {state.follows} has its own evidence for the earlier targets.")
    if state.reviews.ruling and state.reviews.ruled_on != state.work.latest.tree:
        lines.insert(0, "This is about an earlier version of the work.")
    return dict(Counter(target.state for target in state.targets)), lines


def _draw_evidence(evidence: tuple[dict[str, int], list[str]]) -> None:
    states, lines = evidence
    if not states:
        _fact("help", "quiet", "Not checked yet")
    for name, words in _HOW_IT_HOLDS.items():
        if name in states:
            _fact(*TARGET_MARKS[name], f"{count(states[name], 'target')} {words}")
    for line in lines:
        widgets.prose(line, "hint")


def _for_your_eye(watch: Watch) -> widgets.Live[Any]:
    state = watch.state

    def draw(data: tuple[list[Concern], object, list[str]]) -> None:
        found, ruling = data[0], state.reviews.ruling
        for concern in found[:_MOST_CONCERNS]:
            _draw_concern(concern, data[2])
        if rest := found[_MOST_CONCERNS:]:
            with widgets.box(tag="details"):
                widgets.text(f"{len(rest):,} more", "hint", "summary")
                for concern in rest[:_MOST_FOLDED]:
                    _draw_concern(concern, data[2])
                if rest[_MOST_FOLDED:]:
                    widgets.text("The report has the rest.", "hint")
        if not found:
            _fact("remove", "quiet", "Nothing was flagged" if ruling else "Not reviewed yet")
        if ruling and not ruling.mutations:
            widgets.text("Untested lines were not looked for.", "hint")
        elif ruling and ruling.mutations and ruling.mutations.caveat:
            summary = ruling.mutations.summary
            widgets.advice(f"{summary[0].upper()}{summary[1:]}.", "hint")

    return widgets.Live(lambda: (concerns(state), state.reviews.ruling, state.work.changed), draw, "stack tight")


def _draw_concern(concern: Concern, changed: list[str]) -> None:
    is_in_the_diff = concern.path and concern.path in changed
    with widgets.box("concern"):
        if concern.path and is_in_the_diff:
            widgets.link(concern.label, f"#{anchor(concern.path)}", f"label {concern.tone}")
        else:
            widgets.text(concern.label, f"label {concern.tone}")
        widgets.prose(one_line(concern.words, 240))
