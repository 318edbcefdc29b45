"""The tool search_docstrings."""

import re
import time
from collections.abc import Iterator
from pathlib import Path

from signoff.checks.syntax.tree import is_code, parse
from signoff.config.files import read_text
from signoff.core.errors import InputError
from signoff.core.text import count, some
from signoff.tools.mcp.definitions import Definition, definitions, module_name
from signoff.tools.mcp.folders import own_files, project_folder
from signoff.tools.mcp.replies import paragraphs, start_of, untrusted

SEARCH_SECONDS = 20
_MOST_SHOWN = 10
_ROOM = 16_000


def search(target: str, codebase_path: str) -> str:
    root = project_folder(codebase_path)
    notes = list[str]()
    if not (words := re.findall(r"[\w$]+", target)):
        raise InputError("The target holds no name or word to search for.")
    ranked = [(rank, found) for found in _candidates(root, words, notes) if (rank := _rank(found, words)) is not None]
    best = [found for _, found in sorted(ranked, key=lambda pair: (pair[0], not pair[1].doc))[:_MOST_SHOWN]]
    if not best:
        advice = "For an installed library, give its own folder as codebase_path."
        return paragraphs(f"No definition in {root} matches {target!r}. {advice}", *notes)
    entries = (_entry(found, _ROOM // len(best)) for found in best)
    shown = f"These are the best {len(best)}; a dotted name narrows it." if len(ranked) > len(best) else ""
    heading = f"Found {count(len(ranked), 'definition')} in {root}. {shown}".strip()
    return paragraphs(heading, *notes, untrusted(paragraphs(*entries)))


def _entry(found: Definition, room: int) -> str:
    return f"## {found.name} ({found.place})\n{found.signature}\n{start_of(found.doc, room) or '(undocumented)'}"


def _candidates(root: Path, words: list[str], notes: list[str]) -> Iterator[Definition]:
    deadline = time.monotonic() + SEARCH_SECONDS
    unread = []
    for file in own_files(root):
        path = file.relative_to(root).as_posix()
        parsed_as = path.removesuffix("i") if path.endswith(".pyi") else path
        if not is_code(parsed_as) or path.endswith(".min.js"):
            continue
        if time.monotonic() > deadline:
            notes.append(f"The search stopped after {SEARCH_SECONDS} seconds. Give a smaller folder to see the rest.")
            break
        try:
            text = read_text(file).replace("\r\n", "\n")
        except InputError:
            unread.append(repr(path))
            continue
        module = _module(root, parsed_as)
        lowered = text.lower()
        may_match = all(word.lower() in lowered or word.lower() in module.lower() for word in words)
        if may_match and (source := parse(parsed_as, text.encode())):
            yield from definitions(source, module, path, words[-1])
    if unread:
        notes.append(f"Not searched, being unreadable, over 1 MB or not UTF-8: {some(unread)}.")


def _module(root: Path, path: str) -> str:
    """The module's name as it is imported. The folder's own name is part of it only if the folder is a package."""
    is_package = (root / "__init__.py").exists() or "node_modules" in root.parts
    return module_name(f"{root.name}/{path}" if is_package else path.removeprefix("src/")) or root.name


def _rank(found: Definition, words: list[str]) -> int | None:
    """How well a definition matches the words. Lower is better."""
    dotted = "." + ".".join(words)
    lowered = [word.lower() for word in words]
    name = found.name.lower()
    own_name = found.name.lower().rpartition(".")[2]
    is_in_scope = all(word in name for word in lowered)
    ways_to_match = (
        found.name.endswith(dotted),
        is_in_scope and own_name == lowered[-1],  # also a name that its package exports from a module further down
        is_in_scope and lowered[-1] in own_name,
        all(word in f"{own_name} {found.doc}".lower() for word in lowered),
    )
    return ways_to_match.index(True) if any(ways_to_match) else None
