"""Finds the keys that Signoff sends, and the secrets that it redacts."""

import os
from collections.abc import Mapping
from pathlib import Path

from dotenv import dotenv_values

from signoff.config.addresses import is_openai, judge_address
from signoff.config.classifier import is_distinctive, secrets_in
from signoff.config.home import Home
from signoff.config.keys import saved_key
from signoff.config.settings.agent import AgentSettings
from signoff.config.settings.judge import JudgeSettings
from signoff.config.token_shapes import find_tokens
from signoff.core.errors import InputError
from signoff.core.redact import Redactor


def judge_key(settings: JudgeSettings) -> str | None:
    """The key for the judge's address: the one that is set, else the one saved for it, else OpenAI's own."""
    if settings.judge_api_key:
        return settings.judge_api_key.get_secret_value()
    if not settings.judge:
        return None
    url = judge_address(settings)
    return saved_key(Home.find(), "judge", url) or openai_key(url)


def provider_key(settings: AgentSettings) -> str | None:
    """The key for `provider_url`, found as the judge's is."""
    if not (url := settings.provider_url):
        return None
    if settings.provider_api_key:
        return settings.provider_api_key.get_secret_value()
    return saved_key(Home.find(), "provider", url) or openai_key(url)


def openai_key(url: str | None) -> str | None:
    """OPENAI_API_KEY, if `url` is OpenAI's own address."""
    if not is_openai(url):
        return None
    key = os.environ.get("OPENAI_API_KEY", "").strip()
    if not (key.isascii() and key.isprintable()):
        raise InputError("OPENAI_API_KEY is no key: a key is one line of ASCII characters.")
    return key or None


def tracker_token_if_set() -> str | None:
    token = os.environ.get("GH_TOKEN", "").strip()
    if not (token.isascii() and token.isprintable()):
        raise InputError("GH_TOKEN is no token: a token is one line of ASCII characters.")
    return token or None


def tracker_token() -> str:
    if not (token := tracker_token_if_set()):
        raise InputError("Set GH_TOKEN to a token that may write the repository's code, issues and pull requests.")
    return token


def secrets_of(root: Path, key: str | None, env: Mapping[str, str] = os.environ) -> Redactor:
    """A redactor for `key`, for the secrets in the environment and the project's .env files, and for any token."""
    variables: list[tuple[str, str | None]] = [*{**os.environ, **env}.items()]
    for file in root.glob(".env*"):
        if file.is_file() and file.suffix not in (".example", ".sample") and os.access(file, os.R_OK):
            with file.open(encoding="utf-8-sig", errors="replace") as stream:
                variables += dotenv_values(stream=stream, interpolate=False).items()
    redactor = Redactor(find_tokens)
    redactor.add(
        key, *(part for name, value in variables for part in secrets_in(name, value or "") if is_distinctive(part))
    )
    return redactor
