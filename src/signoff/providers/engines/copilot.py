"""GitHub's Copilot CLI, over ACP."""

import json
from datetime import UTC, datetime

from signoff.providers.engines.acp.agent import AcpAgent, acp_spec
from signoff.providers.engines.installers import NpmPackage

_AGENT = AcpAgent(
    arguments=("--acp", "--no-auto-update", "--no-ask-user"),
    model_option="--model",
    # It would take GH_TOKEN and GITHUB_TOKEN too, but those can push to the user's repositories.
    keys=("COPILOT_GITHUB_TOKEN", "COPILOT_PROVIDER_API_KEY", "COPILOT_PROVIDER_BEARER_TOKEN"),
    folders=("$COPILOT_HOME", "~/.copilot"),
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
