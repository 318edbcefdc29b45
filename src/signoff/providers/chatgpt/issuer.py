"""Requests to the issuer of the tokens, and what its answers mean."""

import time
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any
from urllib.parse import urlencode, urlsplit

import httpx2
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError
from tenacity import retry, retry_if_exception_type, stop_after_attempt, wait_exponential

from signoff import __version__
from signoff.core.errors import SignoffError
from signoff.core.redact import Redactor
from signoff.core.text import harmless, one_line

_TIMEOUT = 30
_SECRET_FIELDS = ("code", "code_verifier", "refresh_token", "token")
_tls = cache(httpx2.create_ssl_context)  # loading the certificates takes a tenth of a second


class IssuerDown(SignoffError):  # noqa: N818
    """A failure that may pass. The tokens are kept."""


class RefusalError(SignoffError):
    def __init__(self, text: str, code: str) -> None:
        super().__init__(text)
        self.code = code


def checked_address(address: str) -> str:
    """Return the address if it is safe for tokens. Tokens travel in the clear only within this machine."""
    parts = urlsplit(address)
    is_local = parts.scheme == "http" and parts.hostname in ("127.0.0.1", "::1", "localhost")
    if not (is_local or parts.scheme == "https") or not parts.hostname or parts.port == 0:
        raise ValueError("not an address for tokens")
    return address.rstrip("/")


Address = Annotated[str, AfterValidator(checked_address)]
# An HTTP library would quote a token that does not fit in a header.
_Token = Annotated[str, Field(pattern=r"^[!-~]+$")]


class Tokens(BaseModel):
    model_config = ConfigDict(frozen=True, hide_input_in_errors=True)

    access: _Token = Field(repr=False)
    refresh: _Token | None = Field(repr=False)
    expires_at: float


class Grant(BaseModel):
    """The token endpoint's answer. Little is required, since a rejected answer takes the rotated token with it."""

    model_config = ConfigDict(frozen=True, hide_input_in_errors=True)

    access_token: _Token = Field(repr=False)
    refresh_token: _Token | None = Field(default=None, repr=False)
    id_token: str | None = Field(default=None, repr=False)
    expires_in: float = Field(default=3600, allow_inf_nan=False)
    scope: str | None = None

    def tokens(self, earlier_refresh: str | None = None) -> Tokens:
        refresh = self.refresh_token or earlier_refresh
        return Tokens(access=self.access_token, refresh=refresh, expires_at=time.time() + self.expires_in)


@dataclass(frozen=True)
class Issuer:
    url: str

    def authorization_url(self, query: dict[str, str]) -> str:
        return f"{self.url}/api/accounts/authorize?{urlencode(query)}"

    def grant(self, **form: str) -> Grant:
        try:
            return Grant.model_validate(_object_in(self._send(f"{self.url}/api/accounts/oauth/token", form)))
        except ValidationError:
            raise IssuerDown(f"{self.url} answered with no usable token.") from None

    def signing_keys(self) -> dict[str, Any]:
        return _object_in(self._send(self._discover("jwks_uri")))

    @retry(
        retry=retry_if_exception_type(IssuerDown), stop=stop_after_attempt(3), wait=wait_exponential(0.25), reraise=True
    )
    def revoke(self, client_id: str, refresh_token: str) -> None:
        form = {"token": refresh_token, "token_type_hint": "refresh_token", "client_id": client_id}
        self._send(self._discover("revocation_endpoint"), form)

    def _discover(self, name: str) -> str:
        endpoint = _object_in(self._send(f"{self.url}/.well-known/openid-configuration")).get(name)
        if not isinstance(endpoint, str) or not endpoint.startswith(f"{self.url}/"):
            raise SignoffError(f"{self.url} names no {name} at its own address.")
        return endpoint

    def _send(self, url: str, form: dict[str, str] | None = None) -> httpx2.Response:
        try:
            with _client(url) as client:
                response = client.post(url, data=form) if form else client.get(url)
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise IssuerDown(f"{self.url} cannot be reached: {quoted(str(error)) or type(error).__name__}") from None
        if not response.is_success:
            raise self._failure(response, form or {})
        return response

    def _failure(self, response: httpx2.Response, form: dict[str, str]) -> SignoffError:
        (code, description) = _oauth_error(response)
        status = response.status_code
        redactor = Redactor()
        redactor.add(*map(form.get, _SECRET_FIELDS))
        text = f"{self.url} answered {quoted(redactor.text(f'{status} {code} {description}')).rstrip('.')}."
        # An answer with no code is from something on the way, such as a proxy.
        if not code or status in (408, 429) or status >= 500:
            return IssuerDown(text)
        return RefusalError(text, code)


def _client(url: str) -> httpx2.Client:
    """Make the HTTP client.

    It follows no redirect, and shows plain HTTP to no proxy, so a token reaches the issuer alone.
    """
    headers = {"User-Agent": f"signoff/{__version__}", "Accept": "application/json"}
    try:
        return httpx2.Client(headers=headers, timeout=_TIMEOUT, verify=_tls(), trust_env=url.startswith("https:"))
    except (ImportError, OSError, ValueError) as error:
        raise SignoffError(f"The proxy or certificate variables cannot be used ({type(error).__name__}).") from None


def quoted(text: str) -> str:
    """The issuer's words, fit for a message."""
    return one_line(harmless(text), 300)


def _oauth_error(response: httpx2.Response) -> tuple[str, str]:
    """The code and its description, in OAuth's shape or in that of OpenAI's API."""
    body = _object_in(response)
    if isinstance(error := body.get("error"), dict):
        return str(error.get("code") or ""), str(error.get("message") or "")
    return str(error or ""), str(body.get("error_description") or "")


def _object_in(response: httpx2.Response) -> dict[str, Any]:
    with suppress(ValueError):
        if isinstance(body := response.json(), dict):
            return body
    return {}
