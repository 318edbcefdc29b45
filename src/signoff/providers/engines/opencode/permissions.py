"""What opencode's agent may do, and what it is told when it asks."""

from collections.abc import Sequence
from pathlib import Path

from signoff.providers.engines.base import RESEARCH, Json, Role, Setup

Rule = tuple[str, str, str]
"""A tool, a pattern for what it is used on, and the effect. The last rule that matches wins."""

# opencode's own plan agent can still write through its shell.
_OF_ROLE: dict[Role, list[Rule]] = {
    "plan": [
        ("*", "*", "deny"),
        *((tool, "*", "allow") for tool in ("read", "grep", "glob", f"{RESEARCH}_*")),
        ("read", "*.env", "deny"),
        ("read", "*.env.*", "deny"),
        ("read", "*.env.example", "allow"),
    ],
    "judge": [("*", "*", "deny")],
}
_LEAVE_THE_WORKSPACE = ("opencode_session_move", "opencode_worktree_*")


def of_agent(role: Role) -> dict[str, dict[str, str]]:
    """A role's rules as an agent's setting `permission`."""
    setting: dict[str, dict[str, str]] = {}
    for tool, pattern, effect in _OF_ROLE[role]:
        setting.setdefault(tool, {})[pattern] = effect
    return setting


def rules_v1(setup: Setup) -> list[Json]:
    """A session's rules. Unlike settings, these override the user's and bind sub-agents."""
    return [{"permission": tool, "pattern": pattern, "action": effect} for tool, pattern, effect in _denials(setup)]


def rules_v2(setup: Setup) -> list[Json]:
    """Like `rules_v1`. They repeat the role's, since a repository's settings can add to an agent's."""
    rules = [*_OF_ROLE.get(setup.role, []), *_denials(setup), *((tool, "*", "deny") for tool in _LEAVE_THE_WORKSPACE)]
    if setup.role not in _OF_ROLE and not setup.sandbox.confines:
        rules.append(("external_directory", "*", "ask"))  # version 1 asks by default
    return [{"action": tool, "resource": pattern, "effect": effect} for tool, pattern, effect in rules]


def _denials(setup: Setup) -> list[Rule]:
    rules = [("question", "*", "deny")]
    if not setup.sandbox.confines:
        # Patterns start at the workspace, at the git root, or else at the filesystem's.
        paths = (*setup.protected, *(f"{path}/*" for path in setup.protected))
        above = "".join(f"{part}/" for part in setup.policy.workspace.parts[-1:])
        rules += [("edit", pattern, "deny") for path in paths for pattern in (path, f"*{above}{path}")]
    return rules


def refusal(setup: Setup, tool: str, patterns: Sequence[str]) -> str | None:
    """Why a request is refused. With a reason the turn goes on; a bare refusal would end it."""
    if tool == "read" and any(".env" in Path(pattern).name for pattern in patterns):
        return "That file may hold secrets. Go on without reading it."
    if tool == "external_directory" and not setup.sandbox.confines:
        # Version 2 asks for every folder when it cannot parse a command. No rule confines a command anyway.
        folders = [Path(pattern.rstrip("*")).resolve() for pattern in patterns if pattern != "*"]
        if not all(any(folder.is_relative_to(allowed) for allowed in setup.policy.writable) for folder in folders):
            return "That is outside the workspace. Go on without it."
    return None
