"""What is the same in both versions of opencode: a server on loopback, its stream of events, and its models."""

import asyncio
import json
import re
import secrets
from abc import abstractmethod
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, ClassVar

import httpx2
from tenacity import retry, retry_if_exception_type, stop_after_attempt

from signoff.core.events import EngineEvent, TurnEnded, Waiting
from signoff.core.text import one_line, some
from signoff.providers.engines import EngineSpec
from signoff.providers.engines.base import Engine, EngineError, Json, ModelDetails, Setup
from signoff.providers.engines.opencode.catalogue import OfferedModel
from signoff.providers.engines.opencode.sign_in import OpencodeSignIn, recent_models
from signoff.providers.engines.sign_in import SignIn, login_command
from signoff.providers.engines.versions import check_version, version_of
from signoff.workspace.sandbox.process import ChildProcess, Output

HOSTED = "opencode"
"""The provider that needs no login."""
_MAX_STARTS = 4
_FIRST_RETRY = 3
_ADDRESS = re.compile(rb'(?:listening on |"url":")(http://127\.0\.0\.1:\d+)')
_MAY_BE_A_KEY = re.compile(r"\w+_(?:KEY|TOKEN|PAT|BEDROCK|KEY_ID)")
_DATABASE_RACE = re.compile(r"Failed query|database is locked")
"""Several that start at once, as in a swarm, each try to create or upgrade their one database."""

_TRIES_WHILE_STARTING = 15


class _DatabaseRaceError(EngineError):
    """opencode lost the race for its database, and may start the next time."""


class Opencode(Engine):
    EVENTS: ClassVar[str]
    """The path of the stream of events."""
    DIRECTORY: ClassVar[str]
    """The parameter of a request that names the workspace."""

    def __init__(self, spec: EngineSpec, setup: Setup) -> None:
        super().__init__(spec, setup)
        self._http: httpx2.AsyncClient | None = None
        self._catalogue: dict[str, OfferedModel] = {}
        self._keys = OpencodeSignIn(setup)
        self._session = ""
        self._steering = asyncio.Lock()
        self._given_up: TurnEnded | None = None
        """Why we have interrupted the turn."""

    @abstractmethod
    async def _spawn_server(self, env: Mapping[str, str], password: str) -> ChildProcess:
        """Start `opencode serve` with `_spawn`."""

    @abstractmethod
    async def _prepare(self) -> None:
        """Fill `_catalogue` and `secrets`, and wait for the research tools."""

    @abstractmethod
    async def _configured_model(self) -> str | None:
        """The model that the user's settings name."""

    @abstractmethod
    async def _fallback_models(self) -> list[str]:
        """The models that opencode would pick by itself, best first."""

    @abstractmethod
    async def _key_variables(self, provider: str) -> Iterable[str]:
        """Where opencode looks for the provider's key. A key from its own login comes first, and needs none."""

    @abstractmethod
    async def _handle(self, event: Json) -> None:
        """Take in one event of the server."""

    async def _start(self, env: Mapping[str, str]) -> None:
        self.version = version_of(self.setup.executable)
        self.warnings = check_version(self.spec, self.version)
        password = secrets.token_urlsafe(24)
        self.secrets = [password]
        self._http = httpx2.AsyncClient(
            base_url=await self._serve(env, password),
            auth=("opencode", password),
            params={self.DIRECTORY: str(self.setup.policy.workspace)},
            trust_env=False,  # a proxy must not get traffic that is meant for loopback
            verify=False,  # there is no TLS on this connection, and so no need to load certificates
        )
        connected = asyncio.Event()
        self._listen(self._read_events(connected))
        await connected.wait()
        await self._prepare()

    @retry(retry=retry_if_exception_type(_DatabaseRaceError), stop=stop_after_attempt(_MAX_STARTS), reraise=True)
    async def _serve(self, env: Mapping[str, str], password: str) -> str:
        """Start the server, and return its address."""
        child = await self._spawn_server(env, password)
        said = b""
        async for line in child.stdout:
            if address := _ADDRESS.search(line):
                self._tasks.append(asyncio.create_task(Output(2).drain(child.stdout)))
                return address[1].decode()
            said = (said + line)[:2000]
        await child.stop()
        output = self._stderr.text or said.decode(errors="replace")
        message = f"opencode did not start. {self._stderr_tail() or one_line(output, 600)}"
        if _DATABASE_RACE.search(output):
            raise _DatabaseRaceError(message)
        raise EngineError(message)

    async def _stop(self) -> None:
        await super()._stop()
        if self._http:
            await self._http.aclose()

    def expected_sign_in(self) -> SignIn:
        return self._keys.expected()

    async def _resolve_model(self) -> SignIn:
        untried = list(filter(_MAY_BE_A_KEY.fullmatch, self.setup.environment.secrets.keys() - self._sign_in.variables))
        has_placeholders = bool(untried) and not self.setup.provider and not await self._offers_the_models()
        if has_placeholders:  # opencode offers a provider only if a variable for its key is set
            await self._start_with(self._sign_in, untried)
        self.model = self.known(self.setup.model or await self._default_model())
        models = [self.model, *self._matches(self.setup.backup)[:1]]
        providers = {model.partition("/")[0] for model in models}
        needed = self._keys.needed({name: await self._key_variables(name) for name in providers})
        if has_placeholders:
            await self._start_with(needed)
        return needed

    async def _offers_the_models(self) -> bool:
        """Whether it has the models that were asked for or, where none was, one of a provider of the user's."""
        if self.setup.backup and not self._matches(self.setup.backup):
            return False
        if model := self.setup.model or await self._configured_model():
            return bool(self._matches(model))
        if recent := recent_models(self.setup):
            return recent[0] in self._catalogue
        return any(model.details.provider != HOSTED for model in self._catalogue.values())

    def _warn_of_sign_in(self) -> None:
        super()._warn_of_sign_in()
        if names := self._keys.withheld_from_mcp(self._sign_in):
            self.warnings.append(
                f"An MCP server in opencode's settings goes without {some(names)}. To allow that, pass --pass-env NAME."
            )

    async def _default_model(self) -> str:
        """opencode's own choice. We always name it, so the model that we announce is the one used."""
        if configured := await self._configured_model():
            return configured
        for model in (*recent_models(self.setup), *await self._fallback_models()):
            if model in self._catalogue:
                return model
        raise EngineError(f"opencode has no model. Sign in with `{login_command(self.spec, self.setup.executable)}`.")

    def _matches(self, model: str | None) -> list[str]:
        """The full names that `model` could stand for."""
        if not model:
            return []
        if model in self._catalogue:
            return [model]
        spellings = {model, model.removeprefix("openai/")} if self.route else {model}
        return [name for name in self._catalogue if name.partition("/")[2] in spellings]

    def known(self, model: str) -> str:
        if len(matches := self._matches(model)) == 1:
            return matches[0]
        raise EngineError(
            f"opencode has no model “{model}”. It has {some(matches or self._catalogue) or 'none'}; "
            "`signoff engines models` lists them."
        )

    async def models(self) -> list[str]:
        return sorted(self._catalogue)

    def details(self, model: str) -> ModelDetails:
        return self._catalogue[model].details

    @property
    def _title(self) -> str:
        """With a title for its session, opencode spends no model call on making one up."""
        return f"Signoff ({self.setup.role})"

    async def _call(
        self,
        method: str,
        path: str,
        body: Json | None = None,
        *,
        query: Json | None = None,
        seconds: float | None = 120,
    ) -> Any:
        assert self._http
        try:
            for _ in range(_TRIES_WHILE_STARTING):
                response = await self._http.request(method, path, json=body, params=query, timeout=seconds)
                if (method, response.status_code) != ("GET", 503):  # version 2 says so until its plugins are active
                    break
                await asyncio.sleep(1)
            if response.is_error:
                raise EngineError(
                    f"opencode answered {path} with {response.status_code}: {one_line(response.text, 500)}"
                )
            return response.json() if response.content else None
        except (httpx2.HTTPError, ValueError) as error:
            raise EngineError(f"opencode does not answer ({error!r}). {self._stderr_tail()}") from None

    async def _read_events(self, connected: asyncio.Event) -> None:
        assert self._http
        try:
            async with self._http.sse(self.EVENTS, timeout=None, max_event_size=None) as source:
                async for message in source:
                    connected.set()
                    if message.data:
                        await self._handle(json.loads(message.data))
        finally:
            connected.set()

    async def _pass_on(self, events: Iterable[EngineEvent | None]) -> None:
        for event in events:
            if self.route and isinstance(event, Waiting) and event.cause != "credit":
                await self._give_up(event)
            else:
                self._emit(event)

    async def _give_up(self, waiting: Waiting) -> None:
        """End the turn at opencode's first retry, since our gateway has retried already."""
        # opencode's first wait is short. Only a longer one can be the provider's word.
        asked = waiting.seconds if (waiting.seconds or 0) > _FIRST_RETRY else None
        self._given_up = TurnEnded(
            outcome="limited" if waiting.limited else "failed", detail=waiting.reason, retry_after=asked
        )
        with suppress(EngineError):
            await self.interrupt()
