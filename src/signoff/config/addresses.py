"""Which address a key belongs to. A key is sent to no other."""

import os
import re
from collections.abc import Mapping
from typing import Any, Literal, get_args
from urllib.parse import urlsplit

from signoff.config.settings import OPENAI_URL, Settings
from signoff.config.settings.judge import JudgeSettings

KeyName = Literal["judge", "provider"]
_OPENAI_HOST = re.compile(r"(?:\w+\.)?api\.openai\.com")  # a region can come first
_OPENAI_MODEL = re.compile(r"openai/[^/]+|(?:ft:)?(?:gpt-(?!oss)|o\d|chatgpt-|codex-)[^/]*")


def is_same_server(one: str | None, other: str | None) -> bool:
    return bool(one and other and _origin(one) == _origin(other))


def is_openai(url: str | None) -> bool:
    scheme, host, port = _origin(url or "")
    return scheme == "https" and port == 443 and bool(_OPENAI_HOST.fullmatch(host))


def judge_address(settings: JudgeSettings) -> str | None:
    """Where the judge's model is served. With no address set, only a model of OpenAI's has one."""
    if settings.judge_url:
        return settings.judge_url
    return OPENAI_URL if _OPENAI_MODEL.fullmatch(settings.judge_model or "") else None


def bare_model(model: str, url: str) -> str:
    """opencode's name for a model of OpenAI's is not the one that goes over the wire."""
    return model.removeprefix("openai/") if is_openai(url) else model


def key_address(settings: Settings, name: KeyName) -> str | None:
    """Where that key would be sent."""
    return (settings.judge_url or OPENAI_URL) if name == "judge" else settings.provider_url


def without_foreign_keys(settings: Settings, legacy: Mapping[str, Any], user: Mapping[str, Any]) -> Settings:
    """Drops a key that one of the user's two files holds for another address than the one in `settings`."""
    for name in get_args(KeyName):
        key = f"{name}_api_key"
        url = f"{name}_url"
        if os.environ.get(f"SIGNOFF_{key.upper()}"):
            continue
        if key in user:
            address = user.get(url) or legacy.get(url)
            if name == "judge" and "judge_model" in user:
                address = address or OPENAI_URL
        else:
            address = legacy.get(url, OPENAI_URL) if key in legacy else None
        if address and not is_same_server(address, key_address(settings, name)):
            settings = settings.model_copy(update={key: None})
    return settings


def _origin(url: str) -> tuple[str, str, int]:
    try:
        parts = urlsplit(url.strip())
        return parts.scheme, parts.hostname or "", parts.port or (443 if parts.scheme == "https" else 80)
    except ValueError:  # an address that was saved by hand
        return "", url, 0
