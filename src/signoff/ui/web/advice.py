"""Rewords advice for a page. The layers below write it for the command line, and so name flags and commands."""

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase

from nicegui import app

from signoff.config.settings import Settings
from signoff.ui.web.labels import COMMANDS_ON_THE_SETTINGS_PAGE, ON_THE_SETTINGS_PAGE

# What stands in quotes or backticks is matched whole, so that a flag in a user's own words or command stays.
_TERM = re.compile(
    r"“[^”]*”"
    r"|`(?P<command>[^`]*)`"
    r"|(?<![\w/=-])(?P<verb>[Pp]ass )?(?P<flag>--[a-z][a-z-]*)(?: NAME| DIR| PATH|, or as [a-z_]+)?(?![\w=-])"
    r"|(?<![\w/.-])(?P<name>SIGNOFF_\w+_API_KEY|judge_[a-z]+)(?![\w/-]|\.\w)"
)


def name_controls(controls: Mapping[str, str]) -> None:
    """Say which controls of the page being drawn stand for which settings, flags and commands.

    A key is a setting (`max_turns`), a flag that is no setting (`--force`), or a command, in which `*` stands for
    any text (`signoff undo 1a2b --to *`). Its value is the control's label.
    """
    app.storage.client.setdefault("controls", {}).update(controls)


def for_this_page(message: str) -> str:
    """One of Signoff's own messages, with the controls of this page or of Settings in place of flags and commands."""
    return reworded(message, app.storage.client.get("controls", {}))


def reworded(message: str, controls: Mapping[str, str]) -> str:
    """A command that no control stands for stays as it is, since it is still the way to do that."""

    def replacement(match: re.Match[str]) -> str:
        words = None
        if match["command"]:
            words = _for_command(match["command"], controls)
        elif match["flag"]:
            words = _for_flag(match["flag"], controls)
        elif match["name"]:
            words = _for_setting(match["name"].removeprefix("SIGNOFF_").lower(), controls)
        if not words:
            return match[0]
        if match["verb"]:
            words = f"use {words}"
        if re.search(r"(^|[.?!] |\n)$", message[: match.start()]):
            return words[0].upper() + words[1:]
        return words

    return _TERM.sub(replacement, message)


def _for_command(command: str, controls: Mapping[str, str]) -> str | None:
    if not command.startswith("signoff "):
        return None
    for pattern, label in controls.items():
        if fnmatchcase(command, pattern):
            return f"“{label}”"
    for pattern, label in COMMANDS_ON_THE_SETTINGS_PAGE.items():
        if fnmatchcase(command, pattern):
            return f"“{label}” in Settings"
    return None


def _for_flag(flag: str, controls: Mapping[str, str]) -> str | None:
    if flag in controls:
        return f"“{controls[flag]}”"
    name = "entrants" if flag == "--entrant" else flag.removeprefix("--").replace("-", "_")
    if name.startswith("no_") and (switch := _for_setting(name.removeprefix("no_"), controls)):
        return f"{switch} switched off"
    return _for_setting(name, controls)


def _for_setting(name: str, controls: Mapping[str, str]) -> str | None:
    if name in controls:
        return f"“{controls[name]}”"
    if name in ON_THE_SETTINGS_PAGE:
        return f"“{ON_THE_SETTINGS_PAGE[name]}” in Settings"
    if name in Settings.model_fields:
        return f"the setting `{name}`"
    return None
