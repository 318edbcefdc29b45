"""Drives `claude -p` on its stream protocol."""

import asyncio
from collections.abc import Mapping
from uuid import uuid4

from signoff.config.classifier import secrets_in
from signoff.core.events import TurnEnded
from signoff.providers.engines import EngineSpec
from signoff.providers.engines.base import Engine, EngineError, Json, ModelDetails, Setup
from signoff.providers.engines.claude import config
from signoff.providers.engines.claude.stream import Stream
from signoff.providers.engines.claude.turn import ClaudeTurnReader
from signoff.providers.engines.sign_in import SignIn, by_cloud, by_variables
from signoff.providers.engines.versions import ask_version, check_version
from signoff.workspace.sandbox.process import PIPE

_KEYS = (
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "ANTHROPIC_BASE_URL",
    "ANTHROPIC_CUSTOM_HEADERS",
    "ANTHROPIC_FOUNDRY_API_KEY",
    "CLAUDE_CODE_OAUTH_TOKEN",
)
_CLOUDS = {"bedrock": "amazon-bedrock", "vertex": "google-vertex", "foundry": "azure"}


class Claude(Engine):
    """A process holds one session for its whole life, so another session takes another process."""

    def __init__(self, spec: EngineSpec, setup: Setup) -> None:
        super().__init__(spec, setup)
        self._stream: Stream | None = None
        self._greeting: Json = {}
        self._session = str(uuid4())
        self._resumes = False
        self._session_is_used = False
        self._model_in_use = ""
        self._turn: ClaudeTurnReader | None = None

    @property
    def _open_stream(self) -> Stream:
        assert self._stream
        return self._stream

    async def _start(self, env: Mapping[str, str]) -> None:
        words = [*config.arguments(self.setup), f"--{'resume' if self._resumes else 'session-id'}={self._session}"]
        if self.model:
            words.append(f"--model={self.model}")
        variables = config.environment(self.setup, env, self._sign_in.variables)
        child = await self._spawn(*words, env=variables, stdin=PIPE)
        self._turn = None
        self._stream = stream = Stream(child, self._heard, self._permit)
        self._listen(stream.serve())
        try:
            self._greeting = await stream.call("initialize")
            settings = await stream.call("get_settings")
        except EngineError:
            await child.stop()
            advice = check_version(self.spec, await asyncio.to_thread(ask_version, self.setup.executable))
            raise EngineError(" ".join(["claude did not start.", self._stderr_tail(), *advice])) from None
        if not self.version:
            self.version = self._greeting.get("claude_code_version", "")
            self.warnings = check_version(self.spec, self.version)
        in_settings = (settings["effective"].get("env") or {}).items()
        self.secrets = [env[name] for name in self._sign_in.variables]
        self.secrets += [secret for name, value in in_settings for secret in secrets_in(name, str(value))]
        self.model = self._model_in_use = self.model or settings["applied"]["model"]

    def expected_sign_in(self) -> SignIn:
        return by_variables(_KEYS, self.setup.environment)

    async def _resolve_model(self) -> SignIn:
        cloud = _CLOUDS.get(self._greeting.get("account", {}).get("apiProvider"), "")
        return self.expected_sign_in() | (by_cloud(cloud, self.setup.environment) or SignIn())

    async def models(self) -> list[str]:
        listed = [model.get("resolvedModel") or model["value"] for model in self._greeting["models"]]
        return sorted({self.model, *listed})

    def with_provider(self, model: str) -> str:
        return f"anthropic/{model}"

    def details(self, model: str) -> ModelDetails:
        return ModelDetails(provider="anthropic")

    async def new_session(self) -> str:
        if self._session_is_used or not self.alive:
            await self._restart(str(uuid4()), resumes=False)
        self._session_is_used = True
        return self._session

    async def resume_session(self, session: str) -> bool:
        self._session_is_used = True
        try:
            await self._restart(session, resumes=True)
        except EngineError:
            return False
        return True

    async def _restart(self, session: str, *, resumes: bool) -> None:
        self._session = session
        self._resumes = resumes
        await self._start_with(self._sign_in)

    async def send(self, prompt: str) -> None:
        if self.model != self._model_in_use:
            await self._open_stream.call("set_model", model=self.model)
            self._model_in_use = self.model
        self._clear_events()
        self._turn = ClaudeTurnReader()
        self._turn.unanswered.add(self._open_stream.say(prompt))

    async def steer(self, text: str) -> bool:
        if not self._turn or not self.alive:
            return False
        message = self._open_stream.say(text)
        self._turn.unanswered.add(message)
        self._turn.steered.add(message)
        return True

    async def compact(self) -> None:
        await self.send("/compact")

    async def interrupt(self) -> None:
        if self._turn:
            self._turn.unanswered.clear()
        await self._open_stream.call("interrupt", cancel_queued=True)

    def _permit(self, request: Json) -> Json:
        return config.permission(self.setup, request)

    def _heard(self, message: Json) -> None:
        if not self._turn:
            if message.get("subtype") == "init":  # it has begun a turn by itself, while the work is being checked
                self._open_stream.tell("interrupt", cancel_queued=True)
            return
        for event in self._turn.read(message):
            self._emit(event)
            if isinstance(event, TurnEnded):
                self._turn = None
