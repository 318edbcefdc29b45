"""Drives `codex app-server` over JSON-RPC."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress

from signoff import __version__
from signoff.core.events import TurnEnded
from signoff.providers.engines import EngineSpec
from signoff.providers.engines.base import PROVIDER, RESEARCH, RESEARCH_TIMEOUT, Engine, EngineError, Json, Setup
from signoff.providers.engines.codex import config as codex_config
from signoff.providers.engines.codex import sign_in as codex_sign_in
from signoff.providers.engines.codex.judge import settings_without_tools
from signoff.providers.engines.codex.turn import CodexTurnReader
from signoff.providers.engines.jsonrpc import Connection
from signoff.providers.engines.sign_in import SignIn
from signoff.providers.engines.versions import ask_version, check_version, version_in
from signoff.workspace.sandbox.process import DEVNULL, PIPE

_IGNORED_NOTIFICATIONS = ("item/commandExecution/outputDelta", "item/fileChange/outputDelta", "turn/diff/updated")


class Codex(Engine):
    def __init__(self, spec: EngineSpec, setup: Setup) -> None:
        super().__init__(spec, setup)
        self._rpc: Connection | None = None
        self._config: Json = {}
        self._judges_settings: Json = {}
        self._thread = self._turn_id = ""
        self._turn: CodexTurnReader | None = None
        self._totals: dict[str, Json] = {}
        self._research_is_settled = asyncio.Event()

    async def _start(self, env: Mapping[str, str]) -> None:
        child = await self._spawn("app-server", "--disable", "plugins", env=env, stdin=PIPE)
        self._rpc = Connection(
            child, self._notified, lambda method, params: codex_config.answer(self.setup, method, params)
        )
        self._listen(self._rpc.serve())
        client = {"name": "signoff", "version": __version__}
        abilities = {"experimentalApi": True, "optOutNotificationMethods": _IGNORED_NOTIFICATIONS}
        try:
            greeting = await self._call("initialize", clientInfo=client, capabilities=abilities)
        except EngineError:
            await child.stop()
            check_version(self.spec, await asyncio.to_thread(ask_version, self.setup.executable))
            raise EngineError(f"codex did not start. {self._stderr_tail()}") from None
        self._rpc.notify("initialized")
        self.version = version_in(greeting["userAgent"])
        self.warnings = check_version(self.spec, self.version)
        self._config = (await self._call("config/read", cwd=str(self.setup.policy.workspace)))["config"]
        provider = self._provider()
        self.secrets = [
            key for key in (env.get(provider.get("env_key") or ""), provider.get("experimental_bearer_token")) if key
        ]
        self.model = self.setup.model or self._config.get("model") or await self._default_model()
        if self.setup.role == "judge":
            self._judges_settings = await asyncio.to_thread(settings_without_tools, self.setup, self._config)
        self.has_own_sandbox = not self.setup.sandbox.confines and await self._own_sandbox_works(env)

    def _provider(self) -> Json:
        if self.setup.provider:
            return codex_config.custom(self.setup.provider)
        return (self._config.get("model_providers") or {}).get(self._config.get("model_provider")) or {}

    def with_provider(self, model: str) -> str:
        if self.setup.provider:
            return f"{PROVIDER}/{model}"
        return f"{self._config.get('model_provider') or 'openai'}/{model}"

    async def _own_sandbox_works(self, env: Mapping[str, str]) -> bool:
        """Try Codex's own sandbox. Where it does not work, every command fails while the turn still completes."""
        command = [self.setup.executable, "sandbox", "--", self.setup.executable, "--version"]
        trial = await self.setup.sandbox.spawn(command, self.setup.policy, env, stdin=DEVNULL, stderr=DEVNULL)
        try:
            await trial.process.communicate()
        finally:
            await trial.stop()
        return not trial.process.returncode

    def expected_sign_in(self) -> SignIn:
        return codex_sign_in.expected(self.setup)

    async def _resolve_model(self) -> SignIn:
        account = await self._call("account/read")
        # An account that Codex found with no login file may come from the very variable that it was given.
        lacks_a_login = account["requiresOpenaiAuth"] and (
            not account["account"] or not self._sign_in.variables.isdisjoint(codex_sign_in.OPENAI_KEYS)
        )
        needed = codex_sign_in.needed(self.setup, self._config, lacks_a_login=lacks_a_login)
        if lacks_a_login and not needed.variables:
            codex_sign_in.refuse_a_hidden_keyring(self.setup, self._config)
        return needed

    async def _catalogue(self) -> list[Json]:
        return list((await self._call("model/list", limit=1000))["data"])

    async def _default_model(self) -> str:
        catalogue = await self._catalogue()
        return str(next((model for model in catalogue if model["isDefault"]), catalogue[0])["model"])

    async def models(self) -> list[str]:
        """List the models. Codex asks no custom provider for its own, so there only the configured one is known."""
        listed = [] if self._provider() else [model["model"] for model in await self._catalogue()]
        return sorted({self.model, *listed})

    def _thread_parameters(self) -> Json:
        hidden = [*self._sign_in.variables, *filter(None, [self._provider().get("env_key")])]
        hidden += (self._config.get("shell_environment_policy") or {}).get("exclude") or []
        parameters = codex_config.thread_parameters(
            self.setup, hidden, self._judges_settings, own_sandbox=self.has_own_sandbox
        )
        return {"model": self.model, **parameters}

    async def new_session(self) -> str:
        ephemeral = self.setup.role != "build"
        started = await self._call("thread/start", ephemeral=ephemeral, **self._thread_parameters())
        self._thread = str(started["thread"]["id"])
        await self._await_research()
        return self._thread

    async def resume_session(self, session: str) -> bool:
        try:
            await self._call("thread/resume", threadId=session, excludeTurns=True, **self._thread_parameters())
        except EngineError:
            return False
        self._thread = session
        await self._await_research()
        return True

    async def _await_research(self) -> None:
        """Wait for our MCP server, which each thread starts anew. A turn that began sooner would lack its tools."""
        if self.setup.research:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._research_is_settled.wait(), RESEARCH_TIMEOUT)
            self._research_is_settled.clear()

    async def send(self, prompt: str) -> None:
        self._clear_events()
        self._turn = CodexTurnReader(self._thread, self.model)
        started = await self._call(
            "turn/start", threadId=self._thread, model=self.model, input=[{"type": "text", "text": prompt}]
        )
        self._turn_id = started["turn"]["id"]

    async def steer(self, text: str) -> bool:
        content = [{"type": "text", "text": text}]
        try:
            await self._call("turn/steer", threadId=self._thread, expectedTurnId=self._turn_id, input=content)
        except EngineError:
            return False
        return True

    async def compact(self) -> None:
        self._clear_events()
        self._turn = CodexTurnReader(self._thread, self.model)
        await self._call("thread/compact/start", threadId=self._thread)

    async def interrupt(self) -> None:
        turn = (self._turn and self._turn.id) or self._turn_id
        await self._call("turn/interrupt", threadId=self._thread, turnId=turn)

    def has_live_process(self) -> bool:
        return bool(self._turn and self._turn.left_running) or super().has_live_process()

    async def end_strays(self) -> None:
        """End Codex's background commands too, which outlive both an interrupt and their turn."""
        if self.alive and self._thread:
            with suppress(EngineError):
                await self._call("thread/backgroundTerminals/clean", threadId=self._thread)
        await super().end_strays()

    async def _call(self, method: str, **params: object) -> Json:
        assert self._rpc
        return await self._rpc.call(method, params)

    def _note_research(self, status: str, error: str | None) -> None:
        if status == "failed":
            self._warn_of_failed_research(error)
        if status == "starting":
            self._research_is_settled.clear()
        else:
            self._research_is_settled.set()

    def _notified(self, method: str, params: Json) -> None:
        if method == "mcpServer/startupStatus/updated" and params["name"] == RESEARCH:
            self._note_research(params["status"], params.get("error"))
        if method == "thread/tokenUsage/updated":  # it is sent again at a rate limit and at a compaction
            thread = params["threadId"]
            total = params["tokenUsage"]["total"]
            if self._totals.get(thread) == total:
                return
            self._totals[thread] = total
        if not self._turn:
            return
        for event in self._turn.read(method, params):
            self._emit(event)
            if isinstance(event, TurnEnded):
                self._turn = None
