"""The shapes of an address of Azure OpenAI."""

import re
from urllib.parse import urlsplit

_HOST = re.compile(r".+\.(?:openai|cognitiveservices|services\.ai)\.azure\.(?:com|us|cn)")
_API_VERSION = re.compile(r"api-version=[\w.-]+")
_OPENAI_PATH = re.compile(r"/openai(?:/.*)?$")


def is_api_version(query: str) -> bool:
    """Whether a query only names a version of the API, as Azure's older addresses do."""
    return bool(_API_VERSION.fullmatch(query))


def current_address(url: str) -> str:
    """The address of the same Azure resource that needs no version. Any other address stays as it is."""
    parts = urlsplit(url)
    if not (is_api_version(parts.query) or _HOST.fullmatch(parts.hostname or "")):
        return url
    if parts.path in ("", "/models") or (_OPENAI_PATH.search(parts.path) and not parts.path.endswith("/openai/v1")):
        above = _OPENAI_PATH.sub("", parts.path).removesuffix("/models")
        parts = parts._replace(path=f"{above}/openai/v1")
    return parts._replace(query="").geturl()
