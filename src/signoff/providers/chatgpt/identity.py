"""Checks that an ID token is the issuer's answer to this very sign-in."""

from dataclasses import dataclass

import jwt

from signoff.core.errors import SignoffError
from signoff.providers.chatgpt.issuer import Issuer, quoted

_CLOCK_SKEW = 120


@dataclass(frozen=True)
class Identity:
    subject: str
    email: str


def verified_identity(id_token: str, issuer: Issuer, client_id: str, nonce: str) -> Identity:
    try:
        key_id = jwt.get_unverified_header(id_token).get("kid", "")
        claims = jwt.decode(
            id_token,
            jwt.PyJWKSet.from_dict(issuer.signing_keys())[key_id],
            algorithms=["RS256"],
            audience=client_id,
            issuer=issuer.url,
            leeway=_CLOCK_SKEW,
            options={"require": ["exp", "sub"]},
        )
    except KeyError:
        raise _invalid("its key is not among the issuer's") from None
    except jwt.PyJWTError as error:
        raise _invalid(quoted(str(error))) from None
    if claims.get("nonce") != nonce or claims.get("azp", client_id) != client_id:
        raise _invalid("it belongs to another sign-in")
    return Identity(claims["sub"], quoted(str(claims.get("email") or "")))


def _invalid(why: str) -> SignoffError:
    return SignoffError(f"The ID token is not valid: {why}. Check this machine's clock, and run `signoff login` again.")
