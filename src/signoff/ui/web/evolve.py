"""The page that turns Signoff on its own source, or on another project's."""

import asyncio
import re
from pathlib import Path

from signoff.checks.runners.suite import bind_suite
from signoff.core.errors import InputError
from signoff.core.protocol.parse import parse_protocol
from signoff.ui.web import widgets
from signoff.ui.web.app_state import AppState
from signoff.ui.web.connection import ConnectionForm
from signoff.ui.web.frame import frame, heading
from signoff.ui.web.launch import Budgets, launch
from signoff.ui.web.unsaved import Unsaved, redraft
from signoff.workflows.evolve import META_PROTOCOL, draft_protocol, own_source, prepare_evolution
from signoff.workspace.workspace import usable_root

_BULLET = re.compile(r"^[-*](?:\s+|$)")


def evolve_page(app_state: AppState) -> None:
    with frame(app_state, "Evolve"):
        heading("Evolve", "The agent works on a copy, and a turn that breaks a passing test is rolled back.")
        with widgets.box("columns"):
            Evolution(app_state)


class Evolution:
    def __init__(self, app_state: AppState) -> None:
        self._app_state = app_state
        # The demo's script knows nothing but its own project.
        folder = app_state.root if app_state.banner else own_source()
        with widgets.box("stack"):
            with widgets.card("Goal"):
                self._folder = widgets.field("Source folder", folder)
                self._goal = widgets.area("What should change")
                self._restrictions = widgets.area("Extra restrictions", placeholder="One a line.")
                with widgets.box("actions"):
                    widgets.button("Draft the protocol", self._draft, icon="auto_awesome")
            with widgets.card(
                "Review", "A model drafts this. Read each check: it is a command that will run on your machine."
            ):
                self._protocol = widgets.area(META_PROTOCOL, classes="mono")
        with widgets.card("Launch"):
            with widgets.box("fields pairs"):
                self._budgets = Budgets(app_state.settings(None))
            self._budgets.add("task_suite", "A JSON file. A change to prompts or memory must do better on it.")
            self._connection = ConnectionForm(app_state, None)
            with widgets.box("actions"):
                widgets.button("Launch", self._launch, "primary", "play_arrow")
        unsaved = Unsaved(app_state, "evolve")
        for field in (self._folder, self._goal, self._restrictions, self._protocol, *self._budgets.fields.values()):
            unsaved.keep(str(field.label), field)

    @property
    def _root(self) -> Path:
        if not (folder := (self._folder.value or "").strip()):
            raise InputError("Type the path of the source folder.")
        return usable_root(Path(folder), self._app_state.home)

    async def _draft(self) -> None:
        if await redraft(self._protocol, self._app_state.evolution_draft, self._ask_the_model):
            self._app_state.evolution_draft = self._protocol.value or ""

    async def _ask_the_model(self) -> str:
        lines = (_BULLET.sub("", line.strip()) for line in (self._restrictions.value or "").splitlines())
        restrictions = [line for line in lines if line]
        return await draft_protocol(self._app_state.home, self._root, {}, self._goal.value or "", restrictions)

    async def _launch(self) -> None:
        if not (self._protocol.value or "").strip():
            raise InputError("Draft the protocol first, or write one.")
        protocol = bind_suite(parse_protocol(self._protocol.value or ""), self._root)
        flags = self._budgets.flags()
        job = await asyncio.to_thread(prepare_evolution, self._app_state.home, self._root, protocol, flags)
        await launch(job, self._connection)
