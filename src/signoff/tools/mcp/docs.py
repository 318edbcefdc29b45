"""The tool fetch_official_docs."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field

from signoff.core.errors import SignoffError
from signoff.tools.mcp import pages, passages
from signoff.tools.mcp.package import Package
from signoff.tools.mcp.replies import paragraphs, start_of, untrusted
from signoff.tools.mcp.versions import look_up

_LINKS_FOLLOWED = 3
_READING_SECONDS = 25  # which leaves time to answer from the README


@dataclass(frozen=True)
class Passage:
    source: str
    text: str


@dataclass
class Reading:
    found: list[Passage] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    def add(self, source: str, text: str) -> None:
        self.found += [Passage(source, passage) for passage in passages.split(text)]

    async def page(self, url: str, origin: str) -> pages.Page | None:
        try:
            page = await pages.read(url)
        except SignoffError as error:
            self.failures.append(f"Not read: {url}. {error}")
            return None
        moved = f", redirected from {url}" if page.url.partition("#")[0] != url.partition("#")[0] else ""
        self.add(f"{page.url} ({origin}{moved}, {page.provenance})", page.text)
        return page

    async def site(self, package: Package, query: str) -> None:
        """The first declared address that can be read. A front page seldom has the answer, but often links to it."""
        for kind, url in package.links:
            if front := await self.page(url, f"the package's {kind} link"):
                best = passages.best_first(query, [words for _, words in front.links])[:_LINKS_FOLLOWED]
                await asyncio.gather(*(self.page(front.links[n][0], f"linked from {front.url}") for n in best))
                return


async def excerpt(name: str, ecosystem: str, query: str, max_chars: int) -> str:
    package = await look_up(name, ecosystem)
    reading = Reading()
    try:
        await asyncio.wait_for(reading.site(package, query), _READING_SECONDS)
    except TimeoutError:
        reading.failures.append(f"Reading the site was given up after {_READING_SECONDS} seconds.")
    reading.add(f"the package's README on {package.index} ({package.provenance})", package.readme)
    if not reading.found:
        why = untrusted("\n".join(reading.failures)) if reading.failures else "It declares no address and no README."
        raise SignoffError(paragraphs(f"No documentation of {package.name} could be read.", why))
    matching = [reading.found[n] for n in passages.best_first(query, [passage.text for passage in reading.found])]
    parts = [f"Documentation of {package.name} ({ecosystem}). It may describe another version than the project uses."]
    if query and not matching:
        parts.append("Nothing that was read matches the query, so this is the start. Try other words.")
    quoted = paragraphs(_quote(matching or reading.found, max_chars), "\n".join(reading.failures))
    return paragraphs(*parts, untrusted(quoted))


def _quote(wanted: Sequence[Passage], room: int) -> str:
    by_source: dict[str, list[str]] = {}
    for passage in wanted:
        if room < 100:
            break
        by_source.setdefault(passage.source, []).append(text := start_of(passage.text, room))
        room -= len(text) + len("\n\n")
    return paragraphs(*(paragraphs(f"Source: {source}", *texts) for source, texts in by_source.items()))
