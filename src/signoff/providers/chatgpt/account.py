"""The signed-in account, for those who call the API: a valid access token, whichever process refreshed it."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor

from signoff.config.home import Home
from signoff.core.errors import SignoffError
from signoff.core.text import digest
from signoff.providers.chatgpt.credentials import NO_PLAN, NOT_SIGNED_IN, SavedLogin, load, locked, save
from signoff.providers.chatgpt.issuer import Issuer, IssuerDown, RefusalError, Tokens

__all__ = ["Account", "IssuerDown"]

_MARGIN = 60
"""Seconds that a token must have left, to last until its request arrives."""
_DEAD_GRANT = {
    "invalid_grant",
    "invalid_refresh_token",
    "refresh_token_expired",
    "refresh_token_invalidated",
    "refresh_token_reused",
    "token_expired",
}
# Cancelling a task does not stop a thread, and Python waits for this one at exit. So a refresh that has begun is saved.
_keeper = ThreadPoolExecutor(max_workers=1, thread_name_prefix="chatgpt")


class Account:
    def __init__(self, home: Home, resource: str) -> None:
        self._home = home
        self.resource = resource
        """The base URL of the API that the token is meant for."""

    @classmethod
    def find(cls, home: Home) -> "Account | None":
        stored = load(home)
        return cls(home, stored.resource) if stored and stored.tokens else None

    async def access(self) -> tuple[str, str]:
        """An access token, and an id that changes only with the account or its workspace."""
        return await asyncio.wrap_future(_keeper.submit(self._access))

    async def renew(self, refused: str) -> None:
        """Refresh a token that met a 401. Nothing is sent if it has been replaced already."""
        await asyncio.wrap_future(_keeper.submit(self._renew, refused))

    def _access(self) -> tuple[str, str]:
        with locked(self._home) as stored:
            credentials, tokens = self._usable(stored)
            if tokens.expires_at - _MARGIN < time.time():
                credentials, tokens = self._usable(self._refresh(credentials, tokens))
        return tokens.access, digest(credentials.issuer, credentials.client_id, credentials.subject)

    def _renew(self, refused: str) -> None:
        with locked(self._home) as stored:
            credentials, tokens = self._usable(stored)
            if tokens.access == refused:
                self._refresh(credentials, tokens)

    def _usable(self, stored: SavedLogin | None) -> tuple[SavedLogin, Tokens]:
        if not (stored and stored.tokens):
            raise SignoffError(NOT_SIGNED_IN)
        if not stored.may_use_plan:
            raise SignoffError(NO_PLAN)
        if stored.resource != self.resource:
            raise SignoffError(f"The ChatGPT sign-in is now for {stored.resource}, not {self.resource}. Start again.")
        return stored, stored.tokens

    def _refresh(self, credentials: SavedLogin, tokens: Tokens) -> SavedLogin:
        if not tokens.refresh:
            raise self._ended(credentials, "It came with no refresh token.")
        try:
            grant = Issuer(credentials.issuer).grant(
                grant_type="refresh_token",
                client_id=credentials.client_id,
                refresh_token=tokens.refresh,
                resource=credentials.resource,
            )
        except RefusalError as error:
            if error.code in _DEAD_GRANT:
                raise self._ended(credentials, str(error)) from None
            command = "signoff login --switch" if error.code == "invalid_client" else "signoff login"
            raise SignoffError(f"The ChatGPT sign-in cannot be renewed. {error} Run `{command}`.") from None
        scopes = tuple(grant.scope.split()) if grant.scope else credentials.scopes
        renewed = credentials.model_copy(update={"tokens": grant.tokens(tokens.refresh), "scopes": scopes})
        save(self._home, renewed)
        return renewed

    def _ended(self, credentials: SavedLogin, why: str) -> SignoffError:
        save(self._home, credentials.without_tokens())
        return SignoffError(f"The ChatGPT sign-in has ended. {why} Run `signoff login`.")
