"""How a run stands: its outcome or activity, its figures, its targets and its changed files."""

import asyncio
from collections.abc import Sequence
from typing import Any

from nicegui import ui

from signoff.core.findings import Finding, RestrictionStatus, TargetStatus
from signoff.core.state import State
from signoff.core.text import count, duration, one_line
from signoff.store import views
from signoff.web import kit
from signoff.web.run.diff import draw_diff
from signoff.web.run.watch import Watch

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


def title(watch: Watch) -> kit.Live[Any]:
    def draw(status: str) -> None:
        with kit.box("actions hint"):
            kit.pill(status)
            kit.text(f"Run {watch.run} in {'a copy of ' if watch.state.on_copy else ''}{watch.row.workspace}")
            if watch.row.machine and not watch.store.is_here(watch.row):
                kit.text(f"on {watch.row.machine}")
            if parent := watch.state.parent:
                kit.link(f"Part of run {parent}", f"/run/{parent}")
        kit.text(watch.row.title.replace("`", ""), tag="h1")

    return kit.Live(lambda: watch.status, draw, "stack tight")


def overview(watch: Watch) -> list[kit.Live[Any]]:
    state = watch.state
    with kit.box("card"):
        now = kit.Live(lambda: _now(watch), _draw_now, "stack tight")
        now.element.props("role=status")
        beat = kit.Live(lambda: _heartbeat(watch), lambda words: words and kit.text(words, "hint"), "")
        proposal = kit.Live(
            lambda: [f.detail for f in views.findings(state) if f.source == "proposal"], _draw_proposals
        )
        with kit.box("figures" if state.has_agent else "hidden"):
            figures = kit.Live(lambda: _figures(watch), _draw_figures, "contents")
            context = kit.Live(lambda: (state.context.tokens, state.context.window), lambda _: _draw_context(state), "")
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
    kit.text(headline, "phase beating" if is_running else "phase")
    if is_running:
        kit.text(words, "activity")
    else:
        kit.prose(words)


def _heartbeat(watch: Watch) -> str:
    if watch.status != "running":
        return ""
    alive = "Its process is alive." if watch.has_a_pulse else "Its process gives no sign of life."
    return f"{alive} The last event was {duration(watch.quiet_for)} ago."


def _draw_proposals(patches: list[str]) -> None:
    for patch in patches:
        kit.text("The change to the tests that it proposes", tag="h3")
        draw_diff(patch)


def _figures(watch: Watch) -> list[tuple[str, str, str]]:
    state, usage = watch.state, watch.state.usage
    limits, cost = state.limits, views.cost(usage)
    turn = state.turn.number if state.turn and state.turn.phase == "build" and not state.ended else state.turns
    budget = f"of ${limits.max_cost:g}" if limits.max_cost else ""
    return [
        ("Turns", str(state.all_turns), "with those of its children")
        if state.family.children
        else ("Turn", str(turn), f"of {limits.max_turns}"),
        ("Time", duration(state.elapsed + watch.quiet_for), f"of {duration(limits.max_time)}"),
        ("Tokens", f"{usage.tokens:,}", f"{usage.cached_tokens:,} cached"),
        ("Cost", f"≥ ${usage.cost:.2f}" if usage.cost else "Unknown", one_line(cost, 60))
        if usage.unpriced
        else ("Cost", cost, budget),
    ]


def _draw_figures(figures: list[tuple[str, str, str]]) -> None:
    for name, figure, remark in figures:
        with kit.box():
            kit.text(name, "hint")
            kit.text(figure, "figure")
            kit.text(remark, "hint")


def _draw_context(state: State) -> None:
    percent = state.context.percent(state.limits)
    kit.text("Context", "hint")
    kit.text(f"{percent:.0f}%", "figure")
    kit.meter(
        "Context",
        percent / 100,
        "bad" if percent >= _RED_FROM else "warning" if percent >= state.limits.compact_at else "good",
    )


def targets(watch: Watch) -> kit.Live[Any]:
    def draw(data: tuple[Sequence[TargetStatus], Sequence[RestrictionStatus], list[Finding]]) -> None:
        for target in data[0]:
            icon, tone = _MARKS[target.state]
            with kit.box("target"):
                ui.icon(icon).classes(tone)
                with kit.box("stack tight"):
                    kit.prose(target.text)
                    kit.prose(target.evidence, "hint")
                kit.pill(target.state, tone)
        for restriction in data[1]:
            icon, tone = _RESTRICTION_MARKS[restriction.state]
            with kit.box("target"):
                ui.icon(icon).classes(tone)
                kit.prose(restriction.text)
                kit.pill(restriction.state, tone)
        draw_findings([finding for finding in data[2] if not finding.targets])

    return kit.Live(lambda: (watch.state.targets, watch.state.restrictions, views.findings(watch.state)), draw)


def draw_findings(findings: Sequence[Finding], *, with_detail: bool = False) -> None:
    for finding in findings:
        with kit.box("finding"):
            kit.text(finding.kind, f"label {'quiet' if finding.cleared else _FINDING_TONES[finding.kind]}")
            with kit.box("stack tight"):
                kit.prose(finding.headline)
                if finding.detail and (with_detail or finding.is_open):
                    with kit.box(tag="details"):
                        kit.text("Details", "hint", "summary")
                        kit.code(finding.detail)


def changes(watch: Watch) -> kit.Live[Any]:
    state = watch.state

    async def show() -> None:
        patch = await asyncio.to_thread(lambda: views.patch(state, watch.history, state.start, state.latest, "-p"))
        with kit.dialog("The whole change", "wide") as sheet:
            draw_diff(patch.decode(errors="replace"))
            with kit.box("actions end"):
                kit.link("Download the patch", f"/run/{watch.run}/change.patch").props("download")
                kit.button("Close", sheet.close)

    def draw(data: tuple[list[str], str, list[str]]) -> None:
        paths, whereabouts, saved = data
        if whereabouts:
            kit.text(f"{whereabouts.capitalize()}.", "hint")
        for line in saved:
            kit.prose(f"Put back: {line}", "hint")
        for path in paths[:_MOST_FILES]:
            kit.text(path, "path")
        if len(paths) > _MOST_FILES or not paths:
            kit.text(f"and {count(len(paths) - _MOST_FILES, 'more file')}" if paths else "None so far.", "hint")
        if paths:
            with kit.box("actions"):
                kit.button("View the change", show, icon="difference")

    return kit.Live(
        lambda: (state.changed, views.whereabouts(state), views.saved_files(watch.run, state)), draw, "stack tight"
    )


def set_up(watch: Watch) -> kit.Live[Any]:
    def read() -> list[tuple[str, str]]:
        state, launch = watch.state, watch.state.launch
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
            *([("system", views.system_prompt(state))] if state.system else []),
            *(("check", command) for command in state.brief.commands),
            *([("suite", suite)] if (suite := views.suite_in_brief(state)) else []),
        ]

    def draw(rows: list[tuple[str, str]]) -> None:
        for label, words in rows:
            with kit.box("finding"):
                kit.text(label, "label quiet")
                kit.prose(f"`{words}`" if label == "check" else words)

    return kit.Live(read, draw, "stack tight")
