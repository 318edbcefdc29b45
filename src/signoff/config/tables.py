"""Refuses a setting that stands below a [table], where TOML reads it as a part of that table."""

from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from pathlib import Path

from signoff.config.settings import Settings
from signoff.core.errors import InputError

VISUAL_KEYS = frozenset(
    {"url", "server", "server_timeout", "routes"}
    | {"viewports", "threshold", "tolerance", "mask", "full_page", "color_scheme", "timeout"}
    | {"path", "name", "steps", "status"}
    | {"click", "hover", "fill", "select", "scroll_to", "wait_for", "press", "text"}
)
"""The keys of [visual], its routes and their steps. `signoff visual` checks their values."""


def plain_name(name: str) -> str:
    return name.lower().replace("-", "_")


def refuse_misplaced_settings(values: Mapping[str, object], file: Path) -> None:
    for table, content in values.items():
        for key in _keys(content):
            name = plain_name(key)
            if table == "visual" and name in VISUAL_KEYS:
                continue
            if name in Settings.model_fields:
                raise InputError(
                    f"{file}: {key} stands below [{table}], so TOML reads it as a part of that table. "
                    "Move it up: settings stand at the top of the file, in no [table]."
                )
            if table == "visual":
                raise InputError(f"{file}: below [visual], {key} is not a setting here; {_hint(name)}.")


def _keys(content: object) -> Iterator[str]:
    """At any depth, since a line at the end of the file belongs to the last [[visual.routes]]."""
    if isinstance(content, dict):
        for key, value in content.items():
            yield key
            yield from _keys(value)
    elif isinstance(content, list):
        for item in content:
            yield from _keys(item)


def _hint(name: str) -> str:
    near = get_close_matches(name, [*VISUAL_KEYS, *Settings.model_fields], n=1)
    if not near:
        return "the settings of a run stand at the top of the file"
    where = "" if near[0] in VISUAL_KEYS else ", at the top of the file"
    return f"try {near[0]}{where}"
