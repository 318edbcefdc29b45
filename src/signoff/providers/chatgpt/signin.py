"""Signing in, which registers Signoff with the account the first time, and signing out."""

import os
from base64 import urlsafe_b64encode
from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256
from secrets import token_urlsafe
from uuid import UUID, uuid4

from signoff.config.files import read_text, write_text
from signoff.config.home import Home
from signoff.config.settings import OPENAI_URL
from signoff.core.errors import InputError, SignoffError
from signoff.providers.chatgpt.callback import Callback, listening
from signoff.providers.chatgpt.credentials import PLAN_SCOPE, SavedLogin, load, locked, save
from signoff.providers.chatgpt.identity import verified_identity
from signoff.providers.chatgpt.issuer import Grant, Issuer, RefusalError, checked_address, quoted

_UNREGISTERED = "dynamic_agent_client"
_SCOPES = f"openid profile email offline_access resource.invoke {PLAN_SCOPE}"
_SWITCH = "`signoff login --switch` registers Signoff anew, with any account."

Invite = Callable[[str, Callback], None]
"""Sends the user to an address, from which their browser comes to the callback."""


def chosen_addresses() -> tuple[str, str]:
    """The issuer and the resource. Only a sign-in looks at the variables; from then on, what is stored counts."""
    return (
        _address_in("SIGNOFF_CHATGPT_ISSUER", "https://auth.openai.com"),
        _address_in("SIGNOFF_CHATGPT_RESOURCE", OPENAI_URL),
    )


def sign_in(home: Home, issuer: str, resource: str, invite: Invite, *, switch: bool = False) -> SavedLogin:
    """Sign in through the browser, and store the tokens.

    An earlier sign-in stays in force until this one has proved valid.
    """
    home.create()
    stored = load(home)
    known = stored if stored and stored.issuer == issuer and not switch else None
    attempt = _Attempt(Issuer(issuer), resource, known)
    with listening() as callback:
        invite(attempt.authorization_url(callback, _host_id(home)), callback)
        answer = callback.answer()
    registration = attempt.registration(answer)
    with locked(home) as stored:
        if not (stored and stored.subject):  # if the rest fails, the next try need not register again
            save(home, registration)
    signed_in = attempt.redeem(registration, answer["code"], callback.url)
    with locked(home) as replaced:
        save(home, signed_in)
    # With the same client, a revocation might end the new session too.
    if replaced and replaced.client_id != signed_in.client_id:
        with suppress(SignoffError):
            _revoke(replaced)
    return signed_in


def sign_out(home: Home) -> bool:
    """Delete the tokens, even if the issuer does not confirm their end. Returns whether anyone was signed in."""
    home.create()
    with locked(home) as stored:
        if not (stored and stored.tokens):
            return False
        try:
            _revoke(stored)
        except SignoffError as error:
            save(home, stored.without_tokens())
            raise SignoffError(
                "The tokens are deleted here, but their revocation is not confirmed, "
                f"so disconnect Signoff in ChatGPT's settings. {error}"
            ) from None
        save(home, stored.without_tokens())
    return True


class _Attempt:
    def __init__(self, issuer: Issuer, resource: str, known: SavedLogin | None) -> None:
        self._issuer = issuer
        self._resource = resource
        self._known = known
        self._nonce = token_urlsafe(32)
        self._verifier = token_urlsafe(64)

    def authorization_url(self, callback: Callback, host_id: str) -> str:
        query = {
            **self._client_fields(),
            "ext_agent_host_id": host_id,
            "response_type": "code",
            "redirect_uri": callback.url,
            "scope": _SCOPES,
            "resource": self._resource,
            "state": callback.state,
            "nonce": self._nonce,
            "code_challenge_method": "S256",
            "code_challenge": urlsafe_b64encode(sha256(self._verifier.encode()).digest()).decode().rstrip("="),
        }
        return self._issuer.authorization_url(query)

    def _client_fields(self) -> dict[str, str]:
        """The fields that identify us to the issuer.

        The optional `id_token_hint` is left out, because the address is printed.
        """
        if not (known := self._known):
            return {"client_id": _UNREGISTERED, "agent_name_hint": "Signoff"}
        fields = {"client_id": known.client_id}
        if known.email:
            fields["login_hint"] = known.email
        if known.subject and not known.may_use_plan:  # a returning user is not asked otherwise
            fields["prompt"] = "consent"
        return fields

    def registration(self, answer: dict[str, str]) -> SavedLogin:
        if answer.get("error") == "access_denied":
            raise SignoffError("The sign-in was declined. Run `signoff login` again, or use an API key.")
        if "error" in answer or "code" not in answer:
            words = quoted(f"{answer.get('error', 'no code')} {answer.get('error_description', '')}").rstrip(".")
            raise SignoffError(f"The sign-in failed: {words}. {_SWITCH}")
        expected = self._known.client_id if self._known else None
        client_id = answer.get("client_id", expected)
        if not client_id or client_id == _UNREGISTERED:
            raise SignoffError("The issuer did not finish registering Signoff. Run `signoff login` again.")
        if expected and client_id != expected:
            raise SignoffError(f"The answer is for another registration than the saved one. {_SWITCH}")
        return SavedLogin(issuer=self._issuer.url, resource=self._resource, client_id=client_id)

    def redeem(self, registration: SavedLogin, code: str, redirect_uri: str) -> SavedLogin:
        grant = self._exchange(registration.client_id, code, redirect_uri)
        who = verified_identity(grant.id_token or "", self._issuer, registration.client_id, self._nonce)
        if self._known and self._known.subject not in ("", who.subject):
            raise SignoffError(f"That is another ChatGPT account than the saved one. {_SWITCH}")
        granted = {"scopes": tuple((grant.scope or "").split()), "tokens": grant.tokens()}
        return registration.model_copy(update={"subject": who.subject, "email": who.email, **granted})

    def _exchange(self, client_id: str, code: str, redirect_uri: str) -> Grant:
        try:
            return self._issuer.grant(
                grant_type="authorization_code",
                client_id=client_id,
                code=code,
                code_verifier=self._verifier,
                redirect_uri=redirect_uri,
                resource=self._resource,
            )
        except RefusalError as error:
            raise SignoffError(f"{error} Run `signoff login` again. {_SWITCH}") from None


def _revoke(credentials: SavedLogin) -> None:
    if credentials.tokens and credentials.tokens.refresh:
        Issuer(credentials.issuer).revoke(credentials.client_id, credentials.tokens.refresh)


def _host_id(home: Home) -> str:
    """This machine's id. It is kept apart from the tokens, which may be moved to another machine."""
    file = home.state / "chatgpt-host"
    with locked(home):
        with suppress(InputError, ValueError):
            return UUID(read_text(file).strip()).urn
        write_text(file, made := uuid4().urn, private=True)
        return made


def _address_in(variable: str, default: str) -> str:
    try:
        return checked_address(os.environ.get(variable, "").strip() or default)
    except ValueError:
        raise InputError(f"{variable} must be an https:// address, or an http:// one on this machine.") from None
