"""Takes a client's whole requests, and has the provider compact their history before it outgrows the window."""

from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import dataclass, replace
from pathlib import Path

from signoff.config.settings import Settings
from signoff.core.events import Compacted, TokensUsed
from signoff.providers.models.prices import output_tokens
from signoff.providers.wire import compacted_history, items, shapes
from signoff.providers.wire.catalogue import Catalogue, Profile
from signoff.providers.wire.compacted_history import CompactedHistory
from signoff.providers.wire.faults import OVERFLOW, WireError
from signoff.providers.wire.items import Json
from signoff.providers.wire.transport import ATTEMPTS, ENDINGS, METADATA, Routing, Transport
from signoff.providers.wire.upstream import Upstream

_MAX_KEPT_TOKENS = 64_000
"""Tokens of the user's messages that stay beside a compacted history."""
_TRIGGER = {"type": "compaction_trigger"}


@dataclass(frozen=True)
class _Turn:
    """What the catalogue decides for a turn. It holds from one message of the user to the next."""

    profile: Profile
    routing: Routing
    window: int
    usable: int
    compact_at: int
    attempts: int


@dataclass(frozen=True)
class _TokenCount:
    """The provider's own count, after it had answered this history."""

    history: Sequence[Json]
    tokens: int


class WireConversation:
    def __init__(
        self,
        upstream: Upstream,
        catalogue: Catalogue,
        settings: Settings,
        file: Path | None = None,
        attempts: int = ATTEMPTS,
    ) -> None:
        self._upstream = upstream
        self._catalogue = catalogue
        self._settings = settings
        self._file = file
        self._transport = Transport(upstream)
        self._compacted_history = compacted_history.load(file)
        self._attempts = attempts
        self._turn: _Turn | None = None
        self._count: _TokenCount | None = None
        self._floor: int | None = 0
        """What the last compaction has left. None until a response shows it."""

    async def respond(self, request: Json) -> AsyncGenerator[Json]:
        history = items.split(request["input"])[1]
        turn = await self._make_ready(request, history)
        is_compacted = self._is_full(request, turn) and await self._compact(request, turn)
        has_output = False
        while True:
            try:
                async with aclosing(self._send(request, self._compacted_history.applied_to(history), turn)) as events:
                    async for event in events:
                        self._note_token_count(event, history)
                        has_output = True
                        yield event
                return
            except WireError as error:  # our count is only a guess
                if error.code != OVERFLOW or has_output or is_compacted or not await self._compact(request, turn):
                    raise
                is_compacted = True

    def close(self) -> None:
        self._transport.close()

    async def _make_ready(self, request: Json, history: Sequence[Json]) -> _Turn:
        account = (await self._upstream.login.access()).account
        turn = self._turn
        if not self._compacted_history.fits(history, account):
            self._compacted_history = CompactedHistory(account=account)
            self._count = None
            self._floor = 0
        if not turn or turn.profile.slug != request["model"] or any(map(items.is_from_user, history[-1:])):
            turn = self._turn = await self._begin_turn(request["model"])
        before = self._compacted_history.comp_hash
        now = turn.profile.comp_hash
        if before and now and before != now:
            await self._compact_for_another_model(request)
        if (self._compacted_history.model, before) != (request["model"], now or before):
            self._remember(
                self._compacted_history.model_copy(update={"model": request["model"], "comp_hash": now or before})
            )
        return turn

    async def _begin_turn(self, model: str) -> _Turn:
        profile = await self._catalogue.profile(model)
        settings = self._settings
        window = profile.context_window or settings.context_window
        caps = (
            int(window * settings.wire_compact_at / 100),
            settings.wire_compact_tokens,
            profile.auto_compact_token_limit,
        )
        usable = window * profile.effective_context_window_percent // 100
        compact_at = min(cap for cap in caps if cap)
        return _Turn(profile, Routing(profile.use_responses_lite), window, usable, compact_at, self._attempts)

    async def _compact_for_another_model(self, request: Json) -> None:
        """Compact with the previous model.

        Only the model that wrote the history can put it into a form that the next one reads.
        """
        try:
            await self._compact(request, replace(await self._begin_turn(self._compacted_history.model), attempts=1))
        except WireError as error:  # often the very outage for which the model was changed, so it is not waited out
            self._upstream.notice(f"{error} — {request['model']} got the whole history instead.")
            self._compacted_history = CompactedHistory(account=self._compacted_history.account)
            self._count = None

    def _size(self, request: Json) -> int:
        (prompt, history) = items.split(request["input"])
        reading = self._count
        if reading and history[: len(reading.history)] == reading.history:
            unread = history[len(reading.history) :]
            return reading.tokens + items.tokens([item for item in unread if not items.is_from_model(item)])
        return items.tokens({**request, "input": [*prompt, *self._compacted_history.applied_to(history)]})

    def _is_full(self, request: Json, turn: _Turn) -> bool:
        """Whether to compact now.

        Where the prompt alone is above the threshold, not every request is to be compacted.
        """
        size = self._size(request)
        return size > turn.usable or (size >= turn.compact_at and size - (self._floor or 0) >= turn.compact_at // 10)

    def _note_token_count(self, event: Json, history: Sequence[Json]) -> None:
        if event["type"] in ENDINGS and (total := (event["response"].get("usage") or {}).get("total_tokens")):
            self._count = _TokenCount(history, total)
            if self._floor is None:
                self._floor = total

    async def _compact(self, request: Json, turn: _Turn) -> bool:
        """Compact the history, but for what the user has just said. Returns False if there is nothing to compact."""
        history = items.split(request["input"])[1]
        end = max((position for position, item in enumerate(history, 1) if not items.is_from_user(item)), default=0)
        if end <= self._compacted_history.end_in(history):
            return False
        past = self._compacted_history.applied_to(history[:end])
        try:
            item = await self._compacted(request, past, turn)
        except WireError as error:
            raise error.reworded(f"The provider could not compact the history: {error}") from None
        kept = items.newest_from_user(past, min(_MAX_KEPT_TOKENS, turn.compact_at // 4))
        self._remember(self._compacted_history.covering(history[:end], [*kept, item]))
        self._count = self._floor = None
        self._upstream.tell(Compacted())
        return True

    async def _compacted(self, request: Json, past: list[Json], turn: _Turn) -> Json:
        excess = max(self._size(request) - turn.usable, 0)
        while True:
            fitting = items.trimmed(past, excess)
            try:
                events = [event async for event in self._send(request, [*fitting, _TRIGGER], turn)]
                break
            except WireError as error:
                excess = items.tokens(past) - items.tokens(fitting) + turn.window // 4
                if error.code != OVERFLOW or items.trimmed(past, excess) == fitting:
                    raise
        if fitting != past:
            self._upstream.notice("The oldest tool outputs were left out of a compaction, to make it fit.")
        response = events[-1]["response"]
        self._upstream.tell(usage_of(response, turn.profile.slug))
        compactions: list[Json] = [item for item in response["output"] if item.get("type") == "compaction"]
        if len(compactions) != 1:
            raise WireError("its answer holds no compaction item.", 502)
        return compactions[0]

    async def _send(self, request: Json, history: list[Json], turn: _Turn) -> AsyncGenerator[Json]:
        shaped = self._shaped({**request, "input": [*items.split(request["input"])[0], *history]}, turn.profile)
        async with aclosing(self._transport.stream(shaped, turn.routing, turn.attempts)) as events:
            async for event in events:
                if event["type"] in METADATA:
                    self._catalogue.note((event.get("headers") or {}).get("x-models-etag"))
                else:
                    yield event

    def _shaped(self, request: Json, profile: Profile) -> Json:
        tier = request.get("service_tier") or ("priority" if self._settings.priority else None)
        request = {name: value for name, value in request.items() if name != "service_tier"}
        request |= {"model": profile.slug, "store": False}
        if tier and (tier != "priority" or profile.offers(tier)):
            request["service_tier"] = tier
        elif tier:
            self._upstream.notice(f"{profile.slug} has no priority tier, so the usual one is used.")
        request = shapes.for_a_plan(request) if self._upstream.login.is_a_plan else request
        return shapes.as_lite(request) if profile.use_responses_lite else request

    def _remember(self, newest: CompactedHistory) -> None:
        self._compacted_history = newest
        if self._file and (newest.items or newest.comp_hash):
            compacted_history.save(self._file, newest)


def usage_of(response: Json, model: str) -> TokensUsed:
    usage = response.get("usage") or {}
    cached = (usage.get("input_tokens_details") or {}).get("cached_tokens") or 0
    sent = usage.get("input_tokens") or 0
    received = output_tokens(sent, usage.get("output_tokens") or 0, usage.get("total_tokens") or 0)
    return TokensUsed(model=model, input=sent, cached=cached, output=received)
