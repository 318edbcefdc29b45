"""How a run stands: its outcome or activity, its figures, its targets and its changed files."""

import asyncio
from collections.abc import Sequence
from typing import Any

from nicegui import ui

from signoff.core.findings import Finding, RestrictionStatus, TargetStatus
from signoff.core.state import State
from signoff.core.text import count, duration, one_line
from signoff.supervisor.reports import views
from signoff.ui.web import widgets
from signoff.ui.web.run.diff import draw_diff
from signoff.ui.web.run.watch import Watch

_MARKS = {
    "verified": ("check_circle", "good"),
    "judged": ("gavel", "judge"),
    "passing": ("drag_handle", "judge"),
    "unmet": ("radio_button_unchecked", "quiet"),
}
_RESTRICTION_MARKS = {"kept": ("gavel", "judge"), "violated": ("block", "bad"), "not ruled on": ("help", "warning")}
_FINDING_TONES = {"proof": "bad", "suspicion": "warning", "note": "quiet"}
_MOST_FILES = 30
_RED_FROM = 80


def title(watch: Watch) -> widgets.Live[Any]:
    def draw(status: str) -> None:
        with widgets.box("actions hint"):
            widgets.pill(status)
            widgets.text(f"Run {watch.run} in {'a copy of ' if watch.state.work.on_copy else ''}{watch.row.workspace}")
            if watch.row.machine and not watch.store.is_here(watch.row):
                widgets.text(f"on {watch.row.machine}")
            if parent := watch.state.parent:
                widgets.link(f"Part of run {parent}", f"/run/{parent}")
        widgets.text(watch.row.title.replace("`", ""), tag="h1")

    return widgets.Live(lambda: watch.status, draw, "stack tight")


def overview(watch: Watch) -> list[widgets.Live[Any]]:
    state = watch.state
    with widgets.box("card"):
        now = widgets.Live(lambda: _now(watch), _draw_now, "stack tight")
        now.element.props("role=status")
        beat = widgets.Live(lambda: _heartbeat(watch), lambda words: words and widgets.text(words, "hint"), "")
        proposal = widgets.Live(
            lambda: [f.detail for f in views.findings(state) if f.source == "proposal"], _draw_proposals
        )
        with widgets.box("figures" if state.has_agent else "hidden"):
            figures = widgets.Live(lambda: _figures(watch), _draw_figures, "contents")
            context = widgets.Live(
                lambda: (state.conversation.context.tokens, state.conversation.context.window),
                lambda _: _draw_context(state),
                "",
            )
    return [now, beat, proposal, figures, context]


def _now(watch: Watch) -> tuple[bool, str, str]:
    if watch.status == "running":
        return True, watch.phase, watch.activity
    return (
        False,
        "Signed off" if watch.status == "done" else watch.status.capitalize(),
        views.reason(watch.status, watch.state),
    )


def _draw_now(now: tuple[bool, str, str]) -> None:
    is_running, headline, words = now
    widgets.text(headline, "phase beating" if is_running else "phase")
    if is_running:
        widgets.text(words, "activity")
    else:
        widgets.prose(words)


def _heartbeat(watch: Watch) -> str:
    if watch.status != "running":
        return ""
    alive = "Its process is alive." if watch.has_a_heartbeat else "Its process gives no sign of life."
    return f"{alive} The last event was {duration(watch.quiet_for)} ago."


def _draw_proposals(patches: list[str]) -> None:
    for patch in patches:
        widgets.text("The change to the tests that it proposes", tag="h3")
        draw_diff(patch)


def _figures(watch: Watch) -> list[tuple[str, str, str]]:
    state, usage = watch.state, watch.state.usage
    limits = state.limits
    cost = views.cost(usage)
    turn = state.turn.number if state.turn and state.turn.phase == "build" and not state.ended else state.progress.turns
    budget = f"of ${limits.max_cost:g}" if limits.max_cost else ""
    turns = ("Turn", str(turn), f"of {limits.max_turns}")
    if state.child_runs.children:
        turns = ("Turns", str(state.all_turns), "with those of its children")
    money = ("Cost", cost, budget)
    if usage.unpriced:
        money = ("Cost", f"≥ ${usage.cost:.2f}" if usage.cost else "Unknown", one_line(cost, 60))
    time = ("Time", duration(state.clock.elapsed + watch.quiet_for), f"of {duration(limits.max_time)}")
    return [turns, time, ("Tokens", f"{usage.tokens:,}", f"{usage.cached_tokens:,} cached"), money]


def _draw_figures(figures: list[tuple[str, str, str]]) -> None:
    for name, figure, remark in figures:
        with widgets.box():
            widgets.text(name, "hint")
            widgets.text(figure, "figure")
            widgets.text(remark, "hint")


def _draw_context(state: State) -> None:
    percent = state.conversation.context.percent(state.limits)
    widgets.text("Context", "hint")
    widgets.text(f"{percent:.0f}%", "figure")
    tone = "warning" if percent >= state.limits.compact_at else "good"
    widgets.meter("Context", percent / 100, "bad" if percent >= _RED_FROM else tone)


def targets(watch: Watch) -> widgets.Live[Any]:
    def draw(data: tuple[Sequence[TargetStatus], Sequence[RestrictionStatus], list[Finding]]) -> None:
        for target in data[0]:
            icon, tone = _MARKS[target.state]
            with widgets.box("target"):
                ui.icon(icon).classes(tone)
                with widgets.box("stack tight"):
                    widgets.prose(target.text)
                    widgets.prose(target.evidence, "hint")
                widgets.pill(target.state, tone)
        for restriction in data[1]:
            icon, tone = _RESTRICTION_MARKS[restriction.state]
            with widgets.box("target"):
                ui.icon(icon).classes(tone)
                widgets.prose(restriction.text)
                widgets.pill(restriction.state, tone)
        draw_findings([finding for finding in data[2] if not finding.targets])

    def read() -> tuple[Sequence[TargetStatus], Sequence[RestrictionStatus], list[Finding]]:
        state = watch.state
        return state.targets, state.restrictions, [*_about_the_tests(state), *views.findings(state)]

    return widgets.Live(read, draw)


def _about_the_tests(state: State) -> list[Finding]:
    lines = [views.changed_test_in_brief(test) for test in views.changed_tests(state)]
    lines += [f"Untested: {one}" for one in state.reviews.untested[:_MOST_FILES]]
    return [Finding(kind="note", source="tests", summary=line) for line in lines]


def draw_findings(findings: Sequence[Finding], *, with_detail: bool = False) -> None:
    for finding in findings:
        with widgets.box("finding"):
            widgets.text(finding.kind, f"label {'quiet' if finding.cleared else _FINDING_TONES[finding.kind]}")
            with widgets.box("stack tight"):
                widgets.prose(finding.headline)
                if finding.detail and (with_detail or finding.is_open):
                    with widgets.box(tag="details"):
                        widgets.text("Details", "hint", "summary")
                        widgets.code(finding.detail)


def changes(watch: Watch) -> widgets.Live[Any]:
    state = watch.state

    async def show() -> None:
        patch = await asyncio.to_thread(
            lambda: views.patch(state, watch.history, state.work.start, state.work.latest, "-p")
        )
        with widgets.dialog("The whole change", "wide") as sheet:
            draw_diff(patch.decode(errors="replace"))
            with widgets.box("actions end"):
                widgets.link("Download the patch", f"/run/{watch.run}/change.patch").props("download")
                widgets.button("Close", sheet.close)

    def draw(data: tuple[list[str], str, list[str]]) -> None:
        paths, whereabouts, saved = data
        if whereabouts:
            widgets.text(f"{whereabouts.capitalize()}.", "hint")
        for line in saved:
            widgets.prose(f"Put back: {line}", "hint")
        for path in paths[:_MOST_FILES]:
            widgets.text(path, "path")
        if len(paths) > _MOST_FILES or not paths:
            widgets.text(f"and {count(len(paths) - _MOST_FILES, 'more file')}" if paths else "None so far.", "hint")
        if paths:
            with widgets.box("actions"):
                widgets.button("View the change", show, icon="difference")

    return widgets.Live(
        lambda: (state.work.changed, views.whereabouts(state), views.saved_files(watch.run, state)), draw, "stack tight"
    )


def set_up(watch: Watch) -> widgets.Live[Any]:
    def read() -> list[tuple[str, str]]:
        state, launch = watch.state, watch.state.conversation.launch
        rows = (
            [
                ("agent", f"{launch.model} on {launch.engine}"),
                ("judge", launch.judge or "none"),
                ("sandbox", launch.sandbox),
            ]
            if launch
            else []
        )
        return [
            *rows,
            *([("system", views.system_prompt(state))] if state.conversation.system else []),
            *(("check", command) for command in state.protocol.commands),
            *([("suite", suite)] if (suite := views.suite_in_brief(state)) else []),
        ]

    def draw(rows: list[tuple[str, str]]) -> None:
        for label, words in rows:
            with widgets.box("finding"):
                widgets.text(label, "label quiet")
                widgets.prose(f"`{words}`" if label == "check" else words)

    return widgets.Live(read, draw, "stack tight")
