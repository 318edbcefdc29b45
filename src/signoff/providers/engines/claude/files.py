"""The files that Claude Code needs inside the sandbox."""

import re
from collections.abc import Mapping
from pathlib import Path

from signoff.providers.engines.base import OwnFiles, Setup
from signoff.providers.engines.shared_folder import settings_in
from signoff.workspace.sandbox.credentials import store_paths
from signoff.workspace.sandbox.policy import created, user_home

_DATA = (".credentials.json*", "*.lock", ".last-cleanup")
_OF_LIVE_SESSIONS = ("shell-snapshots", "session-env", "sessions")
"""The user's own sessions run scripts from these, and can be reached through them."""
_PER_PROCESS = (*_OF_LIVE_SESSIONS, "backups", "debug", "file-history", "rm-guard")
_PLACEHOLDERS = {
    "settings.json": "{}\n",
    "CLAUDE.md": "",
    **dict.fromkeys(("agents", "commands", "output-styles", "plugins", "projects", "rules", "skills")),
}
_LONGEST_PLAIN_NAME = 200


def claude_home(env: Mapping[str, str]) -> Path:
    return Path(env.get("CLAUDE_CONFIG_DIR") or user_home(env) / ".claude")


def own_files(setup: Setup, env: Mapping[str, str]) -> OwnFiles:
    home = claude_home(env)
    placeholders = dict(_PLACEHOLDERS)
    if env.get("CLAUDE_CONFIG_DIR"):  # otherwise this file is in the home folder, where nothing written lasts
        placeholders[".claude.json"] = "{}\n"
    settings = settings_in(home, (*_DATA, *_PER_PROCESS), placeholders)
    data = [home]
    name = re.sub(r"[^a-zA-Z0-9]", "-", str(setup.policy.workspace))
    if len(name) > _LONGEST_PLAIN_NAME:  # the folder of its sessions then has a name that only Claude Code knows
        settings = [path for path in settings if path.name != "projects"]
    elif setup.role != "judge":
        data.append(home / "projects" / name)
        settings += created([home / "projects" / name / "memory"])
    keychain = store_paths(env, "keychain")  # on macOS it keeps its login there, and renews it
    return OwnFiles(
        [*data, *keychain],
        settings,
        throwaway=[home / name for name in _PER_PROCESS],
        logins=[*store_paths(env, "claude"), *keychain],
        watched=[*settings, home / ".config.json"],  # an empty one would hide the user's .claude.json
    )
