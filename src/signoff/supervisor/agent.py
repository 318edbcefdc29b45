"""Takes the agent through one turn on a warm engine."""

import asyncio
import shutil
import time
from collections.abc import Awaitable
from contextlib import suppress
from dataclasses import replace

from signoff.config.prompts import render
from signoff.config.settings import Settings
from signoff.core import events as e
from signoff.core.cut_prompts import CutPrompts
from signoff.core.decide import TakeTurn, over_budget, plan_has_failed
from signoff.core.journal import directions, setbacks
from signoff.core.outages import ModelRole
from signoff.core.refusal import reasons
from signoff.core.state import State
from signoff.core.watch import TurnWatch
from signoff.providers.engines.base import Engine, EngineError, Role
from signoff.providers.launcher import Launcher
from signoff.providers.models.prices import priced
from signoff.providers.system_prompts import Library, System
from signoff.store.log import RunLog
from signoff.supervisor.checkpoints import Checkpoints
from signoff.supervisor.model_events import record_model_event

MOST_CONTINUATIONS = 3
INTERRUPT_TIMEOUT = 10


class Agent:
    def __init__(self, log: RunLog, settings: Settings, launcher: Launcher, checkpoints: Checkpoints) -> None:
        self._log = log
        self._state = log.state
        self._settings = settings
        self._launcher = launcher
        self._checkpoints = checkpoints
        self._engine: Engine | None = None
        self._models: dict[ModelRole, str] = {}
        self._full_names: dict[ModelRole, str] = {}
        self._library = Library(launcher.home, settings)
        self._systems: dict[tuple[str, str], System] = {}
        self._cut_prompts = CutPrompts()
        self._in_session = False
        self._compacting = False
        self._knows_protocol = False
        """The session surely has the protocol in its context."""
        log.listeners.append(self._wake_for_messages)

    async def engine(self, phase: e.Phase, model_role: ModelRole = "main") -> Engine:
        """The running engine. Planning has a process of its own, whose workspace is read-only."""
        role: Role = "plan" if phase == "research" else phase
        engine = self._engine
        if not (engine and engine.alive and engine.setup.role == role):
            engine = await self._start(role, self._system(model_role).text)
        # An engine takes its system prompt at its start, but only a running one can name its default model.
        while engine.setup.system != (text := self._system(model_role).text):
            engine = await self._start(role, text)
        if not await engine.use_model(self._models[model_role]):
            self._in_session = False
        return engine

    def announce_system(self, model_role: ModelRole = "main") -> None:
        system = self._system(model_role)
        if (event := e.SystemSet(name=system.name, why=system.why)) != self._state.conversation.system:
            self._log.record(event)

    def _system(self, model_role: ModelRole) -> System:
        """The system prompt for a model. It is read once, since the user may edit or remove its file."""
        key = (self._state.system_choice, self._full_names.get(model_role) or self._settings.model or "")
        if key not in self._systems:
            self._systems[key] = self._library.system(key[0], self._launcher.chosen[0], key[1])
        return self._systems[key]

    async def _start(self, role: Role, system: str | None) -> Engine:
        await self.close()
        async with self._checkpoints.restoring_afterwards():
            compactions = self._launcher.home.compactions(self._log.run)
            engine = await self._launcher.engine(role, self._settings.model, system, compactions)
            self._engine = engine
        self._log.redactor.add(*engine.secrets)
        self._pass_on_warnings(engine)
        self._models = {"main": engine.model}
        if backup := self._state.limits.model_backup:
            self._models["backup"] = engine.known(backup)  # a wrong name should show now, and not in the night
        self._full_names = {model_role: engine.with_provider(model) for model_role, model in self._models.items()}
        return engine

    async def take_turn(self, go: TakeTurn) -> None:
        await self._wait(go)
        engine = await self._ready(go)
        if over_budget(self._state):  # a compaction has spent the rest
            return
        prompt = self._prompt(go)
        backup = engine.model if go.model_role == "backup" else None
        self._log.record(e.TurnStarted(phase=go.phase, number=go.number, prompt=prompt, backup=backup))
        knew_protocol = self._knows_protocol
        self._knows_protocol = True
        ending = await self._converse(engine, engine.send(prompt))
        for _ in range(MOST_CONTINUATIONS):
            if ending.outcome == "truncated":
                ending = await self._converse(engine, engine.send(render("continue")))
        if ending.outcome in ("failed", "limited", "rejected") and not knew_protocol:
            self._knows_protocol = False
        await engine.end_strays()
        self._pass_on_warnings(engine)
        self._log.record(ending)

    async def close(self) -> None:
        engine = self._engine
        self._engine = None
        self._in_session = False
        if not engine:
            return
        await engine.close()
        self._pass_on_warnings(engine)
        if usage := engine.uncounted_usage():
            self._log.record(usage)

    async def _wait(self, go: TakeTurn) -> None:
        if go.wait:
            ending = self._state.conversation.outages.of[go.model_role].ending
            self._log.record(e.Waiting(reason=ending.detail, seconds=go.wait, limited=ending.outcome == "limited"))
            await asyncio.sleep(go.wait)

    async def _ready(self, go: TakeTurn) -> Engine:
        """An engine with the right model and system prompt, and a session that has room."""
        engine = await self.engine(go.phase, go.model_role)
        self.announce_system(go.model_role)
        if go.first == "restart" or not self._in_session:
            await self._open_session(engine, go)
        is_ours_to_compact = go.first == "compact" and self._state.conversation.context.tokens and not engine.route
        if is_ours_to_compact and not await self._compact(engine):
            return await self._ready(replace(go, first="restart"))
        return engine

    async def _open_session(self, engine: Engine, go: TakeTurn) -> None:
        earlier = self._state.conversation.session
        own_system = engine.setup.system is None
        is_stuck = earlier and own_system and not earlier.own_system and engine.keeps_first_system
        goes_on = go.phase == "build" and go.first != "restart" and not is_stuck
        if not (earlier and goes_on and await engine.resume_session(earlier.session)):
            session = await engine.new_session()
            replaces = earlier.session if earlier else None
            if go.phase == "build":
                self._log.record(e.SessionOpened(session=session, replaces=replaces, own_system=own_system))
        self._in_session = True
        self._knows_protocol = False
        self._pass_on_warnings(engine)

    def _pass_on_warnings(self, engine: Engine) -> None:
        while engine.warnings:
            self._log.notice(engine.warnings.pop(0))

    async def _compact(self, engine: Engine) -> bool:
        """Compact the session, and say whether it can go on. After a rate limit it can, and is compacted later."""
        self._compacting = True
        try:
            ending = await self._converse(engine, engine.compact())
        finally:
            self._compacting = False
        if (ending.outcome in ("completed", "limited") and self._in_session) or over_budget(self._state):
            return True
        self._log.notice(f"A compaction failed, so the agent went on from the journal: {ending.detail}")
        return False

    def _prompt(self, go: TakeTurn) -> str:
        state = self._state
        ruling = state.reviews.ruling
        journal = () if self._knows_protocol else self._state.progress.journal
        return render(
            go.phase,
            state=state,
            folder=self._launcher.root,
            mounted=sorted(self._launcher.view.overlays),
            programs=self._programs(),
            settings=self._settings,
            go=go,
            plan_has_failed=plan_has_failed(state),
            briefed=self._knows_protocol,
            reasons=reasons(ruling, state.reviews.verdict) if ruling else [],
            directions=directions(journal),
            setbacks=setbacks(journal),
        )

    def _programs(self) -> list[str]:
        """Where the programs are that the checks start by name."""
        path = self._launcher.environment.variables.get("PATH")
        names = dict.fromkeys(command.split()[0] for command in self._state.protocol.commands_and_suite)
        return [f"`{name}` is {found}" for name in names if name.isalnum() and (found := shutil.which(name, path=path))]

    async def _converse(self, engine: Engine, opening: Awaitable[None]) -> e.TurnEnded:
        try:
            await opening
        except EngineError as error:
            await self.close()
            return e.TurnEnded(outcome="failed", detail=str(error))
        watch = TurnWatch(self._state.limits, time.monotonic(), engine.has_live_process, has_backup=self._has_backup())
        while True:
            await self._pass_on_messages(engine)
            deadline, overdue = watch.alarm()
            event = await engine.receive_by(deadline, overdue)
            if isinstance(event, e.TurnEnded):
                return await self._cut_short(engine, event) if event is overdue else event
            self._record(event)
            if isinstance(event, e.TokensUsed) and (ending := self._cut_prompts.see(event)):
                return await self._cut_short(engine, ending)
            if ending := watch.see(event, time.monotonic()) or self._budget_spent():
                return await self._cut_short(engine, ending)

    def _has_backup(self) -> bool:
        return "backup" in self._models and "backup" not in self._state.conversation.outages.of

    def _wake_for_messages(self, event: e.Event, _: State) -> None:
        if isinstance(event, e.UserSaid) and self._engine:
            self._engine.wake()

    async def _pass_on_messages(self, engine: Engine) -> None:
        """Send the user's new messages into the turn. The examiner gets none: it works from the protocol alone."""
        turn, messages = self._state.turn, self._state.conversation.messages
        if not turn or turn.phase == "examine" or self._compacting:
            return
        sent = max(turn.told, turn.steered)
        said = len(messages)
        if sent < said and await engine.steer(render("steer", messages=messages[sent:])):
            self._log.record(e.Steered(messages=said))

    def _record(self, event: e.EngineEvent | None) -> None:
        if isinstance(event, e.TokensUsed):
            self._record_usage(event)
        elif event and not (self._compacting and isinstance(event, e.AgentSaid)):
            if isinstance(event, e.Compacted):
                self._knows_protocol = False
            self._log.record(event)

    def _record_usage(self, usage: e.TokensUsed) -> None:
        turn = self._state.turn
        context_usage = self._state.conversation.context
        limits = self._state.limits
        if self._compacting or not turn or turn.phase != "build":
            usage = usage.model_copy(update={"context": None})  # that is not the context of the next turn
        record_model_event(self._log, priced(usage))
        if context_usage.needs_notice(limits):
            self._log.record(e.ContextFilled(tokens=context_usage.tokens, window=context_usage.size(limits)))

    def _budget_spent(self) -> e.TurnEnded | None:
        return e.TurnEnded(outcome="cut", detail="a budget ran out") if over_budget(self._state) else None

    async def _cut_short(self, engine: Engine, ending: e.TurnEnded) -> e.TurnEnded:
        """Interrupt the turn. An engine that will not stop is ended, and the next turn starts another."""
        with suppress(EngineError, TimeoutError):
            async with asyncio.timeout(INTERRUPT_TIMEOUT):
                await engine.interrupt()
                while not isinstance(event := await engine.receive(), e.TurnEnded):
                    self._record(event)
                return ending
        await self.close()
        return ending
