"""Works out from opencode's settings files which secrets it signs in with."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from signoff.providers.engines.base import Json, Setup
from signoff.providers.engines.sign_in import SignIn, by_cloud, by_variables
from signoff.workspace.sandbox.policy import user_home, xdg_folder

_OWN_VARIABLES = ("OPENCODE_CONFIG_CONTENT", "OPENCODE_AUTH_CONTENT")
_KEYS = {"google": ("GOOGLE_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY", "GEMINI_API_KEY")}
_COMMON_PROVIDERS = ("anthropic", "openai", "google", "openrouter", "groq", "mistral", "xai", "deepseek", "opencode")
_REFERENCE = re.compile(r"\{env:([^}]+)\}")
_STRING = r'("(?:\\.|[^"\\])*")'
_COMMENT = re.compile(rf"{_STRING}|//[^\n]*|/\*.*?\*/", re.DOTALL)
_LAST_COMMA = re.compile(rf"{_STRING}|,(?=\s*[}}\]])")


class OpencodeSignIn:
    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._environment = setup.environment
        self._configs = [_parsed(text) for text in _settings_texts(setup)]

    def expected(self) -> SignIn:
        """Guess the sign-in before the start. Where it is wrong, opencode is started again."""
        model = self._setup.model or self._configured_model()
        if "/" in model:
            providers = [name.partition("/")[0] for name in (model, self._setup.backup or "") if "/" in name]
        else:
            own = [name for config in self._configs for name in _providers(config)]
            providers = own or list(_COMMON_PROVIDERS)
        return self.needed({name: _usual_keys(name) for name in providers})

    def needed(self, providers: dict[str, Iterable[str]]) -> SignIn:
        """What signs in to these providers, each with the variables in which opencode looks for its key."""
        sign_in = by_variables(_OWN_VARIABLES, self._environment)
        if self._setup.provider:
            return sign_in
        for name, keys in providers.items():
            entries = [_table(_providers(config), name) for config in self._configs]
            sign_in |= by_variables(_REFERENCE.findall(json.dumps(entries)), self._environment)
            if not any("apiKey" in _table(entry, "options") | _table(entry, "settings") for entry in entries):
                listed = [str(key) for entry in entries if isinstance(entry.get("env"), list) for key in entry["env"]]
                sign_in |= by_cloud(name, self._environment) or by_variables([*keys, *listed], self._environment)
        return sign_in

    def withheld_from_mcp(self, given: SignIn) -> list[str]:
        """The variables that the settings name for an MCP server, and that opencode does not get."""
        named = _REFERENCE.findall(json.dumps([_table(config, "mcp") for config in self._configs]))
        return [name for name in self._environment.withheld if name in named and name not in given.variables]

    def _configured_model(self) -> str:
        for tables in (("agents", "build"), ("agent", "build"), ()):
            for config in reversed(self._configs):
                for name in tables:
                    config = _table(config, name)
                if isinstance(model := config.get("model"), str):
                    return _REFERENCE.sub(lambda name: self._environment.variables.get(name[1], ""), model)
        return next(iter(recent_models(self._setup)), "")


def recent_models(setup: Setup) -> list[str]:
    """The models that the user last picked in opencode itself."""
    file = xdg_folder(setup.environment.variables, "STATE", ".local/state") / "opencode/model.json"
    try:
        return [f"{entry['providerID']}/{entry['modelID']}" for entry in json.loads(file.read_bytes())["recent"]]
    except (OSError, ValueError, KeyError, TypeError):
        return []


def _usual_keys(provider: str) -> tuple[str, ...]:
    return _KEYS.get(provider) or (f"{provider.upper().replace('-', '_')}_API_KEY",)


def _settings_texts(setup: Setup) -> Iterator[str]:
    """The text of each of opencode's settings files, weakest first."""
    env = setup.environment.variables | setup.environment.secrets
    users = xdg_folder(env, "CONFIG", ".config") / "opencode"
    projects = [*reversed(setup.project.parents), setup.project]
    folders = [*projects, *(folder / ".opencode" for folder in (user_home(env), *projects))]
    folders += map(Path, filter(None, [env.get("OPENCODE_CONFIG_DIR"), "/etc/opencode"]))
    files = [users / "config.json", users / "opencode.json", users / "opencode.jsonc"]
    files += map(Path, filter(None, [env.get("OPENCODE_CONFIG")]))
    files += (folder / name for folder in folders for name in ("opencode.json", "opencode.jsonc"))
    for file in files:
        with suppress(OSError):
            yield file.read_text(encoding="utf-8-sig", errors="replace")
    yield env.get("OPENCODE_CONFIG_CONTENT", "")


def _parsed(text: str) -> Json:
    """Parse JSON with comments. What is wrong with a file is for opencode to say."""
    for unwanted in (_COMMENT, _LAST_COMMA):
        text = unwanted.sub(lambda match: match[1] or "", text)
    try:
        return _table({"all": json.loads(text)}, "all")
    except ValueError:
        return {}


def _providers(config: Json) -> Json:
    """The providers in either version's spelling."""
    return _table(config, "provider") | _table(config, "providers")


def _table(config: Json, name: str) -> Json:
    value = config.get(name)
    return value if isinstance(value, dict) else {}
