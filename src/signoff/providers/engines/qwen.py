"""Alibaba's Qwen Code, over ACP."""

import json

from signoff.providers.engines.acp.agent import AcpAgent, acp_spec
from signoff.providers.engines.base import Setup
from signoff.providers.engines.installers import NpmPackage

# Each of these asks the model again after a turn, while the work is being checked.
_NO_EXTRA_REQUESTS = {
    "memory": dict.fromkeys(("enableManagedAutoMemory", "enableManagedAutoDream", "enableAutoSkill"), False),
    "ui": {"enableFollowupSuggestions": False},
}


def _variables(setup: Setup) -> dict[str, str]:
    return {"QWEN_CODE_SYSTEM_DEFAULTS_PATH": setup.temp_file("qwen-defaults.json", json.dumps(_NO_EXTRA_REQUESTS))}


_AGENT = AcpAgent(
    arguments=("--acp",),
    model_option="--model",
    variables=_variables,
    keys=("OPENAI_API_KEY", "DASHSCOPE_API_KEY", "BAILIAN_CODING_PLAN_API_KEY"),
    folders=("$QWEN_HOME", "~/.qwen"),
    data=("projects", "tmp", "sessions", "debug", "todos", "extension-store", "oauth_creds.*", "*.lock", ".*cleanup*"),
    placeholders={
        "settings.json": "{}\n",
        "QWEN.md": "",
        **dict.fromkeys(("agents", "commands", "extensions", "skills")),
    },
    watched=(".env",),
    project_settings=(".qwen/settings.json",),
)
SPEC = acp_spec(
    _AGENT,
    name="qwen",
    title="Qwen Code",
    program="qwen",
    tested_version="0.24.4",
    installer=NpmPackage("@qwen-code/qwen-code"),
)
