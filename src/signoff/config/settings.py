"""Everything that a user can set for a run. A setting with a description is also a flag."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any, Literal
from urllib.parse import urlsplit

from pathspec import GitIgnoreSpec
from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    PositiveInt,
    SecretStr,
    StringConstraints,
    create_model,
)

from signoff.config.engine_names import ENGINE_NAMES, executable_setting
from signoff.core.limits import Limits, Listed, Percent, Seconds

if TYPE_CHECKING:
    EngineName = str
else:
    EngineName = Literal[*ENGINE_NAMES]  # so that pydantic and typer refuse any other name
Wire = Annotated[Literal["http", "stateful"], BeforeValidator(lambda name: str(name).strip().lower())]
OPENAI_URL = "https://api.openai.com/v1"
EXECUTABLE_SETTINGS = tuple(executable_setting(name) for name in ENGINE_NAMES)
_ANY_ENGINE = " or ".join(ENGINE_NAMES)


def _globs(patterns: tuple[str, ...]) -> tuple[str, ...]:
    GitIgnoreSpec.from_lines(patterns)
    return tuple(pattern[1:] if pattern.startswith("./") else pattern for pattern in patterns)


def _inside(globs: tuple[str, ...]) -> tuple[str, ...]:
    if any(
        glob.startswith("/") or not glob.strip("./") or re.search(r"\.\.|[^/]\*\*|\*\*[^/]", glob) for glob in globs
    ):
        raise ValueError("write each from the top of the workspace, as in out/**/*.xml")
    return globs


def _address(url: str) -> str:
    parts = urlsplit(url.strip())
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("an address starts with http:// or https://, as in http://localhost:11434/v1")
    if parts.password or parts.query:
        raise ValueError("an address is logged, so it may hold no password or query; the key is a setting of its own")
    return url.strip().rstrip("/").removesuffix("/chat/completions").removesuffix("/responses")


def _key(key: SecretStr) -> SecretStr:
    value = key.get_secret_value().strip()
    if not (value.isascii() and value.isprintable()):
        raise ValueError("a key is one line of ASCII characters")
    return SecretStr(value)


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


def _entrants(names: tuple[str, ...]) -> tuple[str, ...]:
    if any(name.partition(":")[0] not in ENGINE_NAMES for name in names):
        raise ValueError(f"an entrant is ENGINE or ENGINE:MODEL, and an engine is {_ANY_ENGINE}")
    return names


Names = Annotated[tuple[str, ...], Listed]
Globs = Annotated[Names, AfterValidator(_globs)]

if TYPE_CHECKING:
    _WithExecutables = Limits
else:  # each engine gets a setting NAME_executable
    _WithExecutables = create_model(
        "_WithExecutables", __base__=Limits, **dict.fromkeys(EXECUTABLE_SETTINGS, (str | None, None))
    )


class Settings(_WithExecutables):
    model_config = ConfigDict(extra="forbid", protected_namespaces=())

    engine: Annotated[EngineName, BeforeValidator(lambda name: str(name).strip().lower())] | None = Field(
        None, description=f"{_ANY_ENGINE}. The default is the one on your PATH, {ENGINE_NAMES[0]} first."
    )
    model: str | None = Field(None, description="The agent's model. The default is the engine's own.")
    system: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)] = Field(
        "auto", description="The agent's system prompt: a name from `signoff prompts`. The default goes by the model."
    )
    system_defaults: Annotated[dict[str, str], BeforeValidator(_pairs)] = Field(default_factory=dict)
    research: bool = Field(True, description="Offer the agent the read-only tools of `signoff mcp`.")
    provider_url: Annotated[str, AfterValidator(_address)] | None = Field(
        None, description="An OpenAI-compatible endpoint for the agent, in place of the engine's own providers."
    )
    provider_api_key: Annotated[SecretStr, AfterValidator(_key)] | None = Field(None, exclude=True)
    wire: Wire = Field("http", description="http, or stateful: one open socket that carries only what is new.")
    priority: bool = Field(False, description="On the stateful wire, ask for the faster and dearer tier.")
    wire_compact_at: Annotated[Percent, Field(le=90)] = Field(
        90, description="The percent of the window at which the provider compacts."
    )
    wire_compact_tokens: PositiveInt | None = Field(None, description="A lower cap for that, in tokens.")
    npm_registry: str | None = Field(None, exclude=True)

    judge: bool = Field(True, description="Without a judge, every target needs a check.")
    judge_url: Annotated[str, AfterValidator(_address)] | None = Field(
        None, description="An OpenAI-compatible endpoint. The default is a separate session of the engine."
    )
    judge_model: str | None = Field(None, description="The judge's model.")
    judge_model_backup: str | None = Field(None, description="The judge's model while the first is limited or down.")
    judge_wire: Wire = Field("http", description="http, or stateful for the Responses API over one open socket.")
    judge_api_key: Annotated[SecretStr, AfterValidator(_key)] | None = Field(None, exclude=True)
    judge_diff: PositiveInt = 4_000
    judge_history: PositiveInt = 16_000
    judge_patience: Seconds = 900

    protect: Globs = Field((), description="Files that the agent may not change, in gitignore syntax.")
    tests_may_change: Globs = Field((), description="Tests that the work may change, in gitignore syntax.")
    hidden: str | None = Field(None, description="A folder of tests that the agent never sees.")
    whole_suite: bool = Field(True, description="Run the project's whole suite, in which only new failures count.")
    suite: str | None = None
    junit: Annotated[Names, AfterValidator(_inside)] = ()
    scan: bool = Field(False, description="Run linters and security scanners on what changed.")
    fix: bool = Field(False, description="Tidy changed Python files, unless that makes a check worse.")

    in_place: bool = Field(False, description="Work in the folder itself, and not on a copy of it.")
    writable: Names = Field((), description="A folder outside the workspace that the agent may write.")
    readable: Names = Field((), description="A path with credentials that the agent and the checks may read.")
    pass_env: Names = Field((), description="A secret-looking variable that the agent and the checks may have.")
    allow_git: bool = Field(False, description="Let the agent write .git. The run then works in place.")
    sandbox: bool = Field(True, description="Without bubblewrap, only the engine's own sandbox is left.")

    occam: bool = Field(False, description="After `done`, look for a smaller change, and offer it as a patch.")
    planner_model: str | None = Field(None, description="The model that splits the work. The default is --model.")
    worker_model: str | None = Field(None, description="The workers' model. The default is --model.")
    max_parallel: PositiveInt = Field(5, description="Workers or entrants at once.")
    planner_silence: Seconds = 120
    provider_silence: Annotated[dict[str, Seconds], BeforeValidator(_pairs)] = Field(default_factory=dict)
    high_risk: Globs = (".env*", "*credentials*", "*.key", "*secret*", "id_rsa*", "*.pem")
    entrants: Annotated[Names, AfterValidator(_entrants)] = ()
    task_suite: str | None = Field(None, description="Tasks on which a change to prompts or memory must do better.")

    api_url: Annotated[str, AfterValidator(_address)] = Field(
        "https://api.github.com", description="The tracker's API. The default is GitHub's, and Gitea's ends in /api/v1."
    )
    batch: PositiveInt = Field(10, description="Issues to take before the list is read again.")
    max_attempts: PositiveInt = Field(3, description="Attempts at an issue before it is skipped.")
    watch_interval: Seconds = 60

    takeover_after: Seconds = Field(60, exclude=True)
    max_parallel_jobs: PositiveInt = Field(4, exclude=True)
    on_end: str | None = Field(None, exclude=True)
    """Not stored, since a webhook's address is a secret."""

    @property
    def limits(self) -> Limits:
        return Limits(**self.model_dump(include=set(Limits.model_fields)))

    def executable_of(self, engine: str) -> str | None:
        """The program that the user has set for this engine."""
        path: str | None = getattr(self, executable_setting(engine))
        return path

    def stored(self) -> dict[str, Any]:
        """The values to keep for `resume`. They hold no secret."""
        return self.model_dump(mode="json", exclude_defaults=True)


NOT_FOR_A_REPOSITORY = frozenset(
    {
        "judge_url",
        "judge_api_key",
        "provider_url",
        "wire",
        "judge_wire",
        "priority",
        "provider_api_key",
        "api_url",
        "takeover_after",
        "max_parallel_jobs",
        "high_risk",
        "task_suite",
        "hidden",
        "sandbox",
        "in_place",
        "writable",
        "readable",
        "pass_env",
        "allow_git",
        *EXECUTABLE_SETTINGS,
        "npm_registry",
        "on_end",
    }
)
"""A cloned repository may not choose where code and keys go, or what runs outside the sandbox."""
