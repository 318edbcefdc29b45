"""Keeps an address that a stranger chose from leading into this machine or its network."""

import socket
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

import anyio
import httpx2 as httpx

from signoff.core.errors import SignoffError

_GLOBAL_UNICAST = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")


class RefusedError(SignoffError):
    """The address is not a public HTTPS one."""


def is_public(address: IPv4Address | IPv6Address) -> bool:
    if isinstance(address, IPv6Address):
        # These carry an IPv4 address, which is where the connection ends up.
        carried = IPv4Address(address.packed[-4:]) if address in _NAT64 else address.ipv4_mapped or address.sixtofour
        return is_public(carried) if carried else address in _GLOBAL_UNICAST and address.is_global
    return address.is_global and not address.is_multicast


async def checked_addresses(url: httpx.URL) -> list[str]:
    """Resolve the host, and refuse addresses that are not public.

    Connect to these and not to the name, which could resolve differently a second time.
    """
    if url.scheme != "https":
        raise RefusedError(f"The address on {url.host} was refused: it is not HTTPS.")
    found = await anyio.getaddrinfo(url.raw_host, url.port or 443, type=socket.SOCK_STREAM)
    addresses = list(dict.fromkeys(entry[4][0] for entry in found))
    if not addresses or not all(is_public(ip_address(address)) for address in addresses):
        raise RefusedError(f"{url.host} was refused: it is not a public address.")
    return addresses
