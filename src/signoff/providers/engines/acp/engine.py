"""Drives an agent over version 1 of the Agent Client Protocol."""

import asyncio
import logging
from collections.abc import Iterable, Mapping
from contextlib import suppress

from acp import PROTOCOL_VERSION, RequestError
from acp.connection import Connection

from signoff import __version__
from signoff.core.events import EngineEvent, TokensUsed, TurnEnded
from signoff.providers.engines import EngineSpec
from signoff.providers.engines.acp.agent import AcpAgent
from signoff.providers.engines.acp.session import AcpSession
from signoff.providers.engines.acp.turn import AcpTurnReader, words_of
from signoff.providers.engines.acp.usage import Meter
from signoff.providers.engines.base import RESEARCH, Engine, EngineError, Json, Setup
from signoff.providers.engines.sign_in import SignIn
from signoff.workspace.sandbox.process import PIPE

logging.getLogger("acp").addHandler(logging.NullHandler())  # or it prints tracebacks

_ANSWER_TIMEOUT = 120
_END_OF_A_REPLAY = 0.3
"""Seconds of quiet after which an agent is taken to have replayed all of a loaded session."""
_WRONG_FORM = (LookupError, TypeError, AttributeError, ValueError)
_READING = ("read", "search", "fetch", "think")


class AcpEngine(Engine):
    """Messages are read as plain JSON, since agents send fields that the library's models leave out or refuse."""

    def __init__(self, agent: AcpAgent, spec: EngineSpec, setup: Setup) -> None:
        super().__init__(spec, setup)
        self._agent = agent
        self._connection: Connection | None = None
        self._abilities: Json = {}
        self._session = AcpSession("", {})
        self._session_is_used = False
        self._model_in_session = ""
        self._system_is_due = False
        self._meter = Meter(counts_for_the_process=False)
        self._turn: AcpTurnReader | None = None
        self._updated = asyncio.Event()
        self._helpers: set[int] = set()
        """The processes that it had before the turn, such as its MCP servers."""

    async def _start(self, env: Mapping[str, str]) -> None:
        agent = self._agent
        words = [*self.setup.arguments, *agent.arguments]
        if self.model and agent.model_option:
            words.append(f"{agent.model_option}={self.model}")
        child = await self._spawn(*words, env={**agent.variables(self.setup), **env}, stdin=PIPE)
        assert child.process.stdin
        self._connection = Connection(self._handle, child.process.stdin, child.stdout)
        self._listen(_serve(self._connection))
        self._meter = Meter(counts_for_the_process=agent.counts_for_the_process)
        self.secrets = [env[name] for name in self._sign_in.variables]
        client = {"name": "signoff", "version": __version__}
        greeting = await self._call(
            "initialize", protocolVersion=PROTOCOL_VERSION, clientCapabilities={}, clientInfo=client
        )
        if greeting.get("protocolVersion") != PROTOCOL_VERSION:
            raise EngineError(f"{self.spec.title} does not speak version {PROTOCOL_VERSION} of ACP.")
        self._abilities = greeting.get("agentCapabilities") or {}
        self.version = str((greeting.get("agentInfo") or {}).get("version") or "")
        await self._create_session()  # only a session says which models there are
        self._session_is_used = False

    def expected_sign_in(self) -> SignIn:
        return self._agent.sign_in(self.setup.environment)

    async def models(self) -> list[str]:
        return sorted(filter(None, {self.model, *self._session.models}))

    def known(self, model: str) -> str:
        if not self._agent.model_option:
            self._session.require_model(model)
        return model

    async def new_session(self) -> str:
        if self._session_is_used:
            await self._create_session()
        self._begin_using_the_session()
        return self._session.id

    def _begin_using_the_session(self) -> None:
        self._session_is_used = True
        self._system_is_due = True

    async def _create_session(self) -> None:
        opened = await self._call("session/new", **self._session_parameters())
        await self._enter(str(opened.get("sessionId")), opened)

    async def resume_session(self, session: str) -> bool:
        """An agent may claim a method and lack it, so each that it claims is tried."""
        methods = []
        if "resume" in (self._abilities.get("sessionCapabilities") or {}):
            methods.append("session/resume")
        if self._abilities.get("loadSession"):
            methods.append("session/load")
        for method in methods:
            try:
                opened = await self._call(method, sessionId=session, **self._session_parameters())
            except EngineError:
                continue
            await self._wait_for_quiet()
            await self._enter(session, opened)
            self._begin_using_the_session()
            return True
        return False

    async def _wait_for_quiet(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(_ANSWER_TIMEOUT):
                while True:
                    self._updated.clear()
                    await asyncio.wait_for(self._updated.wait(), _END_OF_A_REPLAY)

    def _session_parameters(self) -> Json:
        servers = []
        if self.setup.research:
            program, *arguments = self.setup.research
            variables = [{"name": name, "value": value} for name, value in self.setup.research_variables.items()]
            servers.append({"name": RESEARCH, "command": program, "args": arguments, "env": variables})
        return {"cwd": str(self.setup.policy.workspace), "mcpServers": servers}

    async def _enter(self, name: str, opened: Json) -> None:
        try:
            session = self._session = AcpSession(name, opened)
        except _WRONG_FORM as error:
            raise EngineError(f"{self.spec.title} broke the protocol ({error!r}).") from None
        if session.can_be_made_to_ask:
            await self._call("session/set_mode", sessionId=session.id, modeId="default")
        self._model_in_session = session.model
        self.model = self.model or session.model
        await self._choose_model()

    async def _choose_model(self) -> None:
        if not self._agent.model_option and self.model != self._model_in_session:
            method, parameters = self._session.request_for_model(self.model)
            await self._call(method, **parameters)
            self._model_in_session = self.model

    async def use_model(self, model: str) -> bool:
        needs_a_restart = self._agent.model_option and model != self.model
        self.model = model
        if needs_a_restart:
            await self._start_with(self._sign_in)
        return not needs_a_restart

    async def send(self, prompt: str) -> None:
        await self._choose_model()
        if self._system_is_due and self.setup.system:  # the protocol cannot replace an agent's own system prompt
            prompt = f"{self.setup.system}\n\n{prompt}"
        self._system_is_due = False
        self._clear_events()
        self._helpers = self._descendants()
        self._turn = AcpTurnReader(self._meter, self.model or f"the model of {self.name}")
        self._tasks.append(asyncio.create_task(self._prompt(self._turn, prompt)))

    async def _prompt(self, turn: AcpTurnReader, prompt: str) -> None:
        assert self._connection
        request = {"sessionId": self._session.id, "prompt": [{"type": "text", "text": prompt}]}
        try:
            self._emit_all(turn.answered(await self._connection.send_request("session/prompt", request) or {}))
        except RequestError as error:
            self._emit_all(turn.refused(error))
        except ConnectionError:
            return  # the reader of its output reports that
        self._turn = None

    def uncounted_usage(self) -> TokensUsed | None:
        return self._turn.uncounted_usage() if self._turn else None

    def _emit_all(self, events: Iterable[EngineEvent | None]) -> None:
        """Emit events as they are read from the agent's messages. One of the wrong form ends the turn."""
        try:
            for event in events:
                self._emit(event)
        except _WRONG_FORM as error:
            self._emit(TurnEnded(outcome="failed", detail=f"{self.spec.title} broke the protocol ({error!r})."))

    async def interrupt(self) -> None:
        assert self._connection
        try:
            await self._connection.send_notification("session/cancel", {"sessionId": self._session.id})
        except ConnectionError:
            raise EngineError(f"{self.name} has stopped.") from None

    def _descendants(self) -> set[int]:
        return {process.pid for process in self._child.descendants()} if self._child else set()

    def has_live_process(self) -> bool:
        return bool(self._descendants() - self._helpers)

    async def end_strays(self) -> None:
        """ACP cannot end an agent's background jobs, so the agent ends with them. The next turn resumes it."""
        await super().end_strays()
        if self._turn or self.has_live_process():
            await self._stop()

    async def _call(self, method: str, **parameters: object) -> Json:
        assert self._connection
        try:
            answer = await asyncio.wait_for(self._connection.send_request(method, parameters), _ANSWER_TIMEOUT)
        except TimeoutError:
            raise EngineError(f"{self.spec.title} did not answer {method}. {self._stderr_tail()}".strip()) from None
        except ConnectionError:
            await self._stop()
            raise self._error(f"{self.spec.title} stopped. {self._stderr_tail()}") from None
        except RequestError as error:
            raise self._error(f"{self.spec.title} refused {method}: {words_of(error)}") from None
        return answer if isinstance(answer, dict) else {}

    def _error(self, text: str) -> EngineError:
        advice = f"`signoff doctor --engine {self.name}` says how to sign in."
        if not self._agent.folders:
            advice = "If it needs a folder or a key of its own, pass --writable DIR or --pass-env NAME."
        return EngineError(f"{text.strip().rstrip('.')}. {advice}")

    async def _handle(self, method: str, parameters: Json | None, is_notification: bool) -> Json | None:
        parameters = parameters or {}
        if method == "session/request_permission":
            return {"outcome": self._permission(parameters)}
        if not is_notification:
            raise RequestError.method_not_found(method)
        if method == "session/update":
            self._updated.set()
            if self._turn:
                self._emit_all(self._turn.read(parameters["update"]))
        return None

    def _permission(self, request: Json) -> Json:
        """Choose an answer that holds once. One that holds always would be saved in the user's settings."""
        if not self._turn:
            return {"outcome": "cancelled"}
        call = request["toolCall"]
        self._emit_all(self._turn.asked(call))
        wanted = "allow_once" if self._may_use(self._turn.kind_of(call)) else "reject_once"
        for option in request["options"]:
            if option["kind"] == wanted:
                return {"outcome": "selected", "optionId": option["optionId"]}
        return {"outcome": "cancelled"}

    def _may_use(self, kind: str) -> bool:
        if self.setup.role == "judge":
            return False
        if self.setup.role == "plan":  # in our sandbox, its workspace is read-only
            return self.setup.sandbox.confines or kind in _READING
        return True


async def _serve(connection: Connection) -> None:
    async with connection:
        await connection.main_loop()
