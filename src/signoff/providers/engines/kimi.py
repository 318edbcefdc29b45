"""Moonshot's Kimi Code, over ACP."""

from collections.abc import Mapping
from pathlib import Path

from signoff.providers.engines.acp.agent import AcpAgent, acp_spec
from signoff.providers.engines.base import Setup
from signoff.providers.engines.installers import NpmPackage
from signoff.providers.engines.sign_in import SignIn, by_variables
from signoff.workspace.sandbox.policy import user_home


def _folder(env: Mapping[str, str]) -> Path:
    return Path(env.get("KIMI_CODE_HOME") or user_home(env) / ".kimi-code")


def _sign_in(setup: Setup) -> SignIn:
    return by_variables(("KIMI_API_KEY", "KIMI_MODEL_API_KEY"), setup.environment)


_AGENT = AcpAgent(
    arguments=("acp",),
    variables=lambda _: {"KIMI_CODE_NO_AUTO_UPDATE": "1"},
    sign_in=_sign_in,
    folder=_folder,
    data=("session*", "workspaces.json", "cache", "logs", "credentials", "oauth", "*.lock"),
    placeholders={
        **dict.fromkeys(("config.toml", "AGENTS.md"), ""),
        "mcp.json": '{"mcpServers": {}}\n',
        **dict.fromkeys(("agents", "plugins", "skills")),
    },
)
SPEC = acp_spec(
    _AGENT,
    name="kimi",
    title="Kimi Code",
    program="kimi",
    tested_version="2.1.0",
    installer=NpmPackage("@moonshot-ai/kimi-code"),
    login_arguments=("login",),
)
