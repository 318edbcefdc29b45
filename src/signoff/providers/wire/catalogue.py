"""What the provider says about each of its models."""

import time
from collections.abc import Iterable
from contextlib import suppress

from pydantic import BaseModel, PositiveInt, ValidationError

from signoff.providers.wire.faults import WireError
from signoff.providers.wire.items import Json
from signoff.providers.wire.upstream import Upstream

_FRESH = 300


class _Tier(BaseModel):
    id: str


class Profile(BaseModel, frozen=True):
    slug: str
    context_window: PositiveInt | None = None
    effective_context_window_percent: PositiveInt = 95
    auto_compact_token_limit: PositiveInt | None = None
    comp_hash: str | None = None
    """Models with the same one can read each other's compacted history."""
    use_responses_lite: bool = False
    service_tiers: list[_Tier] | None = None

    def offers(self, tier: str) -> bool:
        return self.service_tiers is None or any(offered.id == tier for offered in self.service_tiers)


class Catalogue:
    def __init__(self, upstream: Upstream, bundled: Iterable[Json] = ()) -> None:
        """`bundled` holds an engine's own list of models, since OpenAI's list for a plain key names no windows."""
        self._upstream = upstream
        self._windows = {
            slug: Profile(slug=slug, context_window=p.context_window) for slug, p in _read(bundled).items()
        }
        self._profiles: dict[str, Profile] = {}
        self._account = self._etag = ""
        self._fresh_until = 0.0

    async def profile(self, model: str) -> Profile:
        access = await self._upstream.login.access()
        if access.account != self._account:
            self._account = access.account
            self._etag = ""
            self._profiles = {}
            self._fresh_until = 0.0
        if time.monotonic() >= self._fresh_until:
            with suppress(WireError, ValueError, LookupError, TypeError):  # then the last list stands
                answer = await self._upstream.models(access, self._etag)
                if answer.status_code == 401 and await self._upstream.login.renew(access):
                    answer = await self._upstream.models(await self._upstream.login.access(), self._etag)
                if answer.status_code == 200:
                    self._profiles = _read(answer.json()["models"])
                    self._etag = answer.headers.get("etag", "")
            self._fresh_until = time.monotonic() + _FRESH
        return self._profiles.get(model) or self._windows.get(model) or Profile(slug=model)

    def note(self, etag: str | None) -> None:
        """Read the list again next time, if a response names another as the current one."""
        if etag and etag != self._etag:
            self._fresh_until = 0.0


def _read(entries: Iterable[Json]) -> dict[str, Profile]:
    profiles = {}
    for entry in entries:
        with suppress(ValidationError):
            profile = Profile.model_validate(entry)
            profiles[profile.slug] = profile
    return profiles
