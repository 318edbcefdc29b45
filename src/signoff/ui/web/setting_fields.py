"""Text fields that set a run's settings."""

from nicegui import ui

from signoff.config.layers import CLEARED, checked
from signoff.config.settings import Settings
from signoff.ui.web import advice, widgets
from signoff.ui.web.labels import LABELS

_TIMES = ("max_time", "silence", "command_timeout", "check_timeout")


def as_typed(settings: Settings, name: str) -> str:
    """A setting as a user would type it. To read that back gives the same value."""
    value = getattr(settings, name)
    if name in _TIMES:
        return _exact_time(value)
    if isinstance(value, tuple):
        return ", ".join(value)
    return "" if value is None else str(value)


def _exact_time(seconds: float) -> str:
    minutes, seconds = divmod(seconds, 60)
    hours, minutes = divmod(minutes, 60)
    amounts = {"h": hours, "m": minutes, "s": seconds}
    return "".join(f"{amount:f}".rstrip("0").rstrip(".") + unit for unit, amount in amounts.items() if amount)


class SettingFields:
    """Each starts from the user's setting. An emptied one means none where that can be, and otherwise that setting."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.fields: dict[str, ui.input] = {}

    def add(self, name: str, hint: str = "", placeholder: str = "") -> ui.input:
        value = as_typed(self._settings, name)
        if not _may_be_empty(name):
            placeholder = value
        self.fields[name] = widgets.field(LABELS[name], value, hint, placeholder=placeholder)
        advice.name_controls({name: LABELS[name]})
        return self.fields[name]

    def flags(self) -> dict[str, object]:
        """What the fields show. One that is hidden counts as empty."""
        untouched = self._settings.model_dump(mode="json")
        flags: dict[str, object] = {}
        for name, field in self.fields.items():
            typed = (field.value or "").strip() if field.visible else ""
            if not typed and _may_be_empty(name):
                flags[name] = CLEARED
            elif typed in ("", as_typed(self._settings, name)):
                flags[name] = untouched[name]
            else:
                flags |= checked({name: typed}, LABELS.__getitem__)
        return flags


def _may_be_empty(name: str) -> bool:
    return Settings.model_fields[name].default in (None, ())
