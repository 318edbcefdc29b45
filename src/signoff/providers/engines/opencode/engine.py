"""Drives `opencode serve` over HTTP, and listens to its events."""

import asyncio
import json
import re
import secrets
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import date
from typing import Any

import httpx2
from tenacity import retry, retry_if_exception_type, stop_after_attempt

from signoff.core.events import TurnEnded, Waiting
from signoff.core.text import one_line, some
from signoff.providers.engines import EngineSpec
from signoff.providers.engines.base import RESEARCH, UNATTENDED_ANSWER, Engine, EngineError, Json, ModelDetails, Setup
from signoff.providers.engines.opencode import config as opencode_config
from signoff.providers.engines.opencode.sign_in import OpencodeSignIn, recent_models
from signoff.providers.engines.opencode.turn import OpencodeTurnReader
from signoff.providers.engines.sign_in import SignIn
from signoff.providers.engines.versions import ask_version, check_version
from signoff.workspace.sandbox.process import DEVNULL, Output

_MAX_STARTS = 4
_FIRST_RETRY = 3
_HOSTED = "opencode"
"""The provider that needs no login."""
_MAY_BE_A_KEY = re.compile(r"\w+_(?:KEY|TOKEN|PAT|BEDROCK|KEY_ID)")
_DATABASE_RACE = re.compile(r"Failed query|database is locked")
"""Several that start at once, as in a swarm, each try to create or upgrade their one database."""


class _DatabaseRaceError(EngineError):
    """opencode lost the race for its database, and may start the next time."""


class Opencode(Engine):
    def __init__(self, spec: EngineSpec, setup: Setup) -> None:
        super().__init__(spec, setup)
        self._http: httpx2.AsyncClient | None = None
        self._providers: dict[str, Json] = {}
        self._catalogue: dict[str, Json] = {}
        self._defaults: dict[str, str] = {}
        self._keys = OpencodeSignIn(setup)
        self._session = ""
        self._turn: OpencodeTurnReader | None = None
        self._steering = asyncio.Lock()

    async def _start(self, env: Mapping[str, str]) -> None:
        password = secrets.token_urlsafe(24)
        url = await self._serve(env, password)
        self._http = httpx2.AsyncClient(
            base_url=url,
            auth=("opencode", password),
            params={"directory": str(self.setup.policy.workspace)},
            trust_env=False,  # a proxy must not get traffic that is meant for loopback
            verify=False,  # there is no TLS on this connection, and so no need to load certificates
        )
        self.version = await self._version()
        self.warnings = check_version(self.spec, self.version)
        connected = asyncio.Event()
        self._listen(self._read_events(connected))
        await connected.wait()
        offer, _ = await asyncio.gather(self._call("GET", "/config/providers"), self._start_research())
        self._providers = {provider["id"]: provider for provider in offer["providers"]}
        self._catalogue = {
            f"{name}/{key}": model for name, p in self._providers.items() for key, model in p["models"].items()
        }
        keys = (key for p in self._providers.values() for key in (p.get("key"), p["options"].get("apiKey")))
        self.secrets = [password, *(key for key in keys if isinstance(key, str))]
        self._defaults = offer["default"]

    def expected_sign_in(self) -> SignIn:
        return self._keys.expected()

    async def _resolve_model(self) -> SignIn:
        untried = list(filter(_MAY_BE_A_KEY.fullmatch, self.setup.environment.secrets.keys() - self._sign_in.variables))
        has_placeholders = bool(untried) and not self.setup.provider and not await self._offers_the_models()
        if has_placeholders:  # opencode offers a provider only if a variable for its key is set
            await self._start_with(self._sign_in, untried)
        self.model = self.known(self.setup.model or await self._default_model())
        models = [self.model, *self._matches(self.setup.backup)[:1]]
        names = {model.partition("/")[0] for model in models}
        # A key from opencode's own login comes before one in a variable.
        key_variables: dict[str, Iterable[str]] = {}
        for name in names:
            provider = self._providers[name]
            key_variables[name] = () if provider.get("source") == "api" else provider["env"]
        needed = self._keys.needed(key_variables)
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
        return bool(self._providers.keys() - {_HOSTED})

    def _warn_of_sign_in(self) -> None:
        super()._warn_of_sign_in()
        if names := self._keys.withheld_from_mcp(self._sign_in):
            self.warnings.append(
                f"An MCP server in opencode's settings goes without {some(names)}. To allow that, pass --pass-env NAME."
            )

    async def _start_research(self) -> None:
        """Start the MCP servers, by asking for their status, so that they do not hold up the first turn."""
        if self.setup.research:
            server = (await self._call("GET", "/mcp")).get(RESEARCH) or {}
            if server.get("status") == "failed":
                self._warn_of_failed_research(server.get("error"))

    @retry(retry=retry_if_exception_type(_DatabaseRaceError), stop=stop_after_attempt(_MAX_STARTS), reraise=True)
    async def _serve(self, env: Mapping[str, str], password: str) -> str:
        """Start the server, and return its address."""
        child = await self._spawn(
            *("serve", "--hostname", "127.0.0.1", "--port", "0"),
            env=opencode_config.environment(self.setup, env, password),
            stdin=DEVNULL,
        )
        async for line in child.stdout:
            if listening := re.search(rb"listening on (http://127\.0\.0\.1:\d+)", line):
                self._tasks.append(asyncio.create_task(Output(2).drain(child.stdout)))
                return listening[1].decode()
        await child.stop()
        check_version(self.spec, await asyncio.to_thread(ask_version, self.setup.executable))
        message = f"opencode did not start. {self._stderr_tail()}"
        if _DATABASE_RACE.search(self._stderr.text):
            raise _DatabaseRaceError(message)
        raise EngineError(message)

    async def _version(self) -> str:
        try:
            return str((await self._call("GET", "/global/health"))["version"])
        except (EngineError, KeyError, TypeError):  # this way takes a second longer
            return await asyncio.to_thread(ask_version, self.setup.executable)

    async def _configured_model(self) -> str | None:
        config = await self._call("GET", "/config")
        model = config.get("agent", {}).get("build", {}).get("model") or config.get("model")
        return str(model) if model else None

    async def _default_model(self) -> str:
        """opencode's own choice. We name it in every prompt, so the model that we announce is the one used."""
        if configured := await self._configured_model():
            return configured
        config = await self._call("GET", "/config")
        defaults = self._defaults
        # The user's own providers come before the hosted one that needs no login.
        providers = sorted(defaults, key=lambda name: (name not in config.get("provider", {}), name == _HOSTED))
        for model in (*recent_models(self.setup), *(f"{name}/{defaults[name]}" for name in providers)):
            if model in self._catalogue:
                return model
        raise EngineError("opencode has no model. Sign in with `opencode auth login`.")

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
        entry = self._catalogue[model]
        cost = entry.get("cost") or {}
        return ModelDetails(
            provider=model.partition("/")[0],
            input_price=cost.get("input") or 0,
            output_price=cost.get("output") or 0,
            has_tools=(entry.get("capabilities") or {}).get("toolcall") is not False,
            released=_parse_date(entry.get("release_date")),
        )

    async def new_session(self) -> str:
        # With a title, opencode spends no model call on making one up.
        body = {"title": f"Signoff ({self.setup.role})", "permission": opencode_config.session_rules(self.setup)}
        self._session = str((await self._call("POST", "/session", body))["id"])
        return self._session

    async def resume_session(self, session: str) -> bool:
        try:
            await self._call("PATCH", f"/session/{session}", {"permission": opencode_config.session_rules(self.setup)})
        except EngineError:
            return False
        self._session = session
        return True

    async def send(self, prompt: str) -> None:
        self._begin_turn()
        await self._prompt(prompt)

    async def steer(self, text: str) -> bool:
        async with self._steering:
            if not self._turn:
                return False
            try:
                await self._prompt(text)
            except EngineError:
                return False
            self._turn.prompts_sent += 1
            return True

    async def compact(self) -> None:
        self._begin_turn()
        self._tasks = [*(task for task in self._tasks if not task.done()), asyncio.create_task(self._summarise())]

    async def _summarise(self) -> None:
        """Ask for the summary. opencode answers only when it is written."""
        turn = self._turn
        try:
            await self._call("POST", f"/session/{self._session}/summarize", self._model_id, seconds=None)
        except EngineError as error:
            if self._turn is turn:
                self._end_turn(TurnEnded(outcome="failed", detail=str(error)))

    def _begin_turn(self) -> None:
        self._clear_events()
        self._turn = OpencodeTurnReader(self._session, self.model, self._catalogue[self.model])

    def _end_turn(self, ending: TurnEnded) -> None:
        self._turn = None
        self._emit(ending)

    @property
    def _model_id(self) -> Json:
        provider, _, model = self.model.partition("/")
        return {"providerID": provider, "modelID": model}

    async def _prompt(self, text: str) -> None:
        agent = opencode_config.AGENTS[self.setup.role]
        body = {"parts": [{"type": "text", "text": text}], "model": self._model_id, "agent": agent}
        await self._call("POST", f"/session/{self._session}/prompt_async", body)

    async def interrupt(self) -> None:
        await self._call("POST", f"/session/{self._session}/abort")

    async def _stop(self) -> None:
        await super()._stop()
        if self._http:
            await self._http.aclose()

    async def _call(self, method: str, path: str, body: Json | None = None, *, seconds: float | None = 120) -> Any:
        assert self._http
        try:
            response = await self._http.request(method, path, json=body, timeout=seconds)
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
            async with self._http.sse("/global/event", timeout=None, max_event_size=None) as source:
                async for message in source:
                    connected.set()
                    payload = json.loads(message.data)["payload"]
                    await self._handle(payload["type"], payload.get("properties") or {})
        finally:
            connected.set()

    async def _handle(self, kind: str, details: Json) -> None:
        if kind in ("permission.asked", "question.asked"):
            with suppress(EngineError):  # the request is stale when its turn was aborted
                await self._answer(kind, details)
        if not (turn := self._turn):
            return
        for event in turn.read(kind, details):
            if self.route and isinstance(event, Waiting) and event.cause != "credit":
                await self._give_up(turn, event)
            else:
                self._emit(event)
        # `session.idle` can come twice, late or never. Only the status is sure.
        if kind in ("session.idle", "session.error", "server.heartbeat") and turn.begun:
            async with self._steering:
                if await self._is_over(turn, kind) and self._turn is turn:
                    self._end_turn(turn.given_up or turn.ending or TurnEnded(outcome="completed"))

    async def _give_up(self, turn: OpencodeTurnReader, waiting: Waiting) -> None:
        """End the turn at opencode's first retry, since our gateway has retried already."""
        # opencode's first wait is short. Only a longer one can be the provider's word.
        asked = waiting.seconds if (waiting.seconds or 0) > _FIRST_RETRY else None
        turn.given_up = TurnEnded(
            outcome="limited" if waiting.limited else "failed", detail=waiting.reason, retry_after=asked
        )
        with suppress(EngineError):
            await self.interrupt()

    async def _is_over(self, turn: OpencodeTurnReader, hint: str) -> bool:
        if hint == "session.error" and turn.was_busy:
            return False  # until the idle event, parts of the turn may still be on their way
        if self._session in await self._call("GET", "/session/status"):
            return False
        if turn.owes_an_answer:
            turn.prompts_sent = 1  # it gets until the next hint
            return False
        return True

    async def _answer(self, kind: str, request: Json) -> None:
        """Answer a question or a request for permission, from any session: a sub-agent has its own."""
        if kind == "question.asked":
            answers = [[UNATTENDED_ANSWER] for _ in request["questions"]]
            await self._call("POST", f"/question/{request['id']}/reply", {"answers": answers})
        else:
            refusal = opencode_config.refusal(self.setup, request)
            reply = {"reply": "reject", "message": refusal} if refusal else {"reply": "once"}
            await self._call("POST", f"/permission/{request['id']}/reply", reply)


def _parse_date(text: str | None) -> date | None:
    try:
        return date.fromisoformat(text or "")
    except ValueError:
        return None
