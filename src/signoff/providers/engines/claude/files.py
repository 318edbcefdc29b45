"""The files that Claude Code needs inside the sandbox."""

from collections.abc import Mapping
from pathlib import Path

from signoff.providers.engines.base import OwnFiles, Setup
from signoff.providers.engines.shared_folder import settings_in
from signoff.workspace.sandbox.credentials import store_paths
from signoff.workspace.sandbox.policy import user_home

_DATA = ("projects", ".credentials.json*", "*.lock", ".last-cleanup")
# The user's own sessions run the scripts in the first two, and are reached through the third.
_PER_PROCESS = ("shell-snapshots", "session-env", "sessions", "backups", "debug", "file-history", "rm-guard")
_PLACEHOLDERS = {
    "settings.json": "{}\n",
    "CLAUDE.md": "",
    **dict.fromkeys(("agents", "commands", "output-styles", "plugins", "rules", "skills")),
}


def claude_home(env: Mapping[str, str]) -> Path:
    return Path(env.get("CLAUDE_CONFIG_DIR") or user_home(env) / ".claude")


def own_files(setup: Setup, env: Mapping[str, str]) -> OwnFiles:
    home = claude_home(env)
    placeholders = dict(_PLACEHOLDERS)
    if env.get("CLAUDE_CONFIG_DIR"):  # otherwise this file is in the home folder, where nothing written lasts
        placeholders[".claude.json"] = "{}\n"
    settings = settings_in(home, (*_DATA, *_PER_PROCESS), placeholders)
    throwaway = [home / name for name in _PER_PROCESS]
    keychain = store_paths(env, "keychain")  # on macOS it keeps its login there, and renews it
    return OwnFiles([home, *keychain], settings, throwaway=throwaway, logins=[*store_paths(env, "claude"), *keychain])
