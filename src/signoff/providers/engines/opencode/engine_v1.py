"""Drives the server of opencode 1."""

import asyncio
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import date

from signoff.core.events import MessagesRead, TurnEnded
from signoff.providers.engines import EngineSpec
from signoff.providers.engines.base import RESEARCH, UNATTENDED_ANSWER, EngineError, Json, ModelDetails, Setup
from signoff.providers.engines.opencode import config, permissions
from signoff.providers.engines.opencode.catalogue import OfferedModel
from signoff.providers.engines.opencode.engine import HOSTED, Opencode
from signoff.providers.engines.opencode.turn_v1 import TurnReaderV1
from signoff.workspace.sandbox.process import DEVNULL, ChildProcess


class OpencodeV1(Opencode):
    EVENTS = "/global/event"
    DIRECTORY = "directory"

    def __init__(self, spec: EngineSpec, setup: Setup) -> None:
        super().__init__(spec, setup)
        self._providers: dict[str, Json] = {}
        self._defaults: dict[str, str] = {}
        self._turn: TurnReaderV1 | None = None

    async def _spawn_server(self, env: Mapping[str, str], password: str) -> ChildProcess:
        return await self._spawn(*config.SERVE, env=config.environment_v1(self.setup, env, password), stdin=DEVNULL)

    async def _prepare(self) -> None:
        offer, _ = await asyncio.gather(self._call("GET", "/config/providers"), self._start_research())
        self._providers = {provider["id"]: provider for provider in offer["providers"]}
        models = (_offered(name, *entry) for name, p in self._providers.items() for entry in p["models"].items())
        self._catalogue = {model.name: model for model in models}
        keys = (key for p in self._providers.values() for key in (p.get("key"), p["options"].get("apiKey")))
        self.secrets += [key for key in keys if isinstance(key, str)]
        self._defaults = offer["default"]

    async def _start_research(self) -> None:
        """Start the MCP servers, by asking for their status, so that they do not hold up the first turn."""
        if self.setup.research:
            server = (await self._call("GET", "/mcp")).get(RESEARCH) or {}
            if server.get("status") == "failed":
                self._warn_of_failed_research(server.get("error"))

    async def _configured_model(self) -> str | None:
        settings = await self._call("GET", "/config")
        model = settings.get("agent", {}).get("build", {}).get("model") or settings.get("model")
        return str(model) if model else None

    async def _fallback_models(self) -> list[str]:
        configured = (await self._call("GET", "/config")).get("provider", {})
        # The user's own providers come before the hosted one that needs no login.
        providers = sorted(self._defaults, key=lambda name: (name not in configured, name == HOSTED))
        return [f"{name}/{self._defaults[name]}" for name in providers]

    async def _key_variables(self, provider: str) -> Iterable[str]:
        entry = self._providers[provider]
        return () if entry.get("source") == "api" else entry["env"]

    async def new_session(self) -> str:
        body = {"title": self._title, "permission": permissions.rules_v1(self.setup)}
        self._session = str((await self._call("POST", "/session", body))["id"])
        return self._session

    async def resume_session(self, session: str) -> bool:
        try:
            await self._call("PATCH", f"/session/{session}", {"permission": permissions.rules_v1(self.setup)})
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
            self._emit(MessagesRead())  # it is stored in the session at once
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
        self._given_up = None
        self._turn = TurnReaderV1(self._session, self._catalogue[self.model])

    def _end_turn(self, ending: TurnEnded) -> None:
        self._turn = None
        self._emit(ending)

    @property
    def _model_id(self) -> Json:
        provider, _, model = self.model.partition("/")
        return {"providerID": provider, "modelID": model}

    async def _prompt(self, text: str) -> None:
        agent = config.AGENTS[self.setup.role]
        body = {"parts": [{"type": "text", "text": text}], "model": self._model_id, "agent": agent}
        await self._call("POST", f"/session/{self._session}/prompt_async", body)

    async def interrupt(self) -> None:
        await self._call("POST", f"/session/{self._session}/abort")

    async def _handle(self, event: Json) -> None:
        kind = event["payload"]["type"]
        details = event["payload"].get("properties") or {}
        if kind in ("permission.asked", "question.asked"):
            with suppress(EngineError):  # the request is stale when its turn was aborted
                await self._answer(kind, details)
        if not (turn := self._turn):
            return
        await self._pass_on(turn.read(kind, details))
        # `session.idle` can come twice, late or never. Only the status is sure.
        if kind in ("session.idle", "session.error", "server.heartbeat") and turn.begun:
            async with self._steering:
                if await self._is_over(turn, kind) and self._turn is turn:
                    self._end_turn(self._given_up or turn.ending or TurnEnded(outcome="completed"))

    async def _is_over(self, turn: TurnReaderV1, hint: str) -> bool:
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
            refusal = permissions.refusal(self.setup, request["permission"], request.get("patterns", []))
            reply = {"reply": "reject", "message": refusal} if refusal else {"reply": "once"}
            await self._call("POST", f"/permission/{request['id']}/reply", reply)


def _parse_date(text: str | None) -> date | None:
    try:
        return date.fromisoformat(text or "")
    except ValueError:
        return None


def _offered(provider: str, name: str, entry: Json) -> OfferedModel:
    cost = entry.get("cost") or {}
    details = ModelDetails(
        provider=provider,
        input_price=cost.get("input") or 0,
        output_price=cost.get("output") or 0,
        has_tools=(entry.get("capabilities") or {}).get("toolcall") is not False,
        released=_parse_date(entry.get("release_date")),
    )
    return OfferedModel(f"{provider}/{name}", details, entry.get("limit", {}).get("context") or None)
