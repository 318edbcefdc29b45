"""Decides what in a variable is a secret. Redaction, the queue and the sandbox all ask here."""

import os
import re

from signoff.config.token_shapes import find_tokens

# These match a name in capitals, with `_` between its words.
_SECRET_NAME = re.compile(
    r"(?:TOKEN|SECRETS?|PASSWORD|PASSWD|PASSPHRASE|CREDENTIALS?|(?:API|ACCESS|PRIVATE)_?KEYS?|SSHPASS)\d*(?:_|$)"
    r"|(?:^|_)(?:PAT|PASS|CREDS|COOKIE|JWT|BEARER|WEBHOOK|AUTHORIZATION)\d*(?:_|$)|_PWD?(?:_|$)"
)
_OFTEN_SECRET_NAME = re.compile(r"(?:KEY|(?:^|_)(?:KEYS|AUTH|HEADERS?|DSN|SALT))\d*(?:_|$)")
_DESCRIBES_A_SECRET = re.compile(
    r"(?<!WEBHOOK)_(?:URL|URI)$|^GIT_CONFIG_KEY_\d+$"
    r"|_(?:FILE|PATH|DIR|HOME|SOCK|ENV|ENDPOINT|HOST|PORT|DOMAIN|NAME|USER|USERNAME|TYPE|MODE|METHOD|PROVIDER|BACKEND"
    r"|HELPER|STORE|ALGORITHM|TTL|TIMEOUT|EXPIRY|EXPIRATION|LIFETIME|LENGTH|LIMIT|SECONDS|MINUTES|DAYS)$"
)
_SWITCH = re.compile(r"true|false|yes|no|on|off|\d{1,2}", re.IGNORECASE)
_EMBEDDED = (
    re.compile(r"://[^/:@\s]*:([^/\s]+)@"),
    re.compile(r"https?://([^/:@\s]+):?@"),  # a token in the place of a user's name
    re.compile(r"(?i)authorization\W{1,4}(?:basic|bearer|token)(?: |%20)([^\s\"',]+)"),
    # A connection string, a query, a command's option or JSON. A value in braces or after `$` is only a reference.
    re.compile(
        r"(?i)(?:(?:api|access|account|private)[_-]?key|token|secret|password|\bpwd|\bsig)"
        r"(?:=|[\"']\s*:)\s*[\"']?(?![{$])([^\s\"'&;,]+)"
    ),
)
# A shorter run of letters is a word such as "postgres", which ordinary text is full of.
_SHORTEST, _SHORTEST_WORD = 8, 12
_LONGER_THAN_A_NAME = 24


def secrets_in(name: str, value: str) -> list[str]:
    """The parts of a variable's value that are secret: by its name, by their place in it, or by their shape."""
    value = value.strip()
    if not value or is_path(value):
        return []
    parts = [part for pattern in _EMBEDDED for part in pattern.findall(value)] + find_tokens(value)
    if _is_named_as_secret(name, value):
        parts.append(value)
    return parts


def is_secret(name: str, value: str) -> bool:
    return bool(secrets_in(name, value))


def is_distinctive(secret: str) -> bool:
    """Whether other text that holds these characters can be taken to hold the secret."""
    return len(secret) >= (_SHORTEST_WORD if secret.isalpha() else _SHORTEST)


def is_path(value: str) -> bool:
    """Whether it names a place on this machine, or a list of them. A key can start with `/` or `~` too."""
    if "://" in value or "\0" in value:
        return False
    for entry in value.split(os.pathsep):
        path = os.path.expanduser(entry)
        folder = os.path.dirname(path)
        is_below_the_top = folder != os.path.dirname(folder)
        if os.path.isabs(path) and (os.path.exists(path) or (is_below_the_top and os.path.isdir(folder))):
            return True
    return False


def _is_named_as_secret(name: str, value: str) -> bool:
    name = re.sub(r"(?<=[a-z])(?=[A-Z])|\W", "_", name).upper()
    if _DESCRIBES_A_SECRET.search(name) or _SWITCH.fullmatch(value):
        return False
    if _SECRET_NAME.search(name):
        return True
    # SORT_KEY=created_at is no secret.
    looks_random = any(map(str.isdigit, value)) or len(value) >= _LONGER_THAN_A_NAME
    return looks_random and bool(_OFTEN_SECRET_NAME.search(name))
