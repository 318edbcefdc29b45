"""Google's Gemini CLI, over ACP."""

from collections.abc import Mapping
from pathlib import Path

from signoff.providers.engines.acp.agent import AcpAgent, acp_spec
from signoff.providers.engines.base import Setup
from signoff.providers.engines.installers import NpmPackage
from signoff.providers.engines.sign_in import SignIn, by_cloud, by_variables
from signoff.workspace.sandbox.policy import user_home


def _folder(env: Mapping[str, str]) -> Path:
    return Path(env.get("GEMINI_CLI_HOME") or user_home(env)) / ".gemini"


def _sign_in(setup: Setup) -> SignIn:
    keys = by_variables(("GEMINI_API_KEY", "GOOGLE_API_KEY"), setup.environment)
    if "GOOGLE_CLOUD_PROJECT" in setup.environment.variables and not keys.variables:
        return by_cloud("google-vertex", setup.environment) or keys
    return keys


_AGENT = AcpAgent(
    arguments=("--acp",),
    model_option="--model",
    variables=lambda _: {"GEMINI_CLI_NO_RELAUNCH": "true"},  # starting itself a second time only costs seconds
    sign_in=_sign_in,
    folder=_folder,
    data=("tmp", "history", "projects.json*", "state.json", "*cred*.json", "google_accounts.json", "mcp-oauth-*"),
    placeholders={
        **dict.fromkeys(("settings.json", "trustedFolders.json"), "{}\n"),
        "GEMINI.md": "",
        **dict.fromkeys(("agents", "commands", "extensions", "policies", "skills")),
    },
)
SPEC = acp_spec(
    _AGENT,
    name="gemini",
    title="Gemini CLI",
    program="gemini",
    tested_version="0.72.0",
    installer=NpmPackage("@google/gemini-cli"),
)
