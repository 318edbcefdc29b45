"""The registry of engines. Each name is a module of `signoff.providers.engines`, which says how to add one.

The names are listed here because the settings are checked against them, and `config` may not import `providers`.
"""

# Each engine's name, with the files that hold its login. The sandbox hides those from checks and from other engines.
# With no engine named, the first that is installed is used.
ENGINE_LOGINS = {
    "opencode": "$XDG_DATA_HOME/opencode",  # version 2 has its logins in databases, whose files come and go
    "codex": "~/.codex/auth.json ~/.codex/.credentials.json $CODEX_HOME/auth.json $CODEX_HOME/.credentials.json",
    "claude": "~/.claude/.credentials.json ~/.claude.json $CLAUDE_CONFIG_DIR/.credentials.json"
    " $CLAUDE_CONFIG_DIR/.claude.json",
    "gemini": "~/.gemini/oauth_creds.json ~/.gemini/gemini-credentials.json ~/.gemini/mcp-oauth-tokens.json"
    " ~/.gemini/.env $GEMINI_CLI_HOME/.gemini/oauth_creds.json $GEMINI_CLI_HOME/.gemini/gemini-credentials.json",
    "copilot": "~/.copilot/config.json $COPILOT_HOME/config.json",
    "qwen": "~/.qwen/oauth_creds.json ~/.qwen/.env $QWEN_HOME/oauth_creds.json $QWEN_HOME/.env",
    "kimi": "~/.kimi-code/credentials ~/.kimi-code/config.toml $KIMI_CODE_HOME/credentials $KIMI_CODE_HOME/config.toml",
    "acp": "",
}
ENGINE_NAMES = list(ENGINE_LOGINS)
OWN_COMMAND = "acp"
"""The engine whose program the user names, in the setting `acp_command`."""
KNOWN_PROGRAMS = [name for name in ENGINE_NAMES if name != OWN_COMMAND]


def executable_setting(engine: str) -> str:
    """The name of the setting that holds the path of this engine's program."""
    return "acp_command" if engine == OWN_COMMAND else f"{engine}_executable"
