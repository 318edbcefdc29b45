"""The form that queues a run."""

import asyncio
from dataclasses import dataclass, replace
from pathlib import Path

from nicegui import ui

from signoff.checks.runners.suite import bind_suite
from signoff.config.files import read_text
from signoff.config.settings import Settings
from signoff.core.errors import InputError
from signoff.core.protocol.model import Protocol
from signoff.core.protocol.parse import join_sections, parse_protocol
from signoff.core.text import count, one_line
from signoff.supervisor.actions.submit import submit
from signoff.supervisor.branches import on_a_new_branch
from signoff.supervisor.prepare import PROTOCOL_FILE, Job, prepare_run
from signoff.ui.web import advice, widgets
from signoff.ui.web.app_state import AppState
from signoff.ui.web.connection import ConnectionForm
from signoff.ui.web.feasibility import review_facts
from signoff.ui.web.labels import LABELS
from signoff.ui.web.setting_fields import SettingFields
from signoff.ui.web.unsaved import Unsaved
from signoff.workflows.compete import check_entrants

_UNTIL_THE_PAGE_IS_GONE = 5
_MODES = {"run": "One agent", "swarm": "A swarm: a planner and workers", "compete": "A competition"}
_SWITCHES = ("keep_green", "occam")


class Budgets(SettingFields):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.add("max_turns")
        self.add("max_time")
        self.add("max_cost", placeholder="No limit")


async def launch(job: Job, connection: ConnectionForm, unsaved: Unsaved | None = None) -> None:
    """Once the run is queued, its form's `unsaved` edits are forgotten."""
    if await connection.ensure(job.settings):
        log = await asyncio.to_thread(submit, job)
        if unsaved:
            unsaved.forget()
        ui.navigate.to(f"/run/{log.run}")
        await asyncio.sleep(_UNTIL_THE_PAGE_IS_GONE)  # or the second click of a double click would launch again


@dataclass(frozen=True)
class _ProtocolSource:
    text: str = ""
    is_draft: bool = False
    problem: str = ""


class _ShownProtocol:
    """The wizard's draft, or else the file. It follows both as they change."""

    def __init__(self, app_state: AppState, root: Path) -> None:
        self._app_state = app_state
        self._root = root
        self._protocol: Protocol | None = None
        advice.name_controls({"signoff init": "Write the protocol"})
        self._view = widgets.Live(self._read, self._draw)
        self.form = widgets.box("stack")
        """What is drawn in this is hidden while there is no protocol to launch."""
        self._update()
        ui.timer(widgets.TICK, self._update)

    def get(self) -> Protocol:
        """The protocol that the user has in front of them."""
        shown = self._protocol
        self._update()
        if not shown or self._protocol is not shown:
            raise InputError("The protocol has just changed. Read it, and try again.")
        return shown

    def _update(self) -> None:
        self._view.update()
        self.form.set_visibility(self._protocol is not None)

    def _read(self) -> _ProtocolSource:
        if draft := self._app_state.drafts.get(self._root):
            return _ProtocolSource(join_sections(draft.sections), is_draft=True)
        file = self._root / PROTOCOL_FILE
        if not file.exists():
            return _ProtocolSource(problem="This folder has no protocol yet.")
        try:
            return _ProtocolSource(read_text(file))
        except InputError as error:
            return _ProtocolSource(problem=str(error))

    def _draw(self, source: _ProtocolSource) -> None:
        if source.is_draft:
            widgets.text(f"This is your unsaved draft, and not {PROTOCOL_FILE}.", "banner")
        try:
            if source.problem:
                raise InputError(source.problem)
            self._protocol = protocol = bind_suite(parse_protocol(source.text), self._root)
        except InputError as error:
            self._protocol = None
            widgets.advice(str(error), "hint")
            widgets.link("Write the protocol", "/wizard")
            return
        with widgets.box("item"):
            widgets.prose(one_line(protocol.targets[0].text, 200))
            with widgets.box(tag="details"):
                size = f"{count(len(protocol.targets), 'target')}, {count(len(protocol.commands), 'check')}"
                widgets.text(size, "hint", "summary")
                widgets.code(source.text)
            widgets.link("Edit", "/wizard", "hint")


class LaunchForm:
    def __init__(self, app_state: AppState, root: Path) -> None:
        self._app_state = app_state
        self._root = root
        settings = app_state.settings(root)
        if "plan_rounds" not in settings.model_fields_set:
            settings = settings.model_copy(update={"plan_rounds": 1})
        self._protocol = _ShownProtocol(app_state, root)
        with self._protocol.form:
            self._draw_fields(settings)
            self._connection = ConnectionForm(app_state, root)
            with widgets.box("actions"):
                widgets.button("Launch", self._launch, "primary", "play_arrow")
                widgets.button("Feasibility…", lambda: review_facts(app_state, root, self._protocol.get()))
        self._mode.on_value_change(self._show_the_modes_fields)
        self._unsaved = Unsaved(app_state, f"launch {root}")
        for name, field in (
            self._values.fields | self._switches | {"mode": self._mode, "branch": self._branch}
        ).items():
            self._unsaved.keep(name, field)
        self._show_the_modes_fields()

    def _draw_fields(self, settings: Settings) -> None:
        with widgets.box("fields pairs"):
            self._values = Budgets(settings)
            self._values.add("plan_rounds")
        self._values.add(
            "tests_may_change", "The original tests must pass. If the work changes tested behaviour, name those files."
        )
        self._mode = widgets.picker("Who works", _MODES, "run")
        self._branch = widgets.field(
            "Branch", hint="The work starts from your last commit, and goes to this new branch.", placeholder="None"
        )
        self._values.add("planner_model", placeholder="The agent's")
        self._values.add("worker_model", placeholder="The agent's")
        self._values.add("entrants", placeholder="claude:MODEL, codex:MODEL")
        self._switches = {name: ui.switch(LABELS[name], value=getattr(settings, name)) for name in _SWITCHES}
        advice.name_controls({"--branch": "Branch", **{name: LABELS[name] for name in _SWITCHES}})

    def _show_the_modes_fields(self) -> None:
        self._branch.set_visibility(self._mode.value == "run")
        for name, mode in {"planner_model": "swarm", "worker_model": "swarm", "entrants": "compete"}.items():
            self._values.fields[name].set_visibility(self._mode.value == mode)

    async def _launch(self) -> None:
        protocol = self._protocol.get()
        flags = self._values.flags() | {name: switch.value for name, switch in self._switches.items()}
        mode = self._mode.value
        branch = (self._branch.value or "").strip()
        job = replace(
            await asyncio.to_thread(prepare_run, self._app_state.home, self._root, protocol, flags), mode=mode
        )
        if mode == "compete":
            check_entrants(job.settings)
        if mode == "run" and branch:
            job = await asyncio.to_thread(on_a_new_branch, job, branch)
        await launch(job, self._connection, self._unsaved)
