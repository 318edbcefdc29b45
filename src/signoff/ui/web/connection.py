"""Tests the agent and the judge, and remembers the set-ups that have passed."""

import asyncio
from contextlib import suppress
from pathlib import Path

from signoff.config.engine_names import ENGINE_NAMES, executable_setting
from signoff.config.secrets import judge_key, provider_key
from signoff.config.settings import Settings
from signoff.core.errors import InputError
from signoff.core.text import digest
from signoff.supervisor.setup.doctor import Diagnosis, diagnose
from signoff.ui.web import widgets
from signoff.ui.web.app_state import AppState

_TESTED = {
    "engine",
    "model",
    "provider_url",
    "wire",
    "judge_wire",
    "judge",
    "judge_engine",
    "judge_url",
    "judge_model",
    *map(executable_setting, ENGINE_NAMES),
}
_TONES = {"ok": "good", "weak": "warning", "broken": "bad"}
_REMEMBERED = 20


class ConnectionForm:
    def __init__(self, app_state: AppState, root: Path | None) -> None:
        self._app_state = app_state
        self._root = root
        self._results: list[Diagnosis] = []
        self._status = self._remembered()
        self._view = widgets.Live(lambda: (self._status, list(self._results)), _draw)
        self._view.element.props("role=status")

    def refresh(self) -> None:
        self._show(self._remembered(), [])

    def _remembered(self) -> str:
        with suppress(InputError):  # the project's own part of the page says what is wrong with its settings
            if self._has_passed(settings := self._app_state.settings(self._root)):
                return _passed(settings)
        return "untested"

    async def ensure(self, settings: Settings) -> bool:
        return await asyncio.to_thread(self._has_passed, settings) or await self.test(settings)

    async def test(self, settings: Settings) -> bool:
        app_state = self._app_state
        results: list[Diagnosis] = []
        passed = False
        self._show("testing", results)
        try:
            async for result in diagnose(app_state.home, self._root or app_state.home.data, settings, ()):
                self._show("testing", results := [*results, result])
            passed = not any(map(_is_a_failure, results))
        finally:
            self._show(_passed(settings) if passed else "failed", results)
        tried = _fingerprint(settings)
        remembered = [known for known in app_state.recall("passed_setups") or () if known != tried]
        if passed:
            remembered.append(tried)
        app_state.remember("passed_setups", remembered[-_REMEMBERED:])
        return passed

    def _has_passed(self, settings: Settings) -> bool:
        return _fingerprint(settings) in (self._app_state.recall("passed_setups") or ())

    def _show(self, status: str, results: list[Diagnosis]) -> None:
        self._status = status
        self._results = results
        self._view.update()


def _is_a_failure(result: Diagnosis) -> bool:
    """A weak judge is one that gave no verdict, and no run could be signed off with it."""
    return result.health == "broken" or (result.part == "judge" and result.health == "weak")


def _passed(settings: Settings) -> str:
    return "passed" if settings.judge else "passed with no judge"


def _fingerprint(settings: Settings) -> str:
    return digest(
        settings.model_dump(include=_TESTED), judge_key(settings), settings.provider_url and provider_key(settings)
    )


def _draw(data: tuple[str, list[Diagnosis]]) -> None:
    status, results = data
    label, tone = {
        "untested": ("Agent and judge are not tested yet", "quiet"),
        "testing": ("Testing the agent and the judge…", "action"),
        "passed": ("Agent and judge have passed their test", "good"),
        "passed with no judge": ("The agent has passed its test", "good"),
        "failed": ("The test failed", "bad"),
    }[status]
    with widgets.box():
        widgets.pill(label, tone)
    for result in results:
        with widgets.box("finding"):
            widgets.text(f"{result.part}: {result.health}", f"label {_TONES[result.health]}")
            widgets.advice(f"{result.detail} {result.remedy}")
