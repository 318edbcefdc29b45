"""Moonshot's Kimi Code, over ACP."""

from signoff.providers.engines.acp.agent import AcpAgent, acp_spec
from signoff.providers.engines.installers import NpmPackage

_AGENT = AcpAgent(
    arguments=("acp",),
    variables=lambda _: {"KIMI_CODE_NO_AUTO_UPDATE": "1"},
    keys=("KIMI_API_KEY", "KIMI_MODEL_API_KEY"),
    folders=("$KIMI_CODE_HOME", "~/.kimi-code"),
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
