"""Who pays for a request: a key, or the ChatGPT plan that the user signed in with under our own name."""

from dataclasses import dataclass, field
from typing import Protocol

from signoff.config.addresses import is_openai
from signoff.config.home import Home
from signoff.config.secrets import openai_key
from signoff.core.errors import InputError, SignoffError
from signoff.core.text import digest
from signoff.providers.chatgpt.account import Account, IssuerDown
from signoff.providers.wire.faults import WireError


@dataclass(frozen=True)
class Access:
    token: str = field(repr=False)
    account: str


class Login(Protocol):
    name: str
    is_a_plan: bool

    async def access(self) -> Access: ...

    async def renew(self, refused: Access) -> bool:
        """Replace a refused token. Returns whether there is another to try."""


class Key:
    is_a_plan = False

    def __init__(self, key: str, name: str) -> None:
        self.name = name
        self._access = Access(key, digest(key))

    async def access(self) -> Access:
        return self._access

    async def renew(self, refused: Access) -> bool:
        return False


class PlanLogin:
    name = "your ChatGPT plan"
    is_a_plan = True

    def __init__(self, account: Account) -> None:
        self._account = account

    async def access(self) -> Access:
        try:
            return Access(*await self._account.access())
        except SignoffError as error:
            raise _as_wire_error(error) from None

    async def renew(self, refused: Access) -> bool:
        try:
            await self._account.renew(refused.token)
        except SignoffError as error:
            raise _as_wire_error(error) from None
        return True


def find_login(home: Home, url: str, key: str | None) -> Login:
    """Pick the key or the plan for this address.

    A sign-in comes before OPENAI_API_KEY, which may be there for another program. Both serve OpenAI alone.
    """
    shared_key = openai_key(url)
    if key and key != shared_key:
        return Key(key, "the key that you set for it")
    if (account := Account.find(home)) and account.resource.rstrip("/") == url:
        return PlanLogin(account)
    if shared_key:
        return Key(shared_key, "OPENAI_API_KEY")
    if is_openai(url):
        raise InputError("The stateful wire needs OPENAI_API_KEY, or a ChatGPT plan: `signoff login`.")
    return Key("none", "no key")  # a local server needs none


def _as_wire_error(error: SignoffError) -> WireError:
    return WireError(str(error), 503 if isinstance(error, IssuerDown) else 401)
