"""Adds the gate's hooks to an agent's settings, and takes them out again."""

import codecs
import json
import os
import re
import shlex
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from signoff.config.files import read_text, write_text
from signoff.config.settings.gate import HOOK_TIMEOUT
from signoff.core.errors import InputError
from signoff.workflows.gate.messages import PROMPT, STOP

Json = dict[str, Any]
_OUR_PROGRAM = re.compile(r"(?:.*[/\\])?signoff(?:\.exe)?", re.IGNORECASE | re.DOTALL)
_PROMPT_TIMEOUT = 300


@dataclass(frozen=True)
class HookHost:
    """An agent whose sessions can have the gate."""

    title: str
    variable: str
    """It moves the agent's folder."""
    folder: str
    file_name: str
    next_step: str

    @property
    def file(self) -> Path:
        return Path(os.environ.get(self.variable) or Path.home() / self.folder).expanduser() / self.file_name


HOSTS = {
    "claude": HookHost(
        "Claude Code", "CLAUDE_CONFIG_DIR", ".claude", "settings.json", "Start a new session to use it."
    ),
    "codex": HookHost(
        "Codex",
        "CODEX_HOME",
        ".codex",
        "hooks.json",
        "Codex skips a hook until you trust it, so nothing is checked before that. "
        "Start `codex`, type /hooks, and trust both of Signoff's hooks.",
    ),
}


def own_command() -> str:
    """The hook's command line. It has the whole path, since an agent may be started with another PATH."""
    program = sys.argv[0] if _OUR_PROGRAM.fullmatch(sys.argv[0]) else "signoff"
    found = shutil.which(program) or shutil.which("signoff", path=os.path.dirname(sys.executable))
    if not found:
        raise InputError("The `signoff` program was not found. Put it on your PATH, and try again.")
    path = Path(os.path.abspath(found)).as_posix()
    if os.name == "nt":  # both cmd and Git's bash take this form
        return f'"{path}" hook' if " " in path else f"{path} hook"
    return shlex.join([path, "hook"])


def install(file: Path, command: str) -> bool:
    """Returns whether the file had to change."""
    settings = _read(file)
    hooks = settings.setdefault("hooks", {})
    wanted = {
        PROMPT: {"type": "command", "command": command, "timeout": _PROMPT_TIMEOUT},
        STOP: {"type": "command", "command": command, "timeout": HOOK_TIMEOUT, "statusMessage": "Signoff is reviewing"},
    }
    outdated = [event for event, hook in wanted.items() if _ours(hooks.get(event, [])) != [hook]]
    for event in outdated:
        # It goes last, since Codex keeps its trust in a hook by the hook's position.
        hooks[event] = [*_without_ours(hooks.get(event, [])), {"hooks": [wanted[event]]}]
    if outdated:
        _write(file, settings)
    return bool(outdated)


def uninstall(file: Path) -> bool:
    """Returns whether the file had a hook of ours."""
    settings = _read(file)
    hooks = settings.get("hooks", {})
    events = [event for event in (PROMPT, STOP) if _ours(hooks.get(event, []))]
    for event in events:
        hooks[event] = _without_ours(hooks[event])
        if not hooks[event]:
            del hooks[event]
    if events:
        if not hooks:
            del settings["hooks"]
        _write(file, settings)
    return bool(events)


def has_hooks_switched_off(file: Path) -> bool:
    return _read(file).get("disableAllHooks") is True


def _ours(groups: list[Json]) -> list[Json]:
    return [hook for group in groups for hook in group.get("hooks", []) if _is_ours(hook)]


def _without_ours(groups: list[Json]) -> list[Json]:
    kept = []
    for group in groups:
        if not _ours([group]):
            kept.append(group)
        elif others := [hook for hook in group["hooks"] if not _is_ours(hook)]:
            kept.append(group | {"hooks": others})
    return kept


def _is_ours(hook: Json) -> bool:
    """A command line that does more than call us is the user's own."""
    try:
        program, argument = shlex.split(str(hook.get("command")))
    except ValueError:
        return False
    return argument == "hook" and bool(_OUR_PROGRAM.fullmatch(program))


def _read(file: Path) -> Json:
    text = read_text(file) if file.exists() else ""
    untouched = "It was left as it is. Mend it, and try again."
    try:
        settings = json.loads(text if text.strip() else "{}", object_pairs_hook=_without_repeated_keys)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file} is not valid JSON: {error}. {untouched}") from None
    if not isinstance(settings, dict):
        raise InputError(f"{file} must hold one JSON object. {untouched}")
    hooks = settings.get("hooks", {})
    if not isinstance(hooks, dict):
        raise InputError(f"{file}: `hooks` must be an object. {untouched}")
    for event in (PROMPT, STOP):
        groups = hooks.get(event, [])
        if not _is_a_list_of_objects(groups) or not all(_is_a_list_of_objects(one.get("hooks", [])) for one in groups):
            raise InputError(f"{file}: `hooks.{event}` must be a list of objects with a list `hooks`. {untouched}")
    return settings


def _without_repeated_keys(pairs: list[tuple[str, Any]]) -> Json:
    """Writing the file again would lose the first of the two values."""
    found: Json = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"the key {json.dumps(key)} is there twice")
        found[key] = value
    return found


def _is_a_list_of_objects(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(item, dict) for item in value)


def _write(file: Path, settings: Json) -> None:
    """The file keeps its link, its mode, its indentation, its line endings and its byte order mark."""
    real = Path(os.path.realpath(file))
    old = real.read_bytes() if real.exists() else b""
    if real.exists() and not os.access(real, os.W_OK):
        raise InputError(f"{real} is read-only, so it was left as it is.")
    indent = re.search(rb"\n([ \t]+)\S", old)
    text = json.dumps(settings, indent=indent[1].decode() if indent else 2, ensure_ascii=False) + "\n"
    text = text.encode(errors="backslashreplace").decode()  # half of a surrogate pair goes back to its JSON escape
    if b"\r\n" in old:
        text = text.replace("\n", "\r\n")
    if old.startswith(codecs.BOM_UTF8):
        text = f"\ufeff{text}"
    real.parent.mkdir(parents=True, exist_ok=True)
    write_text(real, text)
