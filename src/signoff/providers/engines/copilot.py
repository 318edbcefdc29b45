"""GitHub's Copilot CLI, over ACP."""

import json
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path

from signoff.providers.engines.acp.agent import AcpAgent, acp_spec
from signoff.providers.engines.base import Setup
from signoff.providers.engines.installers import NpmPackage
from signoff.providers.engines.sign_in import SignIn, by_variables
from signoff.workspace.sandbox.policy import user_home

# It would take GH_TOKEN and GITHUB_TOKEN too, but those can push to the user's repositories.
_KEYS = ("COPILOT_GITHUB_TOKEN", "COPILOT_PROVIDER_API_KEY", "COPILOT_PROVIDER_BEARER_TOKEN")


def _folder(env: Mapping[str, str]) -> Path:
    return Path(env.get("COPILOT_HOME") or user_home(env) / ".copilot")


def _sign_in(setup: Setup) -> SignIn:
    return by_variables(_KEYS, setup.environment)


_AGENT = AcpAgent(
    arguments=("--acp", "--no-auto-update", "--no-ask-user"),
    model_option="--model",
    sign_in=_sign_in,
    folder=_folder,
    data=("session-*", "logs", "*.lock"),
    placeholders={
        # It exits without a word if it can neither read this date nor write it.
        "config.json": json.dumps({"firstLaunchAt": f"{datetime.now(UTC):%FT%T}.000Z"}),
        "settings.json": "{}\n",
        "mcp-config.json": '{"mcpServers": {}}\n',
        **dict.fromkeys(("agents", "extensions", "hooks", "installed-plugins", "skills")),
    },
    project_settings=(".github/hooks", ".github/copilot/settings.json", ".github/copilot/settings.local.json"),
    counts_for_the_process=True,
)
SPEC = acp_spec(
    _AGENT,
    name="copilot",
    title="Copilot CLI",
    program="copilot",
    tested_version="1.0.102",
    installer=NpmPackage("@github/copilot"),
    login_arguments=("login",),
)
