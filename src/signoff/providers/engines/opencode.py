"""Drives `opencode serve` over HTTP, and listens to its events."""

import asyncio
import json
import re
import secrets
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import httpx2

from signoff.core.events import TurnEnded, Waiting
from signoff.core.text import one_line, some
from signoff.providers.engines import opencode_config
from signoff.providers.engines.base import NOBODY_HERE, RESEARCH, Engine, EngineError, Json, Setup
from signoff.providers.engines.locate import ask_version, check_version
from signoff.providers.engines.opencode_sign_in import OpencodeSignIn, recent_models
from signoff.providers.engines.opencode_turn import OpencodeTurnReader
from signoff.providers.engines.sign_in import SignIn
from signoff.workspace.sandbox.process import DEVNULL, Output

_MOST_STARTS = 4
_FIRST_RETRY = 3
_HOSTED = "opencode"
"""The provider that needs no login."""
_MAY_BE_A_KEY = re.compile(r"\w+_(?:KEY|TOKEN|PAT|BEDROCK|KEY_ID)")
_LOST_A_RACE = re.compile(r"Failed query|database is locked")
"""Several that start at once, as in a swarm, each try to create or upgrade their one database."""


class Opencode(Engine):
    name = "opencode"

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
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
        self.warnings = check_version("opencode", self.version)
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

    async def _settle(self) -> SignIn:
        untried = list(filter(_MAY_BE_A_KEY.fullmatch, self.setup.environment.secrets.keys() - self._sign_in.variables))
        has_placeholders = bool(untried) and not self.setup.provider and not await self._offers_the_models()
        if has_placeholders:  # opencode offers a provider only if a variable for its key is set
            await self._start_with(self._sign_in, untried)
        self.model = self.known(self.setup.model or await self._default_model())
        models = [self.model, *self._matches(self.setup.backup)[:1]]
        names = {model.partition("/")[0] for model in models}
        # A key from opencode's own login comes before one in a variable.
        needed = self._keys.needed(
            {
                name: () if self._providers[name].get("source") == "api" else self._providers[name]["env"]
                for name in names
            }
        )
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
        """Asking for the status starts the servers, which would otherwise hold up the first turn."""
        if self.setup.research:
            server = (await self._call("GET", "/mcp")).get(RESEARCH) or {}
            if server.get("status") == "failed":
                self._lacks_research(server.get("error"))

    async def _serve(self, env: Mapping[str, str], password: str) -> str:
        for _ in range(_MOST_STARTS):
            child = await self._spawn(
                *("serve", "--hostname", "127.0.0.1", "--port", "0"),
                env=opencode_config.environment(self.setup, env, password),
                stdin=DEVNULL,
                files=opencode_config.own_files(self.setup, env),
            )
            async for line in child.stdout:
                if listening := re.search(rb"listening on (http://127\.0\.0\.1:\d+)", line):
                    self._tasks.append(asyncio.create_task(Output(2).drain(child.stdout)))
                    return listening[1].decode()
            await child.stop()
            check_version("opencode", await asyncio.to_thread(ask_version, self.setup.executable))
            if not _LOST_A_RACE.search(self._stderr.text):
                break
        raise EngineError(f"opencode did not start. {self._last_words()}")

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
        config, defaults = await self._call("GET", "/config"), self._defaults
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

    def description(self, model: str) -> Json:
        """The model's entry in opencode's catalogue."""
        return self._catalogue[model]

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
        """This call answers only when the summary is written."""
        turn = self._turn
        try:
            await self._call("POST", f"/session/{self._session}/summarize", self._model_id, patient=True)
        except EngineError as error:
            if self._turn is turn:
                self._end_turn(TurnEnded(outcome="failed", detail=str(error)))

    def _begin_turn(self) -> None:
        self._forget_events()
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

    async def _call(self, method: str, path: str, body: Json | None = None, *, patient: bool = False) -> Any:
        assert self._http
        try:
            response = await self._http.request(method, path, json=body, timeout=None if patient else 120)
            if response.is_error:
                raise EngineError(
                    f"opencode answered {path} with {response.status_code}: {one_line(response.text, 500)}"
                )
            return response.json() if response.content else None
        except (httpx2.HTTPError, ValueError) as error:
            raise EngineError(f"opencode does not answer ({error!r}). {self._last_words()}") from None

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
            if self.route and isinstance(event, Waiting):
                await self._give_up(turn, event)
            else:
                self._emit(event)
        # `session.idle` can come twice, late or never. Only the status is sure.
        if kind in ("session.idle", "session.error", "server.heartbeat") and turn.begun:
            async with self._steering:
                if await self._is_over(turn, kind) and self._turn is turn:
                    self._end_turn(turn.given_up or turn.ending or TurnEnded(outcome="completed"))

    async def _give_up(self, turn: OpencodeTurnReader, retry: Waiting) -> None:
        """Our gateway has spent the retry budget, which opencode's own retries would multiply."""
        # opencode's first wait is short. Only a longer one can be the provider's word.
        asked = retry.seconds if (retry.seconds or 0) > _FIRST_RETRY else None
        turn.given_up = TurnEnded(
            outcome="limited" if retry.limited else "failed", detail=retry.reason, retry_after=asked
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
        """For every session, since a sub-agent has its own."""
        if kind == "question.asked":
            answers = [[NOBODY_HERE] for _ in request["questions"]]
            await self._call("POST", f"/question/{request['id']}/reply", {"answers": answers})
        else:
            refusal = opencode_config.refusal(self.setup, request)
            reply = {"reply": "reject", "message": refusal} if refusal else {"reply": "once"}
            await self._call("POST", f"/permission/{request['id']}/reply", reply)
