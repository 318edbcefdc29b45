"""What an ACP agent says about a session that it has opened: its models and its modes."""

import re

from signoff.core.text import some
from signoff.providers.engines.base import EngineError, Json

_PLAIN_NAME = re.compile(r"[\w./:@+\[\]-]+")


class AcpSession:
    """Newer agents list their models as an option of the session, and older ones in a field of their own."""

    def __init__(self, session: str, opened: Json) -> None:
        self.id = session
        modes = opened.get("modes") or {}
        names_of_modes = [mode["id"] for mode in modes.get("availableModes") or []]
        self.can_be_made_to_ask = "default" in names_of_modes and modes.get("currentModeId") != "default"
        """It has a mode in which it asks before it acts, and is in another."""
        options = opened.get("configOptions") or []
        self._option = next((option for option in options if option.get("category") == "model"), None)
        if self._option:
            choices = [choice for group in self._option["options"] for choice in group.get("options", [group])]
            names = {choice["value"]: choice["name"] for choice in choices}
            current = self._option["currentValue"]
        else:
            listed = opened.get("models") or {}
            names = {model["modelId"]: model["name"] for model in listed.get("availableModels") or []}
            current = listed.get("currentModelId") or ""
        self.models = {_typed_as(value, name): value for value, name in names.items()}
        """The agent's id for each model, by the name that a user types."""
        self.model = _typed_as(current, names.get(current, current))

    def require_model(self, model: str) -> None:
        if model not in self.models:
            offered = some(sorted(self.models), 12) or "no choice of models"
            raise EngineError(f"The agent has no model {model}. It offers {offered}.")

    def request_for_model(self, model: str) -> tuple[str, Json]:
        """The method and the parameters that choose a model. Raises EngineError if it is not on offer."""
        self.require_model(model)
        if self._option:
            choice = {"configId": self._option["id"], "value": self.models[model]}
            return "session/set_config_option", {"sessionId": self.id, **choice}
        return "session/set_model", {"sessionId": self.id, "modelId": self.models[model]}


def _typed_as(value: str, name: str) -> str:
    return value if _PLAIN_NAME.fullmatch(value) else name
