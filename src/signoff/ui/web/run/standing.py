"""A run's details: its targets and findings, its figures and its set-up."""

from collections.abc import Sequence
from typing import Any

from nicegui import ui

from signoff.core.findings import Finding, RestrictionStatus, TargetStatus
from signoff.core.state import State
from signoff.core.text import duration, one_line
from signoff.supervisor.reports import views
from signoff.ui.web import widgets
from signoff.ui.web.run.concerns import about
from signoff.ui.web.run.labels import TARGET_MARKS
from signoff.ui.web.run.watch import Watch

_RESTRICTION_MARKS = {"kept": ("gavel", "judge"), "violated": ("block", "bad"), "not ruled on": ("help", "warning")}
_RED_FROM = 80


def figures(watch: Watch) -> list[widgets.Live[Any]]:
    state = watch.state
    with widgets.box("figures first"):
        spent = widgets.Live(lambda: _figures(watch), _draw_figures, "contents")
        context = widgets.Live(
            lambda: (state.conversation.context.tokens, state.conversation.context.window),
            lambda _: _draw_context(state),
            "",
        )
    return [spent, context]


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
            icon, tone = TARGET_MARKS[target.state]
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
        return state.targets, state.restrictions, views.findings(state)

    return widgets.Live(read, draw)


def draw_findings(findings: Sequence[Finding], *, with_detail: bool = False) -> None:
    for finding in findings:
        with widgets.box("finding"):
            widgets.text(finding.kind, f"label {about(finding).tone}")
            with widgets.box("stack tight"):
                if finding.source == "run":
                    widgets.advice(finding.headline)
                else:
                    widgets.prose(finding.headline)
                if finding.detail and (with_detail or finding.is_open):
                    with widgets.box(tag="details"):
                        widgets.text("Details", "hint", "summary")
                        widgets.code(finding.detail)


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
