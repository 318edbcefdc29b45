"""The coding agents that Signoff can drive, and all that it takes to add one.

1. Write a module or a package here, named as `--engine` will name it, that defines `SPEC = EngineSpec(...)`.
2. In it, subclass `base.Engine`. Implement `_start`, `new_session`, `resume_session`, `send`, `interrupt` and
   `models`, and report each turn through `_emit`, ending with a `TurnEnded`. `steer` and `compact` are optional.
3. Add its name and its login files to `ENGINE_LOGINS` in `signoff.config.engine_names`.

An agent that speaks ACP needs no class: `kimi.py` is a whole example.
The settings (with `NAME_executable`), the command line, the doctor and the dashboard follow from those.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING

from signoff.config.engine_names import ENGINE_NAMES

if TYPE_CHECKING:
    from signoff.providers.engines.base import Engine, Json, OwnFiles, Setup
    from signoff.providers.engines.installers import EngineInstaller


@dataclass(frozen=True)
class BundledPrompt:
    """An engine's own system prompt for one model."""

    model: str
    model_title: str
    text: str


@dataclass(frozen=True)
class BundledPrompts:
    """The system prompts that an engine's program can print, so that other engines can be given them."""

    read: Callable[[str], list[BundledPrompt]]
    """Takes the path of the program, and returns its prompts, best first."""
    model_version: str
    """Matches a model's name up to the end of its version. Models of one version can share a prompt."""


@dataclass(frozen=True, kw_only=True)
class EngineSpec:
    """What Signoff knows about an engine without starting it."""

    name: str
    title: str
    """The name as it is written in a sentence."""
    program: str
    tested_version: str
    other_tested_versions: tuple[str, ...] = ()
    """One for each further major version that the engine drives. We install only `tested_version`."""
    installer: "EngineInstaller"
    load_class: "Callable[[], Callable[[EngineSpec, Setup], Engine]]"
    """Imports the class. Every command may read every spec, so slow imports belong behind this function."""
    own_files: "Callable[[Setup, Mapping[str, str]], OwnFiles]"
    """Takes the engine's variables, and returns the files that it needs inside the sandbox."""
    login_arguments: tuple[str, ...]
    """With these arguments, the program signs the user in."""
    login_variables: Callable[[str, Mapping[str, str]], Mapping[str, str]] | None = None
    """Takes the program and the user's variables, and returns those that must be set for the sign-in to work."""

    bundled_prompts: BundledPrompts | None = None
    borrows_prompts: bool = False
    """By default it gets another engine's bundled prompt, if there is one for the model."""
    keeps_first_system: bool = False
    """A resumed session that is given no system prompt keeps the one that it began with."""

    judges_without_tools: bool = True
    """If it cannot, the judge needs the sandbox as the agent does."""
    takes_a_provider: bool = False
    """It can use `Setup.provider`, an OpenAI-compatible endpoint, in place of its own."""

    offers_sandbox: bool = False
    """It has a sandbox of its own. Where bubblewrap is missing, `_start` tries it and sets `has_own_sandbox`."""
    speaks_stateful_wire: bool = False
    """If it does not, `--wire stateful` gives it our gateway as `Setup.provider`."""
    bundled_models: "Callable[[str], list[Json]] | None" = None
    """Takes the path of the program, and returns the models that it knows, in the form of the Responses API."""

    def create(self, setup: "Setup") -> "Engine":
        """Make an engine that is not yet open."""
        return self.load_class()(self, setup)


def engine_spec(name: str) -> EngineSpec:
    """The spec of a name in `ENGINE_NAMES`."""
    spec: EngineSpec = import_module(f"{__name__}.{name}").SPEC
    return spec


def engine_specs() -> list[EngineSpec]:
    """Every engine's spec, in order of preference."""
    return [engine_spec(name) for name in ENGINE_NAMES]
