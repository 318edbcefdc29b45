"""Google's Gemini CLI, over ACP."""

from signoff.providers.engines.acp.agent import AcpAgent, acp_spec
from signoff.providers.engines.installers import NpmPackage

_AGENT = AcpAgent(
    arguments=("--acp",),
    model_option="--model",
    variables=lambda _: {"GEMINI_CLI_NO_RELAUNCH": "true"},  # starting itself a second time only costs seconds
    keys=("GEMINI_API_KEY", "GOOGLE_API_KEY"),
    cloud=("GOOGLE_CLOUD_PROJECT", "google-vertex"),
    folders=("$GEMINI_CLI_HOME/.gemini", "~/.gemini"),
    data=("tmp", "history", "projects.json*", "state.json", "*cred*.json", "google_accounts.json", "mcp-oauth-*"),
    placeholders={
        **dict.fromkeys(("settings.json", "trustedFolders.json"), "{}\n"),
        "GEMINI.md": "",
        **dict.fromkeys(("agents", "commands", "extensions", "policies", "skills")),
    },
    watched=(".env",),
)
SPEC = acp_spec(
    _AGENT,
    name="gemini",
    title="Gemini CLI",
    program="gemini",
    tested_version="0.72.0",
    installer=NpmPackage("@google/gemini-cli"),
)
