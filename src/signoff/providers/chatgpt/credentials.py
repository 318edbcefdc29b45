"""The file that holds the sign-in, and the lock under which it changes."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout
from pydantic import BaseModel, ConfigDict
from tenacity import retry, retry_if_exception_type, stop_after_attempt, wait_fixed

from signoff.config.files import read_text, write_text
from signoff.config.home import Home
from signoff.core.errors import InputError
from signoff.providers.chatgpt.issuer import Address, IssuerDown, Tokens

PLAN_SCOPE = "chatgpt.tokens.use.direct"
NOT_SIGNED_IN = "Signoff is not signed in to ChatGPT. Run `signoff login`."
NO_PLAN = "Signoff may not use your ChatGPT plan. Run `signoff login` and allow that, or use an API key."
_LOCK_WAIT = 120


class SavedLogin(BaseModel):
    """The stored registration and tokens.

    A registration outlives its tokens, so that the next sign-in adds no second Signoff to the user's account.
    """

    model_config = ConfigDict(frozen=True, hide_input_in_errors=True)

    version: Literal[1] = 1
    issuer: Address
    resource: Address
    client_id: str
    subject: str = ""
    """Empty until a sign-in with this registration has succeeded."""
    email: str = ""
    scopes: tuple[str, ...] = ()
    tokens: Tokens | None = None

    @property
    def may_use_plan(self) -> bool:
        return PLAN_SCOPE in self.scopes

    def without_tokens(self) -> "SavedLogin":
        return self.model_copy(update={"tokens": None})


def file_in(home: Home) -> Path:
    return home.config / "chatgpt.json"


def load(home: Home) -> SavedLogin | None:
    if not (file := file_in(home)).exists():
        return None
    try:
        stored = json.loads(read_text(file))
        if stored["version"] > 1:
            raise InputError(f"{file} was written by a newer Signoff. Upgrade this one.")
        return SavedLogin.model_validate(stored)
    except (ValueError, LookupError, TypeError, RecursionError):
        raise InputError(f"{file} is damaged. Delete it, and run `signoff login`.") from None


# Windows cannot replace a file while someone reads it, and a rotated token exists nowhere else.
@retry(retry=retry_if_exception_type(InputError), stop=stop_after_attempt(5), wait=wait_fixed(0.1), reraise=True)
def save(home: Home, credentials: SavedLogin) -> None:
    write_text(file_in(home), credentials.model_dump_json(indent=2) + "\n", private=True)


@contextmanager
def locked(home: Home) -> Iterator[SavedLogin | None]:
    """Yields what is stored, which no other thread or process changes meanwhile."""
    lock = FileLock(f"{file_in(home)}.lock", timeout=_LOCK_WAIT, mode=0o600)
    try:
        lock.acquire()
    except Timeout:
        raise IssuerDown(f"Another Signoff process does not let go of {lock.lock_file}.") from None
    except OSError as error:
        raise InputError(f"Cannot lock {lock.lock_file}: {error.strerror}.") from None
    try:
        yield load(home)
    finally:
        lock.release()
