"""The page that edits the user's settings.toml."""

import asyncio
import os
from typing import Any

from nicegui import ui

from signoff.config.addresses import KeyName, is_same_server, key_address
from signoff.config.editing import update_settings
from signoff.config.keys import forget_key, save_key, saved_key
from signoff.config.layers import checked, read_toml
from signoff.config.settings import Settings
from signoff.core.errors import InputError
from signoff.core.text import count, duration
from signoff.providers.engines import engine_specs
from signoff.providers.system_prompts import Library
from signoff.supervisor.prepare import check_endpoints
from signoff.supervisor.setup.doctor import offered_models
from signoff.ui.web import widgets
from signoff.ui.web.app_state import AppState
from signoff.ui.web.connection import ConnectionForm
from signoff.ui.web.frame import frame, heading
from signoff.ui.web.project import project_card

_TIMES = {
    "max_time": "Time",
    "silence": "A model's silence",
    "command_timeout": "One command",
    "check_timeout": "One check",
}
_SWITCHES = {
    "scan": "Run linters and security scanners on what changed",
    "fix": "Tidy changed Python files",
    "whole_suite": "Run the whole suite as a last gate",
    "examine": "Have a second agent write hidden tests",
}
_WIRES = {"http": "Plain HTTP", "stateful": "Stateful, for a Responses API"}


def settings_page(app_state: AppState) -> None:
    with frame(app_state, "Settings"):
        heading(
            "Settings",
            f"For all your projects, and for the command line too. They are kept in {app_state.home.settings_file}.",
        )
        Form(app_state)
        project_card(app_state)


def _engines() -> dict[str, str]:
    return {spec.name: spec.title for spec in engine_specs()}


class Form:
    def __init__(self, app_state: AppState) -> None:
        self._app_state = app_state
        self._settings = app_state.settings(None)
        self._inputs: dict[str, ui.input | ui.select | ui.switch] = {}
        self._labels: dict[str, str] = {}
        self._keys: dict[KeyName, ui.input] = {}
        self._models: list[ui.input] = []
        with widgets.box("halves"):
            self._draw_agent()
            self._draw_judge()
            self._draw_limits()
            with widgets.card("Checks"):
                for name, label in _SWITCHES.items():
                    self._add(name, label, ui.switch(label, value=getattr(self._settings, name)))
        self._shown = self._values()
        with widgets.box("card"):
            self._connection = ConnectionForm(app_state, app_state.root)
            with widgets.box("actions"):
                widgets.button("Save settings", self._save, "primary")
                widgets.button("Save and test", self._test, icon="network_check")

    def _draw_agent(self) -> None:
        with widgets.card("Agent", "The engine keeps its own login and default model, unless you name others."):
            self._pick("engine", "Engine", {"": "Whichever is installed", **_engines()})
            with widgets.box("fields"):
                self._models = [
                    self._text("model", "Model", "The engine's own"),
                    self._text("model_backup", "Backup model"),
                ]
            with widgets.box("actions"):
                widgets.button("Fetch the models", self._fetch_models, icon="sync")
            self._offers = widgets.box("stack")
            with widgets.box("fields"):
                self._pick("system", "System prompt", Library(self._app_state.home, self._settings).choices())
                self._pick("wire", "Wire", _WIRES)
            self._text("provider_url", "Custom provider", "An OpenAI-compatible address")
            self._key("provider", "Provider's key")

    def _draw_judge(self) -> None:
        with widgets.card(
            "Judge",
            "It is sent your code. With no address the engine judges, unless the model and a key are OpenAI's.",
        ):
            self._add("judge", "Judge", ui.switch("Ask a judge after every turn", value=self._settings.judge))
            self._pick("judge_engine", "Judge's engine", {"": "The agent's", **_engines()})
            self._text("judge_url", "Judge's address", "An OpenAI-compatible address")
            with widgets.box("fields"):
                self._text("judge_model", "Judge's model", "With no address, the agent's")
                self._text("judge_model_backup", "Judge's backup model")
            self._key("judge", "Judge's key")

    def _draw_limits(self) -> None:
        with widgets.card("Limits", "Times are like 90s, 30m or 8h."), widgets.box("fields pairs"):
            self._text("max_turns", "Turns")
            self._text("max_cost", "Cost, US dollars", "No limit")
            for name, label in _TIMES.items():
                self._add(name, label, widgets.field(label, duration(getattr(self._settings, name))))

    def _pick(self, name: str, label: str, options: dict[str, str]) -> None:
        self._add(name, label, widgets.picker(label, options, getattr(self._settings, name) or ""))

    def _text(self, name: str, label: str, placeholder: str = "") -> ui.input:
        self._add(name, label, field := widgets.field(label, getattr(self._settings, name), placeholder=placeholder))
        return field

    def _add(self, name: str, label: str, element: ui.input | ui.select | ui.switch) -> None:
        self._inputs[name] = element
        self._labels[name] = label
        if os.environ.get(variable := f"SIGNOFF_{name.upper()}"):
            element.disable()
            element.props["hint"] = f"Set by {variable}"

    def _key(self, name: KeyName, label: str) -> None:
        """Draw the field for a key. A saved key is never sent to the browser."""

        async def forget() -> None:
            await asyncio.to_thread(forget_key, self._app_state.home, name)
            field.props["placeholder"] = "None"
            self._connection.refresh()

        is_set = getattr(self._settings, f"{name}_api_key")
        if is_set:
            placeholder = "A variable or a file sets it"
        else:
            placeholder = (
                "Saved" if saved_key(self._app_state.home, name, key_address(self._settings, name)) else "None"
            )
        with widgets.box("picker"):
            field = self._keys[name] = widgets.field(label, password=True, placeholder=placeholder).props(
                "autocomplete=off"
            )
            field.set_enabled(not is_set)
            widgets.button("Forget", forget).props["aria-label"] = f"Forget the {name}'s key"

    def _values(self) -> dict[str, Any]:
        values = {name: element.value for name, element in self._inputs.items()}
        return {name: value.strip() if isinstance(value, str) else value for name, value in values.items()}

    def _typed(self) -> Settings:
        keys = {f"{name}_api_key": field.value for name, field in self._keys.items()}
        others = {
            name: value
            for name, value in self._settings
            if name not in self._inputs and name in self._settings.model_fields_set
        }
        typed = Settings(**checked({**self._values(), **keys}, lambda name: self._labels.get(name, "The key")))
        for name in self._keys:
            is_moved = not is_same_server(key_address(self._settings, name), key_address(typed, name))
            if is_moved and not os.environ.get(f"SIGNOFF_{name.upper()}_API_KEY"):
                others.pop(f"{name}_api_key", None)  # a file holds it for the old address
        return typed.model_copy(update=others)

    def _keys_to_save(self, typed: Settings) -> dict[KeyName, tuple[str, str]]:
        """Each key with its address. A saved key is saved again when the address changes, so it cannot follow."""
        keys = {}
        before = self._app_state.settings(None)
        for name, field in self._keys.items():
            old = key_address(before, name)
            new = key_address(typed, name)
            if key := (field.value or "").strip():
                if not new:
                    raise InputError(f"The {name}'s key is saved for one address. Fill that in too.")
                keys[name] = key, new
            elif old and not is_same_server(old, new) and (key := saved_key(self._app_state.home, name, old)):
                keys[name] = key, old
        return keys

    async def _fetch_models(self) -> None:
        app_state = self._app_state
        names, default = await offered_models(app_state.home, app_state.root or app_state.home.data, self._typed())
        with self._offers.clear(), widgets.box("fields"):
            for field, label in zip(self._models, ("Pick the model", "Pick the backup"), strict=True):
                offer = ui.select(list(map(widgets.clean, names)), label=label, with_input=True).props(
                    "outlined dense stack-label"
                )
                offer.on_value_change(lambda change, field=field: field.set_value(change.value))
        found = f"Found {count(len(names), 'model')}."
        widgets.notify(f"{found} The default is {default}." if default else found)

    async def _save(self) -> None:
        typed = self._typed()
        home = self._app_state.home
        values = self._values()
        check_endpoints(typed)
        keys = await asyncio.to_thread(self._keys_to_save, typed)
        changes = {name: value for name, value in values.items() if value != self._shown[name]}
        changes |= {name: getattr(typed, name) for name in ("max_turns", "max_cost") if changes.get(name)}
        update_settings(home.settings_file, changes)
        self._shown = values
        said = "Saved."
        for name, (key, url) in keys.items():
            place = await asyncio.to_thread(save_key, home, name, key, url)
            field = self._keys[name]
            if url == key_address(typed, name):
                said += f" The {name}'s key is in {place}."
                field.value = ""
                field.props["placeholder"] = "Saved"
            else:
                said += f" The {name}'s saved key is for {url}, and is sent nowhere else."
                field.props["placeholder"] = "None"
        if own := self._app_state.root and changes.keys() & read_toml(self._app_state.root / "signoff.toml").keys():
            said += f" This project's signoff.toml overrides {', '.join(sorted(own))}."
        after = self._app_state.settings(None).model_fields_set
        if inherited := [self._labels[name] for name, value in changes.items() if value == "" and name in after]:
            said += f" {home.legacy_settings_file} still sets: {', '.join(inherited)}."
        self._connection.refresh()
        widgets.notify(said)

    async def _test(self) -> None:
        await self._save()
        await self._connection.test(self._app_state.settings(self._app_state.root))
