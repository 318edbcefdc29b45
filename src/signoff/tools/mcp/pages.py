"""A public web page as Markdown, with the links that stay on its site."""

import posixpath
import re
from contextlib import suppress

import httpx2 as httpx
from anyio import to_thread
from bs4 import BeautifulSoup, Tag
from markdownify import MarkdownConverter

from signoff.core.text import one_line
from signoff.tools.mcp import fetch
from signoff.tools.mcp.cache import Fetched, cached

_LONGEST_TEXT = 500_000
_MOST_LINKS = 1000
_CONTENT = ("article.markdown-body", "main", "[role=main]", "body")
_FURNITURE = "head, script, style, template, svg, nav, footer, button, [hidden], [role=navigation], a.headerlink"


class Page(Fetched):
    url: str
    text: str
    links: tuple[tuple[str, str], ...] = ()
    """Each address, and the words that lead to it."""


class _Converter(MarkdownConverter):
    def convert_pre(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        """Fence a block of code.

        The library's fence has three backticks, even around code that holds such a fence itself.
        """
        fence = max(["``", *re.findall(r"`{3,}", text)]) + "`"
        code = text.strip("\n")
        return f"\n\n{fence}\n{code}\n{fence}\n\n"


async def read(url: str) -> Page:
    return await cached(Page, url, lambda: _fetch(url))


def as_markdown(html: Tag | str) -> str:
    converter = _Converter(
        heading_style="ATX", strip=["a", "img", "em"], escape_underscores=False, escape_asterisks=False
    )
    text = converter.convert(html) if isinstance(html, str) else converter.convert_soup(html)
    return re.sub(r"\n{3,}", "\n\n", text).strip()


async def _fetch(url: str) -> Page:
    reply = (await fetch.get(url, accept="text/html, text/markdown, text/plain", public_only=True)).successful()
    with fetch.parsing_reply(reply):
        page = await to_thread.run_sync(_parse, reply, abandon_on_cancel=True)
    if not page.text:
        raise fetch.UnavailableError(f"The page on {reply.url.host} has no text. It may need JavaScript.")
    return page


def _parse(reply: fetch.Reply) -> Page:
    if reply.media_type in ("text/plain", "text/markdown"):
        return Page(url=str(reply.url), text=reply.text.strip()[:_LONGEST_TEXT])
    if reply.media_type not in ("text/html", "application/xhtml+xml"):
        raise fetch.UnavailableError(f"The page on {reply.url.host} is neither HTML nor text.")
    soup = BeautifulSoup(reply.text, "html.parser")
    links = _links_below(reply.url, soup)
    for element in soup.select(_FURNITURE):
        element.extract()
    content = next((found for selector in _CONTENT if (found := soup.select_one(selector))), soup)
    return Page(url=str(reply.url), text=as_markdown(content)[:_LONGEST_TEXT], links=links)


def _links_below(page: httpx.URL, soup: BeautifulSoup) -> tuple[tuple[str, str], ...]:
    """The page's links into its own folder. On a shared host, the rest belongs to other people."""
    is_file = page.path.endswith((".html", ".htm"))
    folder = (posixpath.dirname(page.path) if is_file else page.path).rstrip("/") + "/"
    links: dict[str, str] = {}
    for anchor in soup.select("a[href]", limit=5 * _MOST_LINKS):
        with suppress(httpx.InvalidURL, ValueError):
            url = page.join(str(anchor["href"])).copy_with(fragment=None, query=None, userinfo=b"")
            is_below = fetch.same_origin(url, page) and posixpath.normpath(url.path).startswith(folder)
            if is_below and url.path != page.path:
                words = links.get(str(url), url.path.removeprefix(folder))
                links[str(url)] = one_line(f"{words} {anchor.get_text(' ')}", 500)
    return tuple(links.items())[:_MOST_LINKS]
