"""The form that queues a run."""

import asyncio
from dataclasses import replace
from pathlib import Path

from nicegui import ui

from signoff.checks.runners.suite import bind_suite
from signoff.config.files import read_text, save_in
from signoff.config.layers import CLEARED, checked
from signoff.config.settings import Settings
from signoff.config.settings.workflows import ModeSettings
from signoff.core.errors import InputError
from signoff.core.protocol.feasibility import FACTS_FILE, parse_facts, with_facts
from signoff.core.protocol.model import Protocol
from signoff.core.protocol.parse import join_sections, parse_protocol
from signoff.core.text import count, duration, one_line, some
from signoff.supervisor.actions.submit import submit
from signoff.supervisor.prepare import PROTOCOL_FILE, Job, facts_file, prepare_run, read_protocol
from signoff.supervisor.setup.facts import draft_facts
from signoff.ui.web import widgets
from signoff.ui.web.app_state import AppState
from signoff.ui.web.connection import ConnectionForm
from signoff.workflows.compete import check_entrants

_LABELS = {
    "plan_rounds": "Planning rounds",
    "max_turns": "Turns",
    "max_time": "Time",
    "max_cost": "Cost, US dollars",
    "tests_may_change": "Tests that may change",
    "planner_model": "Planner's model",
    "worker_model": "Workers' model",
    "entrants": "Entrants",
}
_UNTIL_THE_PAGE_IS_GONE = 5
_MODES = {"run": "One agent", "swarm": "A swarm: a planner and workers", "compete": "A competition"}
_SWITCHES = {"keep_green": "Roll back a turn that breaks a test", "occam": "Then look for a smaller change"}


class Budgets:
    def __init__(self, settings: Settings) -> None:
        self.fields = {
            "max_turns": widgets.field(_LABELS["max_turns"], settings.max_turns),
            "max_time": widgets.field(_LABELS["max_time"], duration(settings.max_time)),
            "max_cost": widgets.field(_LABELS["max_cost"], settings.max_cost, placeholder="No limit"),
        }

    def flags(self) -> dict[str, object]:
        typed = {name: (field.value or "").strip() for name, field in self.fields.items()}
        return dict.fromkeys(typed, CLEARED) | checked(typed, _LABELS.__getitem__)


async def launch(job: Job, connection: ConnectionForm) -> None:
    if await connection.ensure(job.settings):
        log = await asyncio.to_thread(submit, job)
        ui.navigate.to(f"/run/{log.run}")
        await asyncio.sleep(_UNTIL_THE_PAGE_IS_GONE)  # or the second click of a double click would launch again


class LaunchForm:
    def __init__(self, app_state: AppState, root: Path) -> None:
        self._app_state = app_state
        self._root = root
        self._draft = app_state.drafts.get(root)
        if self._draft:
            widgets.text(f"This is your unsaved draft, and not {PROTOCOL_FILE}.", "banner")
        try:
            _draw_protocol(self._parsed_protocol())
        except InputError as error:
            widgets.prose(
                str(error) if self._draft or (root / PROTOCOL_FILE).exists() else "This folder has no protocol yet.",
                "hint",
            )
            widgets.link("Write the protocol", "/wizard")
            return
        settings = app_state.settings(root)
        with widgets.box("fields pairs"):
            rounds = settings.plan_rounds if "plan_rounds" in settings.model_fields_set else 1
            planning = widgets.field(_LABELS["plan_rounds"], rounds)
            self._budgets = Budgets(settings)
        hint = "The original tests must pass. If the work changes tested behaviour, name those files."
        may_change = widgets.field(_LABELS["tests_may_change"], ", ".join(settings.tests_may_change), hint)
        self._budgets.fields |= {"plan_rounds": planning, "tests_may_change": may_change}
        self._draw_modes(settings)
        self._connection = ConnectionForm(app_state, root)
        with widgets.box("actions"):
            widgets.button("Launch", self._launch, "primary", "play_arrow")
            widgets.button("Feasibility…", self._review_facts)

    def _draw_modes(self, settings: ModeSettings) -> None:
        self._mode = widgets.picker("Who works", _MODES, "run")
        swarm = {
            name: widgets.field(_LABELS[name], getattr(settings, name)) for name in ("planner_model", "worker_model")
        }
        entrants = widgets.field(
            _LABELS["entrants"],
            ", ".join(settings.entrants),
            placeholder="claude:MODEL, codex:MODEL",
        )
        self._budgets.fields |= {**swarm, "entrants": entrants}

        def show_fields() -> None:
            entrants.set_visibility(self._mode.value == "compete")
            for field in swarm.values():
                field.set_visibility(self._mode.value == "swarm")

        self._mode.on_value_change(show_fields)
        show_fields()
        self._switches = {name: ui.switch(label, value=getattr(settings, name)) for name, label in _SWITCHES.items()}

    def _parsed_protocol(self) -> Protocol:
        if self._draft:
            return bind_suite(parse_protocol(join_sections(self._draft.sections)), self._root)
        return read_protocol(None, None, [], self._root)

    async def _launch(self) -> None:
        flags = self._budgets.flags() | {name: switch.value for name, switch in self._switches.items()}
        job = replace(
            await asyncio.to_thread(prepare_run, self._app_state.home, self._root, self._parsed_protocol(), flags),
            mode=self._mode.value,
        )
        if job.mode == "compete":
            check_entrants(job.settings)
        await launch(job, self._connection)

    def _review_facts(self) -> None:
        file = facts_file(self._root) or self._root / FACTS_FILE

        async def draft() -> None:
            drafted = await draft_facts(
                self._app_state.store, self._root, self._parsed_protocol(), self._app_state.settings(self._root)
            )
            facts.value = widgets.clean(drafted.text)
            if drafted.dropped:
                dropped.text = widgets.clean(
                    f"Dropped, as neither the protocol nor a report has them: {some(drafted.dropped, 20)}"
                )

        def save() -> None:
            protocol = with_facts(self._parsed_protocol(), parse_facts(facts.value or ""))
            self._app_state.require_idle(self._root)
            save_in(self._root, file, (facts.value or "").replace("\r\n", "\n"))
            message = f"Saved {file.name}."
            if protocol.out_of_reach:
                message += " It puts the goal out of reach."
            widgets.notify(message)
            sheet.close()

        existing = read_text(file) if file.exists() else ""
        with widgets.dialog("Feasibility", "wide") as sheet:
            widgets.text(
                "Gates that must hold. If one is known to be blocked, the run stops before it spends anything.", "hint"
            )
            facts = widgets.area(file.name, existing, classes="mono")
            dropped = widgets.text("", "warning")
            with widgets.box("actions"):
                widgets.button("Draft with AI", draft, icon="auto_awesome")
            widgets.choices(sheet, "Save", save)


def _draw_protocol(protocol: Protocol) -> None:
    with widgets.box("item"):
        widgets.prose(one_line(protocol.targets[0].text, 200))
        with widgets.box("actions hint"):
            widgets.text(f"{count(len(protocol.targets), 'target')}, {count(len(protocol.commands), 'check')}")
            widgets.link("Edit", "/wizard")
