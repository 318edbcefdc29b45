"""The field for a key on the settings page. A saved key is never sent to the browser."""

import asyncio
from collections.abc import Callable

from signoff.config.addresses import KeyName, is_same_server, key_address
from signoff.config.home import Home
from signoff.config.keys import forget_key, save_key, saved_key
from signoff.config.settings import Settings
from signoff.core.errors import InputError
from signoff.ui.web import widgets
from signoff.ui.web.labels import LABELS


class KeyField:
    def __init__(self, home: Home, name: KeyName, settings: Settings, on_forget: Callable[[], None]) -> None:
        self._home = home
        self._name = name
        self._on_forget = on_forget
        is_set = getattr(settings, f"{name}_api_key")
        if is_set:
            placeholder = "A variable or a file sets it"
        else:
            placeholder = "Saved" if saved_key(home, name, key_address(settings, name)) else "None"
        with widgets.box("picker"):
            self._field = widgets.field(LABELS[f"{name}_api_key"], password=True, placeholder=placeholder)
            self._field.props("autocomplete=off").set_enabled(not is_set)
            widgets.button("Forget", self._forget).props["aria-label"] = f"Forget the {name}'s key"

    @property
    def typed(self) -> str:
        return (self._field.value or "").strip()

    def clear(self) -> None:
        self._field.value = ""

    def to_save(self, before: Settings, after: Settings) -> tuple[str, str] | None:
        """A key and its address. A saved key is saved again when the address changes, so that it cannot follow."""
        old = key_address(before, self._name)
        new = key_address(after, self._name)
        if self.typed:
            if not new:
                raise InputError(f"The {self._name}'s key is saved for one address. Fill that in too.")
            return self.typed, new
        if old and not is_same_server(old, new) and (key := saved_key(self._home, self._name, old)):
            return key, old
        return None

    async def save(self, key: str, address: str, settings: Settings) -> str:
        """Returns a sentence that says where the key is."""
        place = await asyncio.to_thread(save_key, self._home, self._name, key, address)
        if address != key_address(settings, self._name):
            self._field.props["placeholder"] = "None"
            return f" The {self._name}'s saved key is for {address}, and is sent nowhere else."
        self.clear()
        self._field.props["placeholder"] = "Saved"
        return f" The {self._name}'s key is in {place}."

    async def _forget(self) -> None:
        await asyncio.to_thread(forget_key, self._home, self._name)
        self._field.props["placeholder"] = "None"
        self._on_forget()
        widgets.notify(f"No key is saved for the {self._name} now.")
