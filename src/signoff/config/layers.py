"""Gathers settings. Strongest first: flags, variables, the workspace's file, the user's file, the legacy file."""

import json
import os
import re
import tomllib
from collections.abc import Callable, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from signoff.config.addresses import without_foreign_keys
from signoff.config.files import read_text
from signoff.config.home import Home
from signoff.config.settings import NOT_FOR_A_REPOSITORY, Settings
from signoff.config.tables import plain_name, refuse_misplaced_settings
from signoff.core.errors import InputError

WORKSPACE_FILE = "signoff.toml"
_LEGACY_NAMES = {
    "openai_key": "judge_api_key",
    "base_url": "judge_url",
    "engine": "engine",
    "supervisor_model": "judge_model",
    "supervisor_model_backup": "judge_model_backup",
    "opencode_model": "model",
    "opencode_model_backup": "model_backup",
    "context_threshold": "compact_at",
    "max_tokens": "context_window",
    "enable_python_scanner": "scan",
    "enable_occam_razor": "occam",
    "opencode_executable": "opencode_executable",
    "max_retries": "max_retries",
    "timeout": "silence",
    "plan_mode_rounds": "plan_rounds",
    "protected_files": "protect",
    "npm_registry": "npm_registry",
    "max_parallel_jobs": "max_parallel_jobs",
}

_NEVER_SHOWN = ("judge_api_key", "judge_url", "provider_api_key", "provider_url", "on_end", "notify")

CLEARED = object()
"""As a flag's value, it brings the default back."""

Values = dict[str, Any]


def load_settings(
    home: Home, workspace: Path | None, flags: Mapping[str, Any], stored: Mapping[str, Any] | None = None
) -> tuple[Settings, list[str]]:
    """The settings, and warnings about them. A resumed run keeps its `stored` ones, but for new flags."""
    legacy, user = home.legacy_settings_file, home.settings_file
    legacy_values = checked(_legacy(legacy), lambda name: f"{legacy}: {_legacy_name(name)}")
    users_own = read_toml(user)
    user_values = checked(users_own, lambda name: f"{user}: {name}")
    values = legacy_values | user_values
    warnings = []
    users_judge = values.get("judge_model")
    chooses_judge = False
    if "visual" in users_own:
        warnings.append(f"[visual] in {user} is ignored. It belongs in a project's {WORKSPACE_FILE}.")
    if workspace and stored is None:
        file = workspace / WORKSPACE_FILE
        own = read_toml(file)
        for name in sorted(NOT_FOR_A_REPOSITORY & own.keys()):
            warnings.append(f"{WORKSPACE_FILE} cannot set {name}, so that line is ignored. Set it in {user}.")
            del own[name]
        values |= checked(own, lambda name: f"{file}: {name}")
        chooses_judge = "judge_model" in own
    _refuse_misspelt_variables()
    variables = {name: value for name in Settings.model_fields if (value := os.environ.get(_variable(name)))}
    values |= checked(variables, _variable)
    if chooses_judge and not {"judge_url", "judge_model"} & {*flags, *variables} and "judge_url" not in values:
        # With no address, a model's name would send the code to OpenAI.
        warnings.append(f"{WORKSPACE_FILE} can set judge_model only where you have set judge_url, so it is ignored.")
        values["judge_model"] = users_judge
    if stored is not None:
        values = {name: value for name, value in values.items() if Settings.model_fields[name].exclude}
        values |= stored
    cleared = {name for name, value in flags.items() if value is CLEARED}
    values |= checked({name: flags[name] for name in flags.keys() - cleared}, _flag)
    settings = Settings(**{name: values[name] for name in values.keys() - cleared})
    return without_foreign_keys(settings, legacy_values, user_values), warnings


def _flag(name: str) -> str:
    return "--entrant" if name == "entrants" else "--" + name.replace("_", "-")


def _variable(name: str) -> str:
    return f"SIGNOFF_{name.upper()}"


def _refuse_misspelt_variables() -> None:
    """Other SIGNOFF_ variables exist, so only one that is nearly a setting's is taken for a slip."""
    known = list(map(_variable, Settings.model_fields))
    for name in (name for name in os.environ if name.startswith("SIGNOFF_") and name not in known):
        if near := get_close_matches(name.removeprefix("SIGNOFF_").lower(), Settings.model_fields, n=1, cutoff=0.85):
            raise InputError(f"{name} is not a setting. Did you mean {_variable(near[0])}?")


def checked(values: Values, origin: Callable[[str], str]) -> Values:
    """Validate one layer of settings, and drop its empty values.

    Each layer is checked alone, so that an error can say where the wrong value stands.
    """
    values = {name: value for name, value in values.items() if value != "" and value is not None}
    values.pop("visual", None)  # that table is for `signoff visual`, which checks it
    try:
        Settings(**values)
    except ValidationError as error:
        problem = error.errors()[0]
        name = str(problem["loc"][0])
        if problem["type"] == "extra_forbidden":
            near = get_close_matches(name, Settings.model_fields, n=1)
            hint = f" Did you mean {near[0]}?" if near else ""
            if isinstance(values[name], dict):
                hint += " Settings stand at the top of the file, in no [table]."
            raise InputError(f"{origin(name)} is not a setting.{hint}") from None
        shown = "" if name in _NEVER_SHOWN else f" is {values[name]!r}"
        raise InputError(f"{origin(name)}{shown}: {problem['msg'].removeprefix('Value error, ')}.") from None
    return values


def read_toml(path: Path) -> Values:
    if not path.exists():
        return {}
    text = read_text(path)
    try:
        values = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        hint = ""
        if re.search("[\u00a0“”‘’]", text):
            hint = " It holds a no-break space or a curly quote, where TOML needs plain ones."
        raise InputError(f"{path} is not valid TOML: {error}.{hint}") from None
    spelled: dict[str, str] = {}
    for name in values:
        if (first := spelled.setdefault(plain_name(name), name)) != name:
            raise InputError(f"{path} sets both {first} and {name}, which are one setting. Remove one.")
    values = {plain: values[name] for plain, name in spelled.items()}
    refuse_misplaced_settings(values, path)
    return values


def legacy_workspace(home: Home) -> str:
    """The workspace in opencode-supervisor's settings. It only fills in a form, and never redirects a run."""
    return str(_legacy_object(home.legacy_settings_file).get("workspace") or "")


def _legacy(path: Path) -> Values:
    """The settings of opencode-supervisor. Keys that mean nothing here are passed over."""
    old = _legacy_object(path)
    values = {new: old[name] for name, new in _LEGACY_NAMES.items() if old.get(name) not in ("", None)}
    if "silence" in values:
        values["silence"] = f"{values['silence']}m"
    return values


def _legacy_object(path: Path) -> Values:
    if not path.exists():
        return {}
    try:
        old = json.loads(read_text(path).strip() or "{}")
    except json.JSONDecodeError as error:
        raise InputError(f"{path} is not valid JSON: {error}.") from None
    if not isinstance(old, dict):
        raise InputError(f"{path} must hold one JSON object.")
    return old


def _legacy_name(name: str) -> str:
    return next(old for old, new in _LEGACY_NAMES.items() if new == name)
