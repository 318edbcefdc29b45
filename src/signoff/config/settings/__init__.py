"""Everything that a user can set, in one class for each job.

A setting is declared once, in its class: its type, its default, its description for `--help` and the manual, whether
a project's file may set it (`UsersOnly`), and whether a run stores it (`exclude`). Code that needs one group takes
that group's class.
"""

from typing import Any

from pydantic import ConfigDict

from signoff.config.settings.agent import AgentSettings, WireSettings
from signoff.config.settings.gate import GateSettings
from signoff.config.settings.judge import JudgeSettings
from signoff.config.settings.review import ReviewSettings
from signoff.config.settings.sandbox import SandboxSettings
from signoff.config.settings.values import USERS_ONLY
from signoff.config.settings.workflows import DeliverySettings, ModeSettings, QueueSettings
from signoff.core.limits import Limits

OPENAI_URL = "https://api.openai.com/v1"


class Settings(
    AgentSettings,
    JudgeSettings,
    ReviewSettings,
    SandboxSettings,
    GateSettings,
    ModeSettings,
    DeliverySettings,
    QueueSettings,
    WireSettings,
    Limits,
):
    """All groups together. Users write their names flat, in files, variables and flags."""

    model_config = ConfigDict(extra="forbid", protected_namespaces=())

    @property
    def limits(self) -> Limits:
        return Limits(**self.model_dump(include=set(Limits.model_fields)))

    def stored(self) -> dict[str, Any]:
        """The values to keep for `resume`. They hold no secret."""
        return self.model_dump(mode="json", exclude_defaults=True)


NOT_FOR_A_REPOSITORY = frozenset(name for name, field in Settings.model_fields.items() if USERS_ONLY in field.metadata)
