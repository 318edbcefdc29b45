"""Alibaba's Qwen Code, over ACP."""

import json
from collections.abc import Mapping
from pathlib import Path

from signoff.providers.engines.acp.agent import AcpAgent, acp_spec
from signoff.providers.engines.base import Setup
from signoff.providers.engines.installers import NpmPackage
from signoff.providers.engines.sign_in import SignIn, by_variables
from signoff.workspace.sandbox.policy import user_home

_KEYS = ("OPENAI_API_KEY", "DASHSCOPE_API_KEY", "BAILIAN_CODING_PLAN_API_KEY")
# Each of these asks the model again after a turn, while the work is being checked.
_NO_EXTRA_REQUESTS = {
    "memory": dict.fromkeys(("enableManagedAutoMemory", "enableManagedAutoDream", "enableAutoSkill"), False),
    "ui": {"enableFollowupSuggestions": False},
}


def _folder(env: Mapping[str, str]) -> Path:
    return Path(env.get("QWEN_HOME") or user_home(env) / ".qwen")


def _variables(setup: Setup) -> dict[str, str]:
    return {"QWEN_CODE_SYSTEM_DEFAULTS_PATH": setup.temp_file("qwen-defaults.json", json.dumps(_NO_EXTRA_REQUESTS))}


def _sign_in(setup: Setup) -> SignIn:
    return by_variables(_KEYS, setup.environment)


_AGENT = AcpAgent(
    arguments=("--acp",),
    model_option="--model",
    variables=_variables,
    sign_in=_sign_in,
    folder=_folder,
    data=("projects", "tmp", "sessions", "debug", "todos", "extension-store", "oauth_creds.*", "*.lock", ".*cleanup*"),
    placeholders={
        "settings.json": "{}\n",
        "QWEN.md": "",
        **dict.fromkeys(("agents", "commands", "extensions", "skills")),
    },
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
