"""The registry of engines. Each name is a module of `signoff.providers.engines`, which says how to add one.

The names are listed here because the settings are checked against them, and `config` may not import `providers`.
"""

# With no engine named, the first that is installed is used.
ENGINE_NAMES = [
    "opencode",
    "codex",
]


def executable_setting(engine: str) -> str:
    """The name of the setting that holds the path of this engine's program."""
    return f"{engine}_executable"
