"""Drives the server of opencode 2."""

import asyncio
import secrets
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from urllib.parse import quote

from signoff.core.events import MessagesRead
from signoff.providers.engines import EngineSpec
from signoff.providers.engines.base import (
    PROVIDER,
    PROVIDER_KEY,
    RESEARCH,
    RESEARCH_TIMEOUT,
    START_TIMEOUT,
    UNATTENDED_ANSWER,
    EngineError,
    Json,
    ModelDetails,
    Setup,
)
from signoff.providers.engines.opencode import config, databases, permissions
from signoff.providers.engines.opencode.catalogue import OfferedModel
from signoff.providers.engines.opencode.engine import HOSTED, Opencode
from signoff.providers.engines.opencode.logins import share_logins
from signoff.providers.engines.opencode.turn_v2 import TurnReaderV2
from signoff.workspace.sandbox.process import PIPE, ChildProcess

_SHARING_INTERVAL = 2
_DISCOVERY_TIMEOUT = 4


class OpencodeV2(Opencode):
    EVENTS = "/api/event"
    DIRECTORY = "location[directory]"

    def __init__(self, spec: EngineSpec, setup: Setup) -> None:
        super().__init__(spec, setup)
        self._providers: dict[str, Json] = {}
        self._variants: dict[str, str] = {}
        """By model: the variant, such as an effort of reasoning, that the user's agent has."""
        self._session_model = ""
        self._shell_variables: dict[str, str] = {}
        self._turn: TurnReaderV2 | None = None
        self._user_database = databases.users(setup.environment.variables)
        self._database: Path | None = None
        """Ours, once the server has made it."""

    async def _spawn_server(self, env: Mapping[str, str], password: str) -> ChildProcess:
        keys = {PROVIDER_KEY, *self._sign_in.variables}
        self._shell_variables = {name: value for name, value in env.items() if name not in keys}
        self._shell_variables |= self.setup.sandbox.variables(self.setup.policy)
        # With --stdio, it keeps its password from the agent's shell, and ends when our pipe closes.
        variables = config.environment_v2(self.setup, env, password)
        return await self._spawn(*config.SERVE, "--stdio", env=variables, stdin=PIPE)

    async def _prepare(self) -> None:
        # This comes before the first request about the workspace, at which opencode looks for its logins.
        self._database = databases.ours_v2(self.setup, self.setup.policy.temp)
        await self._share_logins()
        logins = [entry["value"] for entry in await self._data("/credential")]
        if any(login["type"] == "oauth" for login in logins):
            self._tasks.append(asyncio.create_task(self._keep_sharing_logins()))
        await self._await_models()
        self._providers = {entry["id"]: entry for entry in await self._data("/provider")}
        if self.setup.provider and PROVIDER not in self._providers:
            raise EngineError(
                f"opencode's settings forbid the provider “{PROVIDER}”, which stands for --provider-url and the "
                "stateful wire. Add it to `enabled_providers`, or allow it in `policies`."
            )
        keys = [login.get(name) for login in logins for name in ("key", "access", "refresh")]
        keys += [entry.get("settings", {}).get("apiKey") for entry in self._providers.values()]
        self.secrets += [key for key in keys if isinstance(key, str)]
        if self.setup.research:
            await self._await_research()

    async def _await_models(self) -> None:
        """Some providers, such as Ollama, list their models a moment after the start."""
        deadline = time.monotonic() + _DISCOVERY_TIMEOUT
        await self._read_models()
        while not self.setup.provider and time.monotonic() < deadline:
            if await self._offers_the_models() and (not self.model or self._matches(self.model)):
                return
            await asyncio.sleep(0.25)
            await self._read_models()

    async def _read_models(self) -> None:
        models = [_offered(entry) for entry in await self._data("/model")]
        if provider := self.setup.provider:  # the user's settings may allow other providers too, and outrank ours
            windows = {f"{PROVIDER}/{name}": provider.windows.get(name) for name in provider.models}
            models = [replace(model, window=windows[model.name]) for model in models if model.name in windows]
        self._catalogue = {model.name: model for model in models}

    async def _share_logins(self) -> None:
        if self._database:
            await asyncio.to_thread(share_logins, self._user_database, self._database)

    async def _keep_sharing_logins(self) -> None:
        """A renewal, by the user's opencode or by ours, may end the token that the other one holds."""
        while True:
            await asyncio.sleep(_SHARING_INTERVAL)
            with suppress(EngineError):  # a database is busy, and the next round will do
                await self._share_logins()

    async def close(self) -> None:
        await super().close()
        with suppress(EngineError):  # the next start shares them too
            await self._share_logins()
        if self._database and self.setup.role == "examine":
            databases.remove(self._database)
        self._database = None

    async def _await_research(self) -> None:
        """Wait for our MCP server, since a turn that began without it would lack its tools."""
        deadline = time.monotonic() + RESEARCH_TIMEOUT
        while time.monotonic() < deadline:
            servers = {server["name"]: server["status"] for server in await self._data("/mcp")}
            state = servers.get(RESEARCH, {"status": "disabled"})
            if state["status"] == "connected":
                return
            if state["status"] != "pending":
                self._warn_of_failed_research(state.get("error") or "opencode's settings switch them off")
                return
            await asyncio.sleep(0.1)
        self._warn_of_failed_research(f"there was no answer in {RESEARCH_TIMEOUT} s")

    async def _configured_model(self) -> str | None:
        agents = {agent["id"]: agent for agent in await self._data("/agent")}
        if model := agents.get("build", {}).get("model"):
            name = f"{model['providerID']}/{model['id']}"
            self._variants = {name: model["variant"]} if model.get("variant") else {}
            return name
        # Where this model is not on offer, /model/default would name another in silence.
        for entry in reversed(await self._call("GET", "/api/config")):
            if model := entry.get("info", {}).get("model"):
                return model if isinstance(model, str) else f"{model['providerID']}/{model['model']}"
        return None

    async def _fallback_models(self) -> list[str]:
        default = await self._data("/model/default")
        names = [_offered(default).name] if default else []
        # The user's own providers come before the hosted one that needs no login.
        return sorted([*names, *self._catalogue], key=lambda name: name.startswith(f"{HOSTED}/"))

    async def _key_variables(self, provider: str) -> Iterable[str]:
        name = self._providers.get(provider, {}).get("integrationID", provider)
        try:
            integration = await self._data(f"/integration/{quote(name, safe='')}")
        except EngineError:  # its key is in its settings, or it needs none
            return ()
        if not integration or any(way["type"] == "credential" for way in integration["connections"]):
            return ()
        return [name for method in integration["methods"] if method["type"] == "env" for name in method["names"]]

    async def new_session(self) -> str:
        body = {
            "title": self._title,
            "agent": config.AGENTS[self.setup.role],
            "location": {"directory": str(self.setup.policy.workspace)},
            "permissions": permissions.rules_v2(self.setup),
        }
        await self._enter((await self._call("POST", "/api/session", body))["data"]["id"])
        return self._session

    async def resume_session(self, session: str) -> bool:
        try:
            await self._call("PATCH", f"/api/session/{session}", {"permissions": permissions.rules_v2(self.setup)})
            await self._enter(session)
        except EngineError:
            return False
        return True

    async def _enter(self, session: str) -> None:
        await self._set_shell_variables(session)
        self._session = session
        self._session_model = ""

    async def _set_shell_variables(self, session: str) -> None:
        """Keep the keys that opencode signs in with, and our settings for it, out of the session's shell."""
        await self._call("PUT", f"/api/session/{session}/environment", {"variables": self._shell_variables})

    async def send(self, prompt: str) -> None:
        await self._begin_turn("prompt", {"text": prompt})

    async def compact(self) -> None:
        await self._begin_turn("compact", {})

    async def _begin_turn(self, action: str, body: Json) -> None:
        async with self._steering:
            if self._session_model != self.model:
                provider, _, name = self.model.partition("/")
                model = {"providerID": provider, "id": name}
                if variant := self._variants.get(self.model):
                    model["variant"] = variant
                await self._call("POST", f"/api/session/{self._session}/model", {"model": model})
                self._session_model = self.model
            self._clear_events()
            self._given_up = None
            self._turn = TurnReaderV2(self._session, self._catalogue[self.known(self.model)])
            await self._submit(self._turn, action, body)

    async def steer(self, text: str) -> bool:
        async with self._steering:
            if not self._turn:
                return False
            try:
                await self._submit(self._turn, "prompt", {"text": text})
            except EngineError:
                return False
            self._emit(MessagesRead())  # the session's inbox outlasts the process
            return True

    async def _submit(self, turn: TurnReaderV2, action: str, body: Json) -> None:
        """Put an item into the session's inbox. We name it, since its events can come before the answer."""
        item = f"msg_{secrets.token_hex(13)}"
        turn.expect(item)
        try:
            await self._call("POST", f"/api/session/{self._session}/{action}", {"id": item, **body})
        except EngineError:
            turn.forget(item)
            raise

    async def interrupt(self) -> None:
        if turn := self._turn:
            turn.is_interrupted = True
            await self._call("POST", f"/api/session/{self._session}/interrupt")
            self._end_if_over(turn)  # an agent that only waits for a sub-agent sends no event

    def _end_if_over(self, turn: TurnReaderV2) -> None:
        if self._turn is turn and (ending := turn.ending):
            self._turn = None
            self._emit(self._given_up or ending)

    def has_live_process(self) -> bool:
        return bool(self._turn and self._turn.background_shells) or super().has_live_process()

    async def end_strays(self) -> None:
        """End the background work too. That takes a new server, since the end of a job would wake the agent."""
        await super().end_strays()
        if not self.alive:
            return
        try:
            if await self._data("/shell") or await self._data("/session/active"):
                warnings = self.warnings
                await asyncio.wait_for(self._start_with(self._sign_in), START_TIMEOUT)
                self.warnings = warnings
                await self._enter(self._session)
        except (EngineError, TimeoutError):
            await self._stop()  # the next turn starts another, and reports what is wrong

    async def _data(self, path: str) -> Any:
        return (await self._call("GET", f"/api{path}")).get("data")

    async def _handle(self, event: Json) -> None:
        kind = event["type"]
        data = event.get("data") or {}
        with suppress(EngineError):  # a request is stale when its turn was interrupted
            await self._answer(kind, data)
        if turn := self._turn:
            await self._pass_on(turn.read(kind, data))
            async with self._steering:
                self._end_if_over(turn)

    async def _answer(self, kind: str, data: Json) -> None:
        """Do what an event asks of a client, for any session: a sub-agent has its own."""
        session = f"/api/session/{data.get('sessionID')}"
        if kind == "permission.asked":
            refusal = permissions.refusal(self.setup, data["action"], data["resources"])
            reply = {"decision": "reject", "message": refusal} if refusal else {"decision": "once"}
            await self._call("POST", f"{session}/permission/{data['id']}/reply", reply)
        elif kind == "form.created":
            form = f"/api/session/{data['form']['sessionID']}/form/{data['form']['id']}"
            await self._call("DELETE", form, query={"message": UNATTENDED_ANSWER})
        elif kind == "session.created" and data.get("parentID"):
            await self._set_shell_variables(data["sessionID"])
        elif kind == "session.execution.started":
            async with self._steering:
                if not self._turn:  # something has woken the agent, perhaps while its work is being checked
                    await self._call("POST", f"{session}/interrupt")


def _offered(entry: Json) -> OfferedModel:
    price: Json = next((price for price in entry["cost"] if not price.get("tier")), {})
    released = entry["time"]["released"]
    details = ModelDetails(
        provider=entry["providerID"],
        input_price=price.get("input", 0),
        output_price=price.get("output", 0),
        has_tools=entry["capabilities"]["tools"],
        released=datetime.fromtimestamp(released / 1000, UTC).date() if released else None,
    )
    return OfferedModel(f"{entry['providerID']}/{entry['id']}", details, entry["limit"]["context"] or None)
