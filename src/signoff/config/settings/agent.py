"""The settings of the agent, and of the wire to its provider."""

from typing import TYPE_CHECKING, Annotated

from pydantic import Field, PositiveInt, StringConstraints, create_model

from signoff.config.engine_names import ENGINE_NAMES, KNOWN_PROGRAMS, OWN_COMMAND, executable_setting
from signoff.config.settings.values import (
    ANY_CASE,
    ANY_ENGINE,
    AS_TABLE,
    Address,
    ApiKey,
    CommandLine,
    EngineName,
    UsersOnly,
    Wire,
    words_in,
)
from signoff.core.limits import AgentLimits, Percent
from signoff.core.record import Record

if TYPE_CHECKING:
    _WithExecutables = AgentLimits
else:  # each engine gets a setting NAME_executable
    _executables = {
        executable_setting(name): (UsersOnly[str | None], Field(None, description=f"The {name} program to start."))
        for name in KNOWN_PROGRAMS
    }
    _WithExecutables = create_model("_WithExecutables", __base__=AgentLimits, **_executables)


class AgentSettings(_WithExecutables):
    """Which agent works, on which model, and what it is told."""

    engine: Annotated[EngineName, ANY_CASE] | None = Field(
        None, description=f"{ANY_ENGINE}. The default is the one on your PATH, {ENGINE_NAMES[0]} first."
    )
    acp_command: UsersOnly[CommandLine | None] = Field(
        None, description="The command that starts an agent which speaks ACP. It implies the engine `acp`."
    )
    model: str | None = Field(None, description="The agent's model. The default is the engine's own.")
    provider_url: UsersOnly[Address | None] = Field(
        None, description="An OpenAI-compatible endpoint for the agent, in place of the engine's own providers."
    )
    provider_api_key: UsersOnly[ApiKey | None] = Field(
        None,
        exclude=True,
        description="The key for `provider_url`. The default is the saved key. The agent can read it.",
    )
    system: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)] = Field(
        "auto", description="The agent's system prompt: a name from `signoff prompts`. The default goes by the model."
    )
    system_defaults: Annotated[dict[str, str], AS_TABLE] = Field(
        default_factory=dict,
        description="A table that gives each model, or family of models, its default system prompt.",
    )
    research: bool = Field(True, description="Offer the agent the read-only tools of `signoff mcp`.")
    npm_registry: UsersOnly[str | None] = Field(
        None,
        exclude=True,
        description="The registry that `signoff engines install` uses. The default is npm's own setting.",
    )

    def executable_of(self, engine: str) -> str | None:
        """The program that the user has set for this engine."""
        if engine == OWN_COMMAND:
            return words_in(self.acp_command)[0] if self.acp_command else None
        path: str | None = getattr(self, executable_setting(engine))
        return path

    def arguments_of(self, engine: str) -> tuple[str, ...]:
        """What the user has set to follow this engine's program."""
        if engine == OWN_COMMAND and self.acp_command:
            return tuple(words_in(self.acp_command)[1:])
        return ()


class WireSettings(Record):
    """How requests travel to a provider."""

    wire: UsersOnly[Wire] = Field(
        "http", description="http, or stateful: one open socket that carries only what is new."
    )
    judge_wire: UsersOnly[Wire] = Field(
        "http", description="http, or stateful for the Responses API over one open socket."
    )
    priority: UsersOnly[bool] = Field(False, description="On the stateful wire, ask for the faster and dearer tier.")
    wire_compact_at: Annotated[Percent, Field(le=90)] = Field(
        90, description="On the stateful wire, the percentage of the context window at which the provider compacts."
    )
    wire_compact_tokens: PositiveInt | None = Field(
        None, description="A lower threshold than `wire_compact_at`, in tokens."
    )
