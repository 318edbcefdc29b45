"""The base class of engines, and the records that they take and give."""

import asyncio
import time
from abc import ABC, abstractmethod
from collections.abc import Collection, Coroutine, Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path
from typing import Any, Literal

from signoff.config.environment import Environment
from signoff.config.files import write_text
from signoff.core.errors import SignoffError
from signoff.core.events import EngineEvent, TokensUsed, TurnEnded
from signoff.core.text import one_line
from signoff.providers.engines import EngineSpec, confinement
from signoff.providers.engines.shared_folder import UnmountedSettings
from signoff.providers.engines.sign_in import SignIn
from signoff.workspace.sandbox.policy import Policy, created
from signoff.workspace.sandbox.process import PIPE, ChildProcess, Output, Sandbox

Json = dict[str, Any]
Role = Literal["build", "examine", "plan", "judge"]
"""An agent that may edit; one whose session must leave no trace; one that may only read; and a model with no tools."""

PROVIDER = "signoff"
PROVIDER_KEY = "SIGNOFF_PROVIDER_API_KEY"
RESEARCH = "signoff"
"""The name of our MCP server, with which the engines prefix its tools."""
JUDGE_SYSTEM = "You review work. Use no tools."
EVENT_TEXT_LIMIT = 4_000
START_TIMEOUT = 180
RESEARCH_TIMEOUT = 30
UNATTENDED_ANSWER = (
    "Nobody is here to answer. Choose what best fits the protocol and go on. "
    "If you cannot, end your turn and say what you need."
)
_NO_SETTINGS = Path(__file__).with_name("no-settings.json")


class EngineError(SignoffError):
    pass


@dataclass(frozen=True)
class Provider:
    """An endpoint that stands in for the engine's own providers."""

    url: str
    models: tuple[str, ...]
    key: str = field(repr=False)
    stateful: bool = False
    """It speaks the stateful Responses wire, or is our gateway to that, and compacts by itself."""
    windows: Mapping[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Setup:
    """All that one engine process is started with."""

    executable: str
    role: Role
    model: str | None
    sandbox: Sandbox
    policy: Policy
    environment: Environment
    project: Path
    """Where the project's own engine settings are. A judge works in another folder."""
    protected: tuple[str, ...] = ()
    """Paths in the workspace, for the engine's own rules where bubblewrap is missing."""
    provider: Provider | None = None
    system: str | None = None
    """In place of the engine's own system prompt."""
    research: tuple[str, ...] = ()
    """The command of our MCP server, if the agent is offered it."""
    backup: str | None = None
    """A second model that it must be able to reach."""
    may_be_unconfined: bool = False
    """The user has said --no-sandbox."""
    users_folders: tuple[Path, ...] = ()
    """What the user has opened with --writable. An engine whose own files we do not know keeps them there."""
    arguments: tuple[str, ...] = ()
    """What the user has put after the program's name."""

    def temp_file(self, name: str, text: str) -> str:
        """Write a file for the engine, and return the path at which the engine sees it."""
        self.policy.temp.mkdir(parents=True, exist_ok=True)
        write_text(self.policy.temp / name, text, private=True)
        return str(self.sandbox.temp_as_seen(self.policy) / name)

    @property
    def research_variables(self) -> dict[str, str]:
        """Variables that give our MCP server its own cache. In the user's, an agent could plant answers."""
        return {"XDG_CACHE_HOME": str(self.sandbox.temp_as_seen(self.policy) / "research-cache")}


@dataclass(frozen=True)
class OwnFiles:
    """An engine's files outside the workspace. It may write its data, but not its settings."""

    data: Sequence[Path]
    settings: Sequence[Path]
    stand_ins: Sequence[Path] = ()
    throwaway: Sequence[Path] = ()
    """Folders that are empty for this process, and keep nothing that it writes."""
    logins: Sequence[Path] = ()
    """Credentials that are hidden from other processes, and that this one signs in with."""
    watched: Sequence[Path] = ()
    """Settings in a folder that it may write. Those that are links, or are missing, are put back after each turn."""
    blanked: Sequence[Path] = ()
    """A repository's folders and JSON files that look empty to this process, so that it runs nothing from them."""


@dataclass(frozen=True)
class ModelDetails:
    """What an engine knows about one of its models."""

    provider: str
    input_price: float = 0
    output_price: float = 0
    """In US dollars for a million tokens. Both prices are 0 if they are not known."""
    has_tools: bool = True
    released: date | None = None


def with_own_files(setup: Setup, files: OwnFiles, sign_in: SignIn) -> Policy:
    """The sandbox's policy, widened by the engine's program, files and login."""
    policy = setup.policy
    executable = Path(setup.executable)
    shown = {*files.logins, *sign_in.files}
    blanked = [path for path in files.blanked if policy.behind(path).exists()]
    blank_folders = [path for path in blanked if policy.behind(path).is_dir()]
    blank_files = {path: _NO_SETTINGS for path in blanked if path not in blank_folders}
    return replace(
        policy,
        writable=(*policy.writable, *created(files.data)),
        read_only=(*policy.read_only, *files.settings),
        hidden=(*(path for path in policy.hidden if path not in shown), *blank_folders),
        cleaned={**policy.cleaned, **blank_files},
        throwaway=tuple(created(files.throwaway)),
        stand_ins=tuple(files.stand_ins),
        wanted=(*policy.wanted, executable, executable.resolve()),
    )


class Engine(ABC):
    """A warm engine process with one session. After `send`, `receive` yields events up to a `TurnEnded`."""

    def __init__(self, spec: EngineSpec, setup: Setup) -> None:
        self.spec = spec
        self.setup = setup
        self.name = spec.name
        self.keeps_first_system = spec.keeps_first_system
        self.version = ""
        self.model = setup.model or ""
        self.warnings: list[str] = []
        self.secrets: list[str] = []
        """Keys that the engine holds, and that its agent might print."""
        self.route = ""
        """How its requests reach the model, if we carry them."""
        self.resources = AsyncExitStack()
        """What was started for it, and ends with it."""
        self.has_own_sandbox = False
        """Bubblewrap does not confine it, and a trial has shown that a sandbox of its own does."""
        self._sign_in = SignIn()
        """What the running process was given, of all that is withheld."""
        self._unmounted_settings = UnmountedSettings(())
        self._child: ChildProcess | None = None
        self._stderr = Output(4_000)
        self._tasks: list[asyncio.Task[None]] = []
        self._events: asyncio.Queue[EngineEvent | None] = asyncio.Queue()
        self._has_exited = False

    @property
    def alive(self) -> bool:
        return self._child is not None and not self._has_exited

    @property
    def weaker_protection(self) -> str | None:
        """What to tell the user where bubblewrap does not confine this engine."""
        weakness = self.setup.sandbox.weakness
        return weakness and confinement.weaker_protection(self.spec, weakness, has_own_sandbox=self.has_own_sandbox)

    async def open(self) -> None:
        """Start the process and settle the model. No model is called."""
        setup = self.setup
        try:
            async with asyncio.timeout(START_TIMEOUT):
                await self._start_with(self.expected_sign_in())
                # Only the running engine knows for sure what it signs in with.
                if (needed := await self._resolve_model()) != self._sign_in:
                    await self._start_with(needed)
        except TimeoutError:
            raise EngineError(f"{self.name} did not start in {START_TIMEOUT} s. {self._stderr_tail()}") from None
        if setup.role == "judge" and self.spec.judges_without_tools:
            return
        if setup.sandbox.weakness and not (self.has_own_sandbox or setup.may_be_unconfined):
            raise confinement.refusal(self.spec, setup.sandbox.weakness)
        self._warn_of_sign_in()

    async def _start_with(self, sign_in: SignIn, placeholders: Collection[str] = ()) -> None:
        """Start the process, or start it anew. `placeholders` are set to a word that is no secret."""
        await self._stop()
        environment = self.setup.environment
        env = environment.variables | dict.fromkeys(placeholders, "withheld")
        env["SIGNOFF_SUPERVISED"] = "1"  # our own hook then stays out of the session
        env |= {name: environment.secrets[name] for name in sign_in.variables}
        if self.setup.provider:
            env[PROVIDER_KEY] = self.setup.provider.key
        self._sign_in = sign_in
        await self._start(env)

    def _warn_of_sign_in(self) -> None:
        if ours := sorted(self._sign_in.variables & self.setup.environment.ours):
            self.warnings.append(
                f"{self.name} signs in with the judge's key ({', '.join(ours)}), so the agent can read it. "
                "To prevent that, give the judge another key in SIGNOFF_JUDGE_API_KEY."
            )
        if files := sorted(map(str, self._sign_in.files)):
            self.warnings.append(f"{self.name} signs in with {', '.join(files)}, so the agent can read that.")

    async def receive(self) -> EngineEvent | None:
        """Wait for the next event. None is a sign of life, such as a piece of a reply."""
        return await self._events.get()

    async def receive_by(self, deadline: float, overdue: TurnEnded) -> EngineEvent | None:
        """Like `receive`, but return `overdue` at the deadline, on the monotonic clock. The turn keeps running."""
        try:
            async with asyncio.timeout(deadline - time.monotonic()):
                return await self.receive()
        except TimeoutError:
            return overdue

    def wake(self, event: EngineEvent | None = None) -> None:
        """End a wait in `receive`."""
        self._emit(event)

    def has_live_process(self) -> bool:
        """Whether something that the agent started is running in the background."""
        return bool(self._child and self._child.strays())

    def uncounted_usage(self) -> TokensUsed | None:
        """The event for a turn that was cut off before the engine had said what it used."""
        return None

    def known(self, model: str) -> str:
        """The model's full name. Raises EngineError if the engine can tell that there is no such model."""
        return model

    def with_provider(self, model: str) -> str:
        """The model's name as provider/model."""
        return model

    def details(self, model: str) -> ModelDetails:
        """Describe one of `models`."""
        return ModelDetails(provider=self.name)

    async def end_strays(self) -> None:
        """End the processes that the agent left running."""
        if self._child:
            await self._child.end_strays()
        self.warnings += self._unmounted_settings.put_back()

    async def close(self) -> None:
        await self._stop()
        await self.resources.aclose()

    async def _stop(self) -> None:
        child = self._child
        self._child = None
        tasks = self._tasks
        self._tasks = []
        if child:
            await child.stop()
            self.warnings += self._unmounted_settings.put_back()
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    @abstractmethod
    async def _start(self, env: Mapping[str, str]) -> None:
        """Start the program with `_spawn`, read it with `_listen`, and set `version` and `model`."""

    @abstractmethod
    async def new_session(self) -> str:
        """Open a session, and return its id."""

    @abstractmethod
    async def resume_session(self, session: str) -> bool:
        """Go on in an earlier session. Returns False if the engine no longer has it."""

    @abstractmethod
    async def send(self, prompt: str) -> None:
        """Begin a turn. Its events follow through `_emit`."""

    @abstractmethod
    async def interrupt(self) -> None:
        """Ask the turn to end. Its `TurnEnded` follows."""

    @abstractmethod
    async def models(self) -> list[str]:
        """List the models, as --model takes them."""

    async def use_model(self, model: str) -> bool:
        """Give the next turns to this model. Returns False if that took a new process, which is in no session yet."""
        self.model = model
        return True

    async def steer(self, text: str) -> bool:
        """Add to the running turn. Returns False if that cannot be done, and the text then opens the next turn.

        Emit `MessagesRead` once the text is in the session, from where a stop would no longer drop it.
        """
        return False

    async def compact(self) -> None:
        """Summarise the session. Events follow as for a turn. If it fails, a new session starts from the journal."""
        raise EngineError(f"{self.spec.title} cannot compact a session.")

    def expected_sign_in(self) -> SignIn:
        """Guess, from the engine's settings files, which withheld variables and files it needs."""
        return SignIn()

    async def _resolve_model(self) -> SignIn:
        """Settle the model of the running engine, and return what it needs to reach that and the backup."""
        return self._sign_in

    async def _spawn(self, *arguments: str, env: Mapping[str, str], stdin: int) -> ChildProcess:
        """Start the engine's program in the sandbox."""
        files = self.spec.own_files(self.setup, env)
        self._unmounted_settings = UnmountedSettings(files.watched)
        policy = with_own_files(self.setup, files, self._sign_in)
        command = [self.setup.executable, *arguments]
        child = self._child = await self.setup.sandbox.spawn(command, policy, env, stdin=stdin, stderr=PIPE)
        self._has_exited = False
        self._stderr = Output(4_000)
        assert child.process.stderr
        self._tasks.append(asyncio.create_task(self._stderr.drain(child.process.stderr)))
        return child

    def _listen(self, reader: Coroutine[Any, Any, None]) -> None:
        """Run the reader of the engine's output. However it ends, the turn fails, so that nobody is left waiting."""

        def ended(task: asyncio.Task[None]) -> None:
            error = None if task.cancelled() else task.exception()
            self._has_exited = True
            self._emit(
                TurnEnded(outcome="failed", detail=f"{self.name} stopped. {error or self._stderr_tail()}".strip())
            )

        self._tasks.append(asyncio.create_task(reader))
        self._tasks[-1].add_done_callback(ended)

    def _emit(self, event: EngineEvent | None) -> None:
        self._events.put_nowait(event)

    def _clear_events(self) -> None:
        self._events = asyncio.Queue()

    def _warn_of_failed_research(self, error: str | None) -> None:
        self.warnings.append(
            f"The agent goes without the research tools, which did not start: {one_line(error or '', 300)}"
        )

    def _stderr_tail(self) -> str:
        return one_line(self._stderr.text[-600:], 600)
