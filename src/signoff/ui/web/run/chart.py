"""Passing tests and tokens, by turn."""

from itertools import pairwise
from typing import Any

from nicegui import ui

from signoff.supervisor.reports import views
from signoff.ui.web import widgets
from signoff.ui.web.run.watch import Watch

# These can be read on both themes.
_GREY, _GREEN = "#808a91", "#1f9d7a"
_CROWDED = 40


class Chart:
    def __init__(self, watch: Watch) -> None:
        self._state = watch.state
        self._view = widgets.Live(lambda: self._state.progress.journal[-1:], lambda _: self._draw(), "")
        self.update = self._view.update

    def _draw(self) -> None:
        state = self._state
        if not (turns := views.build_turns(state)):
            widgets.text("The chart starts after the first turn.", "hint")
            return
        at_start = sum(state.reviews.at_start(command).tally.get("passed", 0) for command in state.protocol.commands)
        passing = [at_start, *(turn.standing.tests_passing for turn in turns)]
        totals = [0, *(entry.standing.tokens for entry in state.progress.journal)]
        spent = [
            later - earlier
            for entry, (earlier, later) in zip(state.progress.journal, pairwise(totals), strict=True)
            if entry.phase == "build"
        ]
        chart = ui.echart(
            _options(["start", *(str(turn.number) for turn in turns)], passing, [None, *spent]), renderer="svg"
        )
        in_words = f"Passing tests went from {at_start} to {passing[-1]} by turn {turns[-1].number}"
        chart.classes("chart").props("role=img").props["aria-label"] = f"{in_words}, with {sum(spent):,} tokens"


def _options(turns: list[str], passing: list[int], tokens: list[int | None]) -> dict[str, Any]:
    axis = {"type": "value", "minInterval": 1, "splitNumber": 3, "axisLabel": {"color": _GREY}}
    return {
        "animation": False,
        "grid": {"left": 4, "right": 4, "top": 12, "bottom": 32, "containLabel": True},
        "legend": {"bottom": 0, "textStyle": {"color": _GREY}, "selectedMode": False},
        "tooltip": {"trigger": "axis", "confine": True},
        "xAxis": {"type": "category", "data": turns, "axisLabel": {"color": _GREY}, "axisLine": {"show": False}},
        "yAxis": [
            {**axis, "splitLine": {"lineStyle": {"color": f"{_GREY}33"}}},
            {**axis, "splitLine": {"show": False}},
        ],
        "series": [
            {
                "name": "Passing tests",
                "type": "line",
                "data": passing,
                "color": _GREEN,
                "symbol": "circle",
                "symbolSize": 7,
                "showSymbol": len(turns) < _CROWDED,
            },
            {
                "name": "Tokens",
                "type": "bar",
                "data": tokens,
                "yAxisIndex": 1,
                "color": f"{_GREY}55",
                "barMaxWidth": 24,
                "large": True,
                "largeThreshold": _CROWDED,
            },
        ],
    }
