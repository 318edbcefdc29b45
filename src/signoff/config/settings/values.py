"""The kinds of value that settings take, with the checks for each."""

import os
import re
import shlex
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Literal, TypeVar
from urllib.parse import urlsplit

from pathspec import GitIgnoreSpec
from pydantic import AfterValidator, BeforeValidator, SecretStr

from signoff.config import azure
from signoff.config.engine_names import ENGINE_NAMES
from signoff.core.limits import Listed

if TYPE_CHECKING:
    EngineName = str
else:
    EngineName = Literal[*ENGINE_NAMES]  # so that pydantic and typer refuse any other name
ANY_ENGINE = f"{', '.join(ENGINE_NAMES[:-1])} or {ENGINE_NAMES[-1]}"

T = TypeVar("T")
USERS_ONLY = object()
UsersOnly = Annotated[T, USERS_ONLY]
"""A setting that a project's own file cannot set.

A cloned repository may not choose where code and keys go, or what runs outside the sandbox.
"""


def _globs(patterns: tuple[str, ...]) -> tuple[str, ...]:
    try:
        GitIgnoreSpec.from_lines(patterns)
    except re.error as error:
        raise ValueError(f"a pattern is not valid: {error.msg}") from None
    return tuple(pattern[1:] if pattern.startswith("./") else pattern for pattern in patterns)


def _chat_address(url: str) -> str:
    parts = urlsplit(url.strip())
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("an address starts with http:// or https://, as in http://localhost:11434/v1")
    if parts.password or (parts.query and not azure.is_api_version(parts.query)):
        raise ValueError(
            "an address is logged, so it may hold no password, and no query but Azure's api-version; "
            "the key is a setting of its own"
        )
    path = parts.path.rstrip("/").removesuffix("/chat/completions").removesuffix("/responses")
    address = parts._replace(path=path).geturl()
    if parts.query and path and not path.endswith("/openai"):  # there, no chat is served
        return address
    return azure.current_address(address)


def _key(key: SecretStr) -> SecretStr:
    value = key.get_secret_value().strip()
    if not (value.isascii() and value.isprintable()):
        raise ValueError("a key is one line of ASCII characters")
    return SecretStr(value)


def _secret_words(value: object) -> object:
    """Addresses can hold commas, so only white space parts them."""
    items = [value] if isinstance(value, str) else value
    if not isinstance(items, list | tuple):
        return value
    words: list[object] = []
    for item in items:
        if isinstance(item, str) and not item.strip():
            raise ValueError("an address is empty")
        words += item.split() if isinstance(item, str) else [item]
    return words


def words_in(command: str) -> list[str]:
    """Split a command line as a shell would. On Windows a backslash is part of a path."""
    return shlex.split(command.replace("\\", "\\\\") if os.name == "nt" else command)


def _command_line(command: str) -> str:
    if not any(words_in(command)[:1]):
        raise ValueError("a command starts with the name of a program")
    return command


def _pairs(value: object) -> object:
    """Read a table, which a variable gives as `name=value,name=value`."""
    if isinstance(value, str):
        pairs = (pair.partition("=") for pair in value.split(",") if pair.strip())
        return {name.strip(): text.strip() for name, _, text in pairs}
    return dict(_undotted(value)) if isinstance(value, dict) else value


def _undotted(table: dict[str, object], above: str = "") -> Iterator[tuple[str, object]]:
    """Join nested keys with dots. Without quotes, TOML reads the key gpt-5.5 as a table in a table."""
    for name, value in table.items():
        if isinstance(value, dict):
            yield from _undotted(value, f"{above}{name}.")
        else:
            yield above + name, value


ANY_CASE = BeforeValidator(lambda name: str(name).strip().lower())
AS_TABLE = BeforeValidator(_pairs)

ChatAddress = Annotated[str, AfterValidator(_chat_address)]
"""It may be one of Azure's older addresses for Chat Completions, with its `api-version`."""
Address = Annotated[ChatAddress, AfterValidator(azure.current_address)]
ApiKey = Annotated[SecretStr, AfterValidator(_key)]
SecretAddresses = Annotated[tuple[SecretStr, ...], BeforeValidator(_secret_words)]
CommandLine = Annotated[str, AfterValidator(_command_line)]
Names = Annotated[tuple[str, ...], Listed]
Globs = Annotated[Names, AfterValidator(_globs)]
Wire = Annotated[Literal["http", "stateful"], ANY_CASE]
