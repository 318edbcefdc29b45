"""A GET that is bounded in time and size. Its errors name only the host, since the rest may hold a secret."""

import asyncio
import ssl
from collections.abc import Iterator, Mapping
from contextlib import aclosing, contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from urllib.request import getproxies, proxy_bypass

import httpx2 as httpx

from signoff import __version__
from signoff.core.errors import SignoffError
from signoff.tools.mcp.addresses import checked_addresses

REQUEST_SECONDS = 15
MEGABYTE = 1024 * 1024
_CONNECT_SECONDS = 4
_MOST_REDIRECTS = 5
_HIGHEST_PORT = 65535


class UnavailableError(SignoffError):
    """The service gave no usable answer, and may do so later."""


@dataclass(frozen=True)
class Reply:
    url: httpx.URL
    status: int
    headers: httpx.Headers
    body: bytes

    @property
    def media_type(self) -> str:
        return self.headers.get("content-type", "").partition(";")[0].strip().lower()

    @property
    def text(self) -> str:
        kind = {"content-type": self.headers.get("content-type", "")}
        return httpx.Response(self.status, headers=kind, content=self.body, default_encoding="utf-8-sig").text

    def successful(self) -> "Reply":
        if self.status != httpx.codes.OK:
            status = f"{self.status} {httpx.codes.get_reason_phrase(self.status)}".strip()
            raise UnavailableError(f"{self.url.host} answered with HTTP {status}.")
        return self


async def get(
    address: httpx.URL | str,
    *,
    accept: str = "application/json",
    authorization: str = "",
    megabytes: int = 4,
    public_only: bool = False,
) -> Reply:
    first = url = httpx.URL(address)
    for _ in range(_MOST_REDIRECTS + 1):
        headers = {"Accept": accept, "User-Agent": f"signoff/{__version__}"}
        if authorization and same_origin(url, first):
            headers["Authorization"] = authorization
        with _explained(url.host):
            async with asyncio.timeout(REQUEST_SECONDS):
                reply = await _ask(url.copy_with(userinfo=b""), headers, megabytes, public_only)
            if not (httpx.codes.is_redirect(reply.status) and "location" in reply.headers):
                return reply
            url = url.join(reply.headers["location"])
    raise UnavailableError(f"{first.host} redirected more than {_MOST_REDIRECTS} times.")


def same_origin(one: httpx.URL, other: httpx.URL) -> bool:
    return (one.scheme, one.netloc) == (other.scheme, other.netloc)


@contextmanager
def parsing_reply(reply: Reply) -> Iterator[None]:
    """Report a reply of the wrong shape as an outage. A captive portal answers every request with its own page."""
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, httpx.InvalidURL):
        raise UnavailableError(f"{reply.url.host} answered in a form that could not be read.") from None


async def _ask(url: httpx.URL, headers: Mapping[str, str], megabytes: int, public_only: bool) -> Reply:
    if not 0 <= (url.port or 0) <= _HIGHEST_PORT:
        raise httpx.InvalidURL("There is no such port.")
    *earlier, last = await checked_addresses(url) if public_only else [url.host]
    for host in earlier:
        with suppress(httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError):
            return await _ask_at(host, url, headers, megabytes)
    return await _ask_at(last, url, headers, megabytes)


async def _ask_at(host: str, url: httpx.URL, headers: Mapping[str, str], megabytes: int) -> Reply:
    """Send the request to one host. The certificate must be for the name in `url`, whichever host is connected to."""
    request = httpx.Request("GET", url.copy_with(host=host), headers={**headers, "Host": url.netloc.decode()})
    request.headers["Accept-Encoding"] = "gzip"
    request.extensions["sni_hostname"] = url.raw_host.decode()
    body = bytearray()
    async with _client(url) as client, aclosing(await client.send(request, stream=True)) as response:
        async for chunk in response.aiter_bytes():
            body += chunk
            if len(body) > megabytes * MEGABYTE:
                raise UnavailableError(f"The answer of {url.host} is larger than the limit of {megabytes} MB.")
    return Reply(url, response.status_code, response.headers, bytes(body))


def _client(url: httpx.URL) -> httpx.AsyncClient:
    """Make the HTTP client.

    We pick the proxy, since the client would match NO_PROXY against the checked address and not the name.
    """
    proxies = {} if proxy_bypass(url.netloc.decode()) else getproxies()
    if (proxy := proxies.get(url.scheme) or proxies.get("all")) and "://" not in proxy:
        proxy = f"http://{proxy}"
    timeout = httpx.Timeout(None, connect=_CONNECT_SECONDS)
    try:
        return httpx.AsyncClient(proxy=proxy, verify=_trust(), trust_env=False, timeout=timeout)
    except (ImportError, ValueError, httpx.InvalidURL):
        raise UnavailableError("The configured proxy cannot be used. It must be an HTTP or HTTPS proxy.") from None


@cache
def _trust() -> ssl.SSLContext:
    return httpx.create_ssl_context()


@contextmanager
def _explained(host: str) -> Iterator[None]:
    try:
        yield
    except (TimeoutError, httpx.TimeoutException):
        raise UnavailableError(f"{host} did not answer in time. This machine may be offline.") from None
    except httpx.ProxyError:
        raise UnavailableError(f"The proxy refused the connection to {host}.") from None
    except (httpx.ConnectError, OSError) as error:
        if "certificate" in str(error).lower():
            raise UnavailableError(f"The certificate of {host} could not be verified.") from None
        raise UnavailableError(f"{host} cannot be reached. This machine may be offline.") from None
    except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
        raise UnavailableError(f"The request to {host} failed ({type(error).__name__}).") from None
