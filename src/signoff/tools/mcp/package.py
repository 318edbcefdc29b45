"""What an index knows of a package, in one form for both ecosystems."""

import re
from collections.abc import Mapping
from contextlib import suppress

import httpx2 as httpx

from signoff.core.record import Record
from signoff.core.text import one_line
from signoff.tools.mcp.cache import Fetched

LONGEST_README = 100_000
_LINK_KINDS = {
    "Documentation": r"doc(?!ker)|manual|reference|guide",
    "Homepage": r"home|website",
    "Source": r"source|repo(?!rt)|^code$|github$|gitlab$",
    "Changelog": r"change|release|history|news",
}


class PackageRelease(Record):
    version: str
    date: str = ""
    withdrawn: str = ""
    """That it was yanked or deprecated, and why."""


class Package(Fetched):
    name: str
    index: str
    latest: PackageRelease
    releases: tuple[PackageRelease, ...]
    """Newest first."""
    summary: str = ""
    needs: str = ""
    status: str = ""
    """Set if the whole project was archived, deprecated or quarantined."""
    links: tuple[tuple[str, str], ...] = ()
    readme: str = ""


def useful_links(declared: Mapping[str, object]) -> tuple[tuple[str, str], ...]:
    """The first web address of each kind, with the documentation first."""
    usable = [(label.lower(), url) for label, address in declared.items() if (url := _web_address(address))]
    found = {kind: [url for label, url in usable if re.search(words, label)] for kind, words in _LINK_KINDS.items()}
    return tuple((kind, urls[0]) for kind, urls in found.items() if urls)


def withdrawal(how: str, reason: object) -> str:
    return f"{how}: {one_line(reason, 200)}" if isinstance(reason, str) and reason else how


def _web_address(declared: object) -> str:
    with suppress(httpx.InvalidURL, ValueError):
        url = httpx.URL(str(declared).strip().removeprefix("git+").removesuffix(".git"))
        if url.scheme in ("http", "https") and url.host and len(str(url)) <= 500:
            return str(url.copy_with(userinfo=b""))
    return ""
