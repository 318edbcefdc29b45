"""The tool search_package_examples."""

import asyncio
import json
import math
import time
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from html import unescape
from typing import Any

import httpx2 as httpx

from signoff.core.errors import SignoffError
from signoff.core.text import one_line
from signoff.tools.mcp import fetch
from signoff.tools.mcp.cache import Fetched, cached
from signoff.tools.mcp.pages import as_markdown
from signoff.tools.mcp.replies import paragraphs, start_of, untrusted

STACK_EXCHANGE = "https://api.stackexchange.com/2.3"
REAL_PYTHON = "https://realpython.com/search/api/v1/"
_ROOM_FOR_ANSWERS = 12_000
_quiet_until: dict[str, float] = {}


class Results(Fetched):
    entries: tuple[str, ...]


async def search(query: str, most: int) -> str:
    sites = {"Stack Overflow": _stack_overflow, "Real Python": _real_python}
    outcomes = await asyncio.gather(*(_section(site, ask, query, most) for site, ask in sites.items()))
    sections = untrusted(paragraphs(*(text for _, text in outcomes)))
    if not any(answered for answered, _ in outcomes):
        raise SignoffError(paragraphs("Neither site could be searched.", sections))
    return paragraphs(
        "Community advice, and not official documentation. It may be wrong or out of date: mind the dates, and check "
        "it against the version in use. Stack Overflow's text and code are under CC BY-SA.",
        sections,
    )


async def _section(site: str, ask: Callable[[str, int], Awaitable[Results]], query: str, most: int) -> tuple[bool, str]:
    try:
        results = await cached(Results, f"{site} {most} {query}", lambda: ask(query, most))
    except fetch.UnavailableError as error:
        return False, f"{site} could not be searched. {error}"
    entries = results.entries or ("Nothing was found. Fewer words may find more.",)
    return True, paragraphs(f"# {site} ({results.provenance})", *entries)


async def _stack_overflow(query: str, most: int) -> Results:
    reply = await _stack_exchange("search", "advanced", q=query, sort="relevance", answers=1, pagesize=most)
    with fetch.parsing_reply(reply):
        if not (questions := json.loads(reply.body)["items"][:most]):
            return Results(entries=())
        ids = ";".join(str(int(question["question_id"])) for question in questions)
        reply = await _stack_exchange("questions", f"{ids}/answers", sort="votes", filter="withbody", pagesize=100)
        answers = json.loads(reply.body)["items"]
        room = min(3000, _ROOM_FOR_ANSWERS // len(questions))
        return Results(entries=tuple(_thread(question, answers, room) for question in questions))


async def _stack_exchange(method: str, rest: str, **parameters: str | int) -> fetch.Reply:
    """Call Stack Exchange's API.

    An answer may ask for a pause before the same method is called again. To ignore that gets the address banned.
    """
    if (pause := _quiet_until.get(method, 0) - time.monotonic()) > 0:
        raise fetch.UnavailableError(f"It asked for a pause. Try again in {math.ceil(pause)} seconds.")
    everything = {"site": "stackoverflow", "order": "desc", **parameters}
    reply = await fetch.get(httpx.URL(f"{STACK_EXCHANGE}/{method}/{rest}", params=everything))
    if reply.media_type == "application/json":
        with fetch.parsing_reply(reply):
            wrapper = json.loads(reply.body)
            _quiet_until[method] = time.monotonic() + wrapper.get("backoff", 0)
            if "error_id" in wrapper:
                raise fetch.UnavailableError(f"It answered: {one_line(unescape(wrapper['error_message']), 200)}")
    return reply.successful()


def _thread(question: dict[str, Any], answers: list[dict[str, Any]], room: int) -> str:
    heading = f"## {one_line(unescape(question['title']), 200)}\n{question['link']}"
    own = [answer for answer in answers if answer["question_id"] == question["question_id"]]
    if not own:
        return heading
    # An accepted answer is the asker's choice at the time. Votes go on following what works.
    best = max(own, key=lambda answer: (answer["score"], answer["is_accepted"]))
    author = one_line(unescape(best.get("owner", {}).get("display_name", "a former user")))
    date = datetime.fromtimestamp(best.get("last_edit_date") or best["creation_date"], UTC)
    accepted = ", accepted" if best["is_accepted"] else ""
    rating = f"score {best['score']}{accepted}, last changed {date:%Y-%m-%d}"
    return f"{heading}\nTop answer, by {author} ({rating}):\n{start_of(as_markdown(best['body']), room)}"


async def _real_python(query: str, most: int) -> Results:
    """Search Real Python.

    The site's own search box uses this address. It has no documentation, so only titles and links are relied on.
    """
    url = httpx.URL(REAL_PYTHON, params={"q": query, "kind": "article", "limit": most})
    reply = (await fetch.get(url)).successful()
    with fetch.parsing_reply(reply):
        articles = json.loads(reply.body)["results"][:most]
        return Results(entries=tuple(f"## {one_line(unescape(a['title']))}\n{url.join(a['url'])}" for a in articles))
