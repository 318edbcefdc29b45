"""The page that turns Signoff on its own source, or on another project's."""

import asyncio
from pathlib import Path

from signoff.core.errors import InputError
from signoff.core.protocol import parse_protocol
from signoff.modes.evolve import META_PROTOCOL, draft_protocol, own_source, prepare_evolution
from signoff.runners.suite import bind_suite
from signoff.web import kit
from signoff.web.connection import Connection
from signoff.web.desk import Desk
from signoff.web.frame import frame, heading
from signoff.web.launch import Budgets, launch
from signoff.workspace.workspace import usable_root


def evolve_page(desk: Desk) -> None:
    with frame(desk, "Evolve"):
        heading("Evolve", "The agent works on a copy, and a turn that breaks a passing test is rolled back.")
        with kit.box("columns"):
            Evolution(desk)


class Evolution:
    def __init__(self, desk: Desk) -> None:
        self._desk = desk
        # The demo's script knows nothing but its own project.
        folder = desk.root if desk.banner else own_source()
        with kit.box("stack"):
            with kit.card("Goal"):
                self._folder = kit.field("Source folder", folder)
                self._goal = kit.area("What should change")
                self._restrictions = kit.area("Extra restrictions", placeholder="One a line.")
                with kit.box("actions"):
                    kit.button("Draft the protocol", self._draft, icon="auto_awesome")
            with kit.card(
                "Review", "A model drafts this. Read each check: it is a command that will run on your machine."
            ):
                self._protocol = kit.area(META_PROTOCOL, classes="mono")
        with kit.card("Launch"):
            with kit.box("fields pairs"):
                self._budgets = Budgets(desk.settings(None))
            self._suite = kit.field(
                "Task suite", hint="A JSON file. A change to prompts or memory must do better on it."
            )
            self._connection = Connection(desk, None)
            with kit.box("actions"):
                kit.button("Launch", self._launch, "primary", "play_arrow")

    @property
    def _root(self) -> Path:
        if not (folder := (self._folder.value or "").strip()):
            raise InputError("Type the path of the source folder.")
        return usable_root(Path(folder), self._desk.home)

    async def _draft(self) -> None:
        restrictions = [
            line.strip(" -*") for line in (self._restrictions.value or "").splitlines() if line.strip(" -*")
        ]
        text = await draft_protocol(self._desk.home, self._root, {}, self._goal.value or "", restrictions)
        self._protocol.value = kit.clean(text)

    async def _launch(self) -> None:
        if not (self._protocol.value or "").strip():
            raise InputError("Draft the protocol first, or write one.")
        brief = bind_suite(parse_protocol(self._protocol.value or ""), self._root)
        flags = {**self._budgets.flags(), "task_suite": (self._suite.value or "").strip()}
        job = await asyncio.to_thread(prepare_evolution, self._desk.home, self._root, brief, flags)
        await launch(job, self._connection)
