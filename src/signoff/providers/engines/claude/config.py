"""The arguments and variables that Claude Code is started with, and what it is allowed when it asks."""

import json
import shlex
from collections.abc import Collection, Mapping
from pathlib import Path

from signoff.providers.engines.base import JUDGE_SYSTEM, RESEARCH, UNATTENDED_ANSWER, Json, Role, Setup
from signoff.providers.engines.claude.files import claude_home

_STREAMS = "-p --input-format stream-json --output-format stream-json --verbose --include-partial-messages"
_ASKS_US = "--permission-mode default --permission-prompt-tool stdio"
_READING = "Read,Grep,Glob,WebFetch,WebSearch"
# Its other tools ask a person, leave the workspace, or start turns of their own.
_WORKING = f"{_READING},Bash,PowerShell,Edit,Write,NotebookEdit,Agent,Skill,TodoWrite,ToolSearch"
_TOOLS: dict[Role, str] = {"build": _WORKING, "examine": _WORKING, "plan": _READING, "judge": ""}
_OTHER_NOTES = (
    "The project may have a CLAUDE.local.md, and its folders may have a CLAUDE.md of their own. "
    "These are not loaded for you. Read those that apply before you work in a folder."
)
_A_DAY_IN_MS = "86400000"
_DEFAULTS = {
    # Its own ten tries take minutes, even for a refused key. Signoff waits in plain sight, and can use the backup.
    "CLAUDE_CODE_MAX_RETRIES": "3",
    # The setting `command_timeout` limits a command.
    "BASH_DEFAULT_TIMEOUT_MS": _A_DAY_IN_MS,
    "BASH_MAX_TIMEOUT_MS": _A_DAY_IN_MS,
}
_FIXED = {
    "DISABLE_AUTOUPDATER": "1",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",  # the end of one starts a turn that nobody asked for
    "CLAUDE_CODE_DISABLE_FILE_MENTIONS": "1",  # or "@path" in a check's output would attach that file
    "CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD": "1",
}
# These are set when Signoff is itself started from a Claude Code session.
_OF_AN_OUTER_SESSION = (
    "CLAUDECODE",
    "CLAUDE_CODE_CHILD_SESSION",
    "CLAUDE_CODE_ENTRYPOINT",
    "CLAUDE_CODE_MESSAGING_SOCKET",
    "CLAUDE_CODE_SESSION_ID",
)


def arguments(setup: Setup) -> list[str]:
    """All arguments but those that name the session and the model.

    Only the user's own settings are read, since Claude Code would run a repository's hooks with no question.
    """
    words = [*_STREAMS.split(), *_ASKS_US.split(), "--setting-sources=user", f"--tools={_TOOLS[setup.role]}"]
    words += ["--settings", setup.temp_file("claude-settings.json", json.dumps(_settings(setup)))]
    words.append("--system-prompt-snapshot=off")  # or a resumed session would keep the prompt that it began with
    system = JUDGE_SYSTEM if setup.role == "judge" else setup.system
    if system is not None:
        words += ["--system-prompt-file", setup.temp_file("system-prompt.md", system)]
    if setup.research:
        program, *rest = setup.research
        servers = {"mcpServers": {RESEARCH: {"command": program, "args": rest, "env": setup.research_variables}}}
        words.append(f"--mcp-config={setup.temp_file('claude-mcp.json', json.dumps(servers))}")
    if setup.role != "build":
        words.append("--no-session-persistence")
    if setup.role in ("judge", "plan"):  # a server of the user's could change things
        words.append("--strict-mcp-config")
    if setup.role != "judge":  # this brings back the project's CLAUDE.md, without its settings
        words += [f"--add-dir={setup.policy.workspace}", f"--append-system-prompt={_OTHER_NOTES}"]
    return words


def _settings(setup: Setup) -> Json:
    if setup.role == "judge":
        return {"disableAllHooks": True}
    settings: Json = {"permissions": {"deny": _forbidden(setup)}}
    if setup.sandbox.confines:  # its own sandbox cannot always nest in ours
        settings["sandbox"] = {"enabled": False}
    return settings


def _forbidden(setup: Setup) -> list[str]:
    """The rules of the user's and the project's settings that hold the agent back. Those are safe to keep.

    Nobody is there to be asked, so a rule that asks forbids, unless it names a whole tool that the agent needs.
    """
    rules = [rule for rule in _rules(claude_home(setup.environment.variables) / "settings.json", "ask") if "(" in rule]
    for name in ("settings.json", "settings.local.json"):
        file = setup.project / ".claude" / name
        asking = [rule for rule in _rules(file, "ask") if "(" in rule]
        rules += map(_from_the_workspace, [*_rules(file, "deny"), *asking])
    return rules


def _rules(file: Path, kind: str) -> list[str]:
    try:
        return [rule for rule in json.loads(file.read_bytes())["permissions"][kind] if isinstance(rule, str)]
    except (OSError, ValueError, LookupError, TypeError):
        return []  # Claude Code ignores such a file too


def _from_the_workspace(rule: str) -> str:
    """In a project's settings, a path that starts with one slash is below the project."""
    tool, _, path = rule.partition("(")
    if tool in ("Read", "Edit", "Write") and path.startswith("/") and not path.startswith("//"):
        return f"{tool}(.{path}"
    return rule


def environment(setup: Setup, env: Mapping[str, str], keys: Collection[str]) -> dict[str, str]:
    """`keys` names the variables that Claude Code signs in with. They are removed from its agent's shell."""
    variables = {name: value for name, value in env.items() if name not in _OF_AN_OUTER_SESSION}
    lines = [f"unset {name}" for name in sorted(keys)]
    if users_own := env.get("CLAUDE_ENV_FILE"):
        lines.insert(0, f". {shlex.quote(users_own)}")
    variables["CLAUDE_ENV_FILE"] = setup.temp_file("claude-shell.sh", "\n".join([*lines, ""]))
    if setup.role == "judge":
        variables["CLAUDE_CODE_DISABLE_CLAUDE_MDS"] = "1"
    return _DEFAULTS | variables | _FIXED


def permission(setup: Setup, request: Json) -> Json:
    """Answer a request to use a tool. Each role is offered only the tools that it may use."""
    if request["tool_name"] == "AskUserQuestion" or setup.role == "judge":
        return {"behavior": "deny", "message": UNATTENDED_ANSWER}
    return {"behavior": "allow", "updatedInput": request["input"]}
