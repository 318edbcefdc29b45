"""The registry of engines. Each name is a module of `signoff.providers.engines`, which says how to add one.

The names are listed here because the settings are checked against them, and `config` may not import `providers`.
"""

# Each engine's name, with the files that hold its login. The sandbox hides those from checks and from other engines.
# With no engine named, the first that is installed is used.
ENGINE_LOGINS = {
    "opencode": "$XDG_DATA_HOME/opencode/auth.json $XDG_DATA_HOME/opencode/mcp-auth.json",
    "codex": "~/.codex/auth.json ~/.codex/.credentials.json $CODEX_HOME/auth.json $CODEX_HOME/.credentials.json",
}
ENGINE_NAMES = list(ENGINE_LOGINS)


def executable_setting(engine: str) -> str:
    """The name of the setting that holds the path of this engine's program."""
    return f"{engine}_executable"
