"""The page that edits the user's settings.toml."""

import os
from typing import Any

from nicegui import ui

from signoff.config.addresses import KeyName, is_same_server, key_address
from signoff.config.editing import update_settings
from signoff.config.layers import WORKSPACE_FILE, checked, read_toml
from signoff.config.settings import Settings
from signoff.core.errors import InputError
from signoff.core.text import count
from signoff.providers.engines import engine_specs
from signoff.providers.system_prompts import Library
from signoff.supervisor.setup.doctor import offered_models
from signoff.supervisor.setup.saving import refuse_unusable_settings
from signoff.ui.web import advice, widgets
from signoff.ui.web.app_state import AppState
from signoff.ui.web.connection import ConnectionForm
from signoff.ui.web.frame import frame, heading, project_picker
from signoff.ui.web.keys import KeyField
from signoff.ui.web.labels import COMMANDS_ON_THE_SETTINGS_PAGE, LABELS, ON_THE_SETTINGS_PAGE
from signoff.ui.web.project import ProjectForm
from signoff.ui.web.setting_fields import as_typed
from signoff.ui.web.unsaved import Unsaved

_WIRES = {"http": "Plain HTTP", "stateful": "Stateful, for a Responses API"}


def settings_page(app_state: AppState) -> None:
    with frame(app_state, "Settings"):
        advice.name_controls(ON_THE_SETTINGS_PAGE | COMMANDS_ON_THE_SETTINGS_PAGE)
        heading(
            "Settings",
            f"For all your projects, and for the command line too. They are kept in {app_state.home.settings_file}.",
        )
        SettingsForm(app_state)


def _engines() -> dict[str, str]:
    return {spec.name: spec.title for spec in engine_specs()}


def _as_shown(settings: Settings, name: str) -> str | bool:
    value = getattr(settings, name)
    return value if isinstance(value, bool) else widgets.clean(as_typed(settings, name))


class SettingsForm:
    def __init__(self, app_state: AppState) -> None:
        self._app_state = app_state
        self._settings = app_state.settings(None)
        self._inputs: dict[str, ui.input | ui.select | ui.switch] = {}
        self._unsaved = Unsaved(app_state, "settings")
        self._keys: dict[KeyName, KeyField] = {}
        self._project: ProjectForm | None = None
        with widgets.box("halves"):
            self._draw_agent()
            self._draw_judge()
            self._draw_limits()
            with widgets.card("Checks"):
                for name in ("scan", "fix", "whole_suite", "examine"):
                    self._switch(name)
        with (
            widgets.card("This project", "One pattern a line, in gitignore syntax."),
            project_picker(app_state) as root,
        ):
            if root:
                self._project = ProjectForm(app_state, root)
        with widgets.box("card"):
            self._connection = ConnectionForm(app_state, app_state.root)
            with widgets.box("actions"):
                widgets.button("Save settings", self._save, "primary")
                widgets.button("Save and test", self._test, icon="network_check")
                ui.timer(widgets.TICK, widgets.Live(self._is_edited, self._draw_edited, "contents").update)

    def _draw_agent(self) -> None:
        with widgets.card("Agent", "The engine keeps its own login and default model, unless you name others."):
            self._pick("engine", {"": "The ACP command, or whichever is installed", **_engines()})
            self._text("acp_command", "For an agent that is not listed, as in: goose acp")
            with widgets.box("fields"):
                self._text("model", "The engine's own")
                self._text("model_backup")
            with widgets.box("actions"):
                widgets.button("Fetch the models", self._fetch_models, icon="sync")
            self._offers = widgets.box("stack")
            with widgets.box("fields"):
                self._pick("system", Library(self._app_state.home, self._settings).choices())
                self._pick("wire", _WIRES)
            able = " or ".join(spec.title for spec in engine_specs() if spec.takes_a_provider)
            self._text("provider_url", f"An OpenAI-compatible address, for {able}")
            self._key("provider")

    def _draw_judge(self) -> None:
        with widgets.card(
            "Judge",
            "It is sent your code. Give it an engine or an address. "
            "With neither, the agent's engine judges, unless the model and a key are OpenAI's.",
        ):
            self._switch("judge")
            self._pick("judge_engine", {"": "The agent's, or the address below", **_engines()})
            self._text("judge_url", "An OpenAI-compatible address")
            with widgets.box("fields"):
                self._text("judge_model", "The agent's, or its own engine's")
                self._text("judge_model_backup")
            self._key("judge")

    def _draw_limits(self) -> None:
        with widgets.card("Limits", "Times are like 90s, 30m or 8h."), widgets.box("fields pairs"):
            self._text("max_turns")
            self._text("max_cost", "No limit")
            for name in ("max_time", "silence", "command_timeout", "check_timeout"):
                self._text(name)

    def _draw_edited(self, is_edited: bool) -> None:
        if is_edited:
            widgets.button("Discard my edits", self._discard)
            widgets.text("Not saved", "hint")

    def _pick(self, name: str, options: dict[str, str]) -> None:
        self._add(name, widgets.picker(LABELS[name], options, as_typed(self._settings, name)))

    def _text(self, name: str, placeholder: str = "") -> None:
        self._add(name, widgets.field(LABELS[name], as_typed(self._settings, name), placeholder=placeholder))

    def _switch(self, name: str) -> None:
        self._add(name, ui.switch(LABELS[name], value=getattr(self._settings, name)))

    def _add(self, name: str, element: ui.input | ui.select | ui.switch) -> None:
        self._inputs[name] = element
        self._unsaved.keep(name, element)
        if os.environ.get(variable := f"SIGNOFF_{name.upper()}"):
            element.disable()
            element.props["hint"] = f"Set by {variable}"

    def _key(self, name: KeyName) -> None:
        self._keys[name] = KeyField(self._app_state.home, name, self._settings, self._refresh_connection)

    def _refresh_connection(self) -> None:
        self._connection.refresh()

    def _is_edited(self) -> bool:
        in_project = self._project and self._project.unsaved.changes()
        return bool(self._unsaved.changes() or in_project or any(key.typed for key in self._keys.values()))

    def _changes(self) -> dict[str, Any]:
        return {name: _stripped(value) for name, value in self._unsaved.changes().items()}

    def _show_saved(self, *, keep_edits: bool) -> None:
        """Another tab or an editor may have changed the file since the page read it."""
        self._settings = self._app_state.settings(None)
        edited = self._changes() if keep_edits else {}
        for name in self._inputs.keys() - edited.keys():
            self._unsaved.show(name, _as_shown(self._settings, name))

    def _typed(self) -> Settings:
        values = {name: _stripped(element.value) for name, element in self._inputs.items()}
        keys = {f"{name}_api_key": key.typed for name, key in self._keys.items()}
        others = {
            name: value
            for name, value in self._settings
            if name not in self._inputs and name in self._settings.model_fields_set
        }
        typed = Settings(**checked(values | keys, LABELS.__getitem__))
        for name in self._keys:
            is_moved = not is_same_server(key_address(self._settings, name), key_address(typed, name))
            if is_moved and not os.environ.get(f"SIGNOFF_{name.upper()}_API_KEY"):
                others.pop(f"{name}_api_key", None)  # a file holds it for the old address
        return typed.model_copy(update=others)

    async def _fetch_models(self) -> None:
        app_state = self._app_state
        names, default = await offered_models(app_state.home, app_state.root or app_state.home.data, self._typed())
        with self._offers.clear(), widgets.box("fields"):
            for name, label in {"model": "Pick the model", "model_backup": "Pick the backup"}.items():
                offer = ui.select(list(map(widgets.clean, names)), label=label, with_input=True).props(
                    "outlined dense stack-label"
                )
                offer.on_value_change(lambda change, name=name: self._inputs[name].set_value(change.value))
        found = f"Found {count(len(names), 'model')}."
        widgets.notify(f"{found} The default is {default}." if default else found)

    def _checked(self) -> Settings:
        """The settings as they will be once they are saved. Raises InputError if any part of the page cannot be."""
        shown = self._typed()
        self._show_saved(keep_edits=True)
        typed = self._typed()
        for name, key in self._keys.items():
            if key.typed and key_address(shown, name) != key_address(typed, name):
                raise InputError(f"The {name}'s address was changed elsewhere. If the key is for it, save again.")
        refuse_unusable_settings(self._app_state.home, typed)
        if self._project:
            self._project.check()
        return typed

    async def _save(self) -> None:
        typed = self._checked()
        changes = self._changes()
        changes |= {name: getattr(typed, name) for name in ("max_turns", "max_cost") if changes.get(name)}
        keys = {field: field.to_save(self._settings, typed) for field in self._keys.values()}
        update_settings(self._app_state.home.settings_file, changes)
        self._show_saved(keep_edits=False)
        said = "Saved."
        for field, key in keys.items():
            if key:
                said += await field.save(*key, typed)
        if self._project:
            said += self._project.save()
        self._connection.refresh()
        widgets.notify(said + self._overrides(changes))

    def _overrides(self, changes: dict[str, Any]) -> str:
        """Sentences about the changes that another file keeps from taking effect."""
        root = self._app_state.root
        said = ""
        if own := root and changes.keys() & read_toml(root / WORKSPACE_FILE).keys():
            said += f" This project's {WORKSPACE_FILE} overrides {', '.join(sorted(own))}."
        still_set = self._settings.model_fields_set
        if inherited := [LABELS[name] for name, value in changes.items() if value == "" and name in still_set]:
            said += f" {self._app_state.home.legacy_settings_file} still sets: {', '.join(inherited)}."
        return said

    async def _discard(self) -> None:
        if await widgets.confirm("Discard your edits?", "The page goes back to what is saved.", "Discard"):
            self._show_saved(keep_edits=False)
            for key in self._keys.values():
                key.clear()
            if self._project:
                self._project.show_saved()

    async def _test(self) -> None:
        await self._save()
        await self._connection.test(self._app_state.settings(self._app_state.root))


def _stripped(value: Any) -> Any:
    return value.strip() if isinstance(value, str) else value
