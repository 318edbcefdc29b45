"""Keys that the user has saved: in the system's keyring or, on a machine with none, in a file of their own."""

import json
from contextlib import suppress

from signoff.config.addresses import KeyName, is_same_server
from signoff.config.files import read_text, write_text
from signoff.config.home import Home
from signoff.config.layers import read_toml
from signoff.config.settings import OPENAI_URL
from signoff.core.errors import InputError

SERVICE = "signoff"


def saved_key(home: Home, name: KeyName, url: str | None) -> str | None:
    """The key, if it was saved for the server at `url`."""
    if not url or not (key := _entry(home, name)):
        return None
    # One that was saved with no address, as by `keyring set`, belongs to the address in the user's settings.
    address = _entry(home, f"{name}_url") or read_toml(home.settings_file).get(f"{name}_url")
    if not address and name == "judge":
        address = OPENAI_URL
    return key if address and is_same_server(str(address), url) else None


def saved_keys(home: Home) -> list[str | None]:
    """All of them, whatever address they are for."""
    return [_entry(home, name) for name in ("judge", "provider")]


def save_key(home: Home, name: KeyName, key: str, url: str) -> str:
    """Saves it for the server at `url`, and returns where it went."""
    import keyring

    forget_key(home, name)
    entries = {f"{name}_url": url, name: key}
    try:
        for entry, value in entries.items():
            keyring.set_password(SERVICE, entry, value)
    except keyring.errors.KeyringError:
        write_text(home.keys_file, json.dumps(_in_file(home) | entries), private=True)
        return str(home.keys_file)
    return "the system's keyring"


def forget_key(home: Home, name: KeyName) -> None:
    import keyring

    entries = (name, f"{name}_url")
    for entry in entries:
        with suppress(keyring.errors.KeyringError):
            keyring.delete_password(SERVICE, entry)
    if name in (saved := _in_file(home)):
        others = {entry: value for entry, value in saved.items() if entry not in entries}
        write_text(home.keys_file, json.dumps(others), private=True)


def _entry(home: Home, name: str) -> str | None:
    if value := _in_file(home).get(name):
        return value
    import keyring  # slow to import, and seldom needed

    try:
        return keyring.get_password(SERVICE, name)
    except keyring.errors.KeyringError:
        return None


def _in_file(home: Home) -> dict[str, str]:
    try:
        return (
            {name: key.strip() for name, key in json.loads(read_text(home.keys_file)).items()}
            if home.keys_file.exists()
            else {}
        )
    except (ValueError, AttributeError):
        raise InputError(f"{home.keys_file} is damaged. Delete it, and save your keys again.") from None
