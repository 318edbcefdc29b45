"""Has the judge's model turn a draft into a protocol with real checks."""

import asyncio
import re
from itertools import accumulate
from pathlib import Path

from signoff.checks.runners.suite import detect_suites
from signoff.checks.syntax.tree import is_code
from signoff.config.home import Home
from signoff.config.prompts import render
from signoff.config.settings import Settings
from signoff.core.errors import InputError, SignoffError
from signoff.core.protocol.lint import refuse_open_ended
from signoff.core.protocol.parse import parse_protocol
from signoff.core.text import clip, one_line, some
from signoff.supervisor.one_off import ask_judge
from signoff.workspace.ignore import freeze_rules, patterns
from signoff.workspace.scan import Scanner

LONGEST_DRAFT = 50_000
_MOST_FILES = 200
_MOST_EXCERPTS = 6
_EXCERPT = 3_000
_MOST_SOURCES, _DIGEST = 2_000, 40_000
_PURPOSE = re.compile(r"""\s*(?:"{3}|/\*\*?|//[/!]?)\s*([^\n"]*)""")
_DEFINITION = re.compile(
    r"^(?:(?:export|pub|async) )*(?:def|class|function|func|fn|struct) ([A-Za-z]\w*)", re.MULTILINE
)
_ABOUT_THE_PROJECT = re.compile(r"README(?:\.\w+)?|pyproject\.toml|package\.json|Cargo\.toml|Makefile")
_WRAPPING = re.compile(r"\A(?:\s*<think>.*?</think>)?(?:[^#`]*?(`{3,})\w*\n(?P<fenced>.*)\n\1(?!`)[^`]*\Z)?", re.DOTALL)


async def refine(home: Home, root: Path, settings: Settings, draft: str, *, with_digest: bool = False) -> str:
    if not 0 < len(draft.strip()) <= LONGEST_DRAFT:
        raise InputError(f"Say what you want first, in at most {LONGEST_DRAFT:,} characters.")
    project = await asyncio.to_thread(_project, home, root, draft, with_digest)
    problem = ""
    for _ in range(2):
        reply = await ask_judge(home, root, settings, render("refine", draft=draft, problem=problem, **project))
        try:
            refuse_open_ended(parse_protocol(proposal := _unwrapped(reply)))
        except InputError as error:
            problem = f"{error} It began: {one_line(reply, 200)}"
        else:
            return proposal
    raise SignoffError(f"The model gave no usable protocol in two tries. {problem}")


def _project(home: Home, root: Path, draft: str, with_digest: bool) -> dict[str, object]:
    rules = freeze_rules(root)
    found = Scanner(root, rules, skip=home.folders).scan().files
    paths = sorted(patterns(rules.unseen).match_files(found, negate=True), key=lambda path: (path.count("/"), path))
    words = {word.rstrip(".") for word in re.findall(r"[\w./-]+", draft)}
    named = [path for path in paths if path in words or path.rpartition("/")[2] in words]
    shown = [path for path in (*named, *filter(_ABOUT_THE_PROJECT.fullmatch, paths)) if not (root / path).is_symlink()]
    more = [f"... and {len(paths) - _MOST_FILES:,} more"] if len(paths) > _MOST_FILES else []
    return {
        "files": "\n".join([*sorted(paths[:_MOST_FILES]), *more]) or "(none)",
        "digest": _digest(root, paths, words) if with_digest else "",
        "suites": list(detect_suites(root).values()),
        "excerpts": {path: _start_of(root / path) for path in shown[:_MOST_EXCERPTS]},
    }


def _digest(root: Path, paths: list[str], words: set[str]) -> str:
    """What each source file is for and defines. Those that share words with the draft come first."""
    wanted = {word.lower() for word in words if len(word) > 3}
    entries = []
    for path in [path for path in paths if is_code(path) and not (root / path).is_symlink()][:_MOST_SOURCES]:
        with (root / path).open(encoding="utf-8", errors="replace") as stream:
            text = stream.read(200_000)
        purpose = found[1] if (found := _PURPOSE.match(text)) else ""
        entries.append(f"{path}: {one_line(purpose, 160)} [{some(_DEFINITION.findall(text), 12)}]")
    entries.sort(key=lambda entry: -sum(word in entry.lower() for word in wanted))
    return "\n".join(
        entry for entry, size in zip(entries, accumulate(map(len, entries)), strict=True) if size < _DIGEST
    )


def _start_of(file: Path) -> str:
    with file.open(encoding="utf-8", errors="replace") as stream:
        return clip("".join(stream.readlines(_EXCERPT)), 2 * _EXCERPT)


def _unwrapped(reply: str) -> str:
    """Models like to think aloud first, and to put a fence around their answer."""
    wrapping = _WRAPPING.match(reply)
    assert wrapping
    text = wrapping["fenced"] or reply[wrapping.end() :]
    return text[max(text.find("#"), 0) :].strip() + "\n"
