"""Cuts documentation into passages, and finds those that a query is about."""

import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing

from signoff.core.text import fenced_lines

_USUAL_LENGTH = 900


def split(text: str) -> Iterator[str]:
    """Split at headings, and at the next empty line once a passage is long. Each passage starts with its heading."""
    lines = text.splitlines()
    fenced = fenced_lines("\n".join(lines))
    heading = ""
    passage = ""
    for number, line in enumerate(lines):
        is_prose = number not in fenced
        is_heading = is_prose and re.match(r"#{1,6} ", line)
        if is_heading or (is_prose and not line.strip() and len(passage) > _USUAL_LENGTH):
            if passage.strip():
                yield f"{heading}\n{passage}".strip()
            heading = line if is_heading else heading
            passage = ""
        if not is_heading:
            passage += f"{line}\n"
    if passage.strip():
        yield f"{heading}\n{passage}".strip()


def best_first(query: str, texts: Sequence[str]) -> list[int]:
    """The positions of the texts that hold a word of the query, by BM25. Quotes keep a word from being an operator."""
    terms = " OR ".join(f'"{word}"' for word in re.findall(r"\w+", query))
    if not terms:
        return []
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("CREATE VIRTUAL TABLE texts USING fts5(text, tokenize='porter unicode61')")
        rows = ((position, text.encode(errors="replace").decode()) for position, text in enumerate(texts))
        database.executemany("INSERT INTO texts (rowid, text) VALUES (?, ?)", rows)
        return [
            row[0] for row in database.execute("SELECT rowid FROM texts WHERE texts MATCH ? ORDER BY rank", [terms])
        ]
