"""The tool analyze_dependency."""

import asyncio
from collections.abc import Iterable, Sequence
from contextlib import suppress
from difflib import get_close_matches

from anyio import to_thread
from packaging.utils import canonicalize_name

from signoff.core.errors import SignoffError
from signoff.core.text import count, one_line, some
from signoff.tools.mcp.dependencies.entry import ELSEWHERE, DependencyLine
from signoff.tools.mcp.dependencies.inventory import Inventory
from signoff.tools.mcp.dependencies.risk import LEVELS, Dependency, assess
from signoff.tools.mcp.folders import project_folder
from signoff.tools.mcp.package import Package
from signoff.tools.mcp.replies import paragraphs, untrusted
from signoff.tools.mcp.versions import dated, look_up

_ROOM = 18_000
_MOST_LOOKUPS = 40
_LOOKUPS_AT_ONCE = 6
_LOOKUP_SECONDS = 25

Latest = dict[tuple[str, str], Package | str]
"""For a name and its ecosystem, what the index knows, or why that is unknown."""


async def analyze(codebase_path: str, name: str, include_latest: bool) -> str:
    inventory = await to_thread.run_sync(Inventory.of, project_folder(codebase_path), abandon_on_cancel=True)
    if not inventory.files:
        return f"{inventory.root} holds no Python or npm manifest or lock file. A setup.py is not read."
    everything = _grouped(inventory.entries)
    if name:
        chosen = [each for each in everything if _is_named(each, name)]
    else:
        chosen = [each for each in everything if each.declared]
    latest = await _look_up_all(chosen) if include_latest else {}
    sections = _sections(chosen, latest, places=30 if name else 4)
    files = count(len(inventory.files), "file")
    opening = f"Read {files} in {inventory.root}. The risk rests on version numbers alone."
    if not include_latest:
        opening += " Newer and withdrawn releases were not looked up; include_latest does that."
    notes = [opening]
    if not name:
        declared = count(len(chosen), "package")
        notes.append(f"Declared: {declared}, riskiest first. Name one that is only locked to see it.")
    if len(sections) < len(chosen):
        notes.append(f"Only {len(sections)} fit here. Give package_name for another.")
    if name and not chosen:
        notes.append(f"{name!r} is neither declared nor locked in the files that were read.")
    findings = [f"Files: {some(inventory.files, 20)}"]
    if inventory.problems:
        findings.append(f"Problems: {some(inventory.problems, 10).replace('., ', '. ')}")
    if not chosen:
        findings.append(_similar(name, everything))
    return paragraphs(*notes, untrusted(paragraphs(*findings, *sections)))


def _grouped(entries: Iterable[DependencyLine]) -> list[Dependency]:
    found: dict[tuple[str, str], Dependency] = {}
    for entry in entries:
        dependency = found.setdefault((entry.name, entry.ecosystem), Dependency(entry.name, entry.ecosystem, [], []))
        (dependency.locked if entry.is_locked else dependency.declared).append(entry)
    return [found[key] for key in sorted(found)]


def _is_named(dependency: Dependency, name: str) -> bool:
    if dependency.ecosystem == "pypi":
        return dependency.name.lower() == canonicalize_name(name)
    return dependency.name.lower() == name.lower()


def _similar(name: str, everything: Sequence[Dependency]) -> str:
    names = get_close_matches(name.lower(), [dependency.name for dependency in everything])
    return f"Similar names: {some(names)}" if names else ""


async def _look_up_all(dependencies: Sequence[Dependency]) -> Latest:
    """Look up the latest releases.

    What does not come from an index is not looked up: a package of that name there is a stranger's.
    """
    keys = [(d.name, d.ecosystem) for d in dependencies if not any(e.version == ELSEWHERE for e in d.declared)]
    latest: Latest = dict.fromkeys(keys, "It was not looked up in this call. Ask for it by package_name.")
    turn = asyncio.Semaphore(_LOOKUPS_AT_ONCE)

    async def ask(key: tuple[str, str]) -> None:
        async with turn:
            try:
                latest[key] = await look_up(*key)
            except SignoffError as error:
                latest[key] = str(error)

    with suppress(TimeoutError):
        await asyncio.wait_for(asyncio.gather(*map(ask, keys[:_MOST_LOOKUPS])), _LOOKUP_SECONDS)
    return latest


def _sections(dependencies: Sequence[Dependency], latest: Latest, places: int) -> list[str]:
    ranked = sorted(_section(each, latest.get((each.name, each.ecosystem)), places) for each in dependencies)
    fitting = []
    room = _ROOM
    for _, text in ranked:
        fitting.append(text)
        if (room := room - len(text)) < 0:
            break
    return fitting


def _section(dependency: Dependency, latest: Package | str | None, places: int) -> tuple[int, str]:
    level, reasons = assess(dependency, latest if isinstance(latest, Package) else None)
    lines = [
        f"## {one_line(dependency.name)} ({dependency.ecosystem}): risk {level}",
        *_at_most([f"- {reason}" for reason in reasons], places),
        *_at_most([f"Declared: {_mention(entry)}" for entry in dependency.declared], places),
        *_at_most([f"Locked: {_mention(entry)}" for entry in dependency.locked] or ["Locked: nowhere"], places),
    ]
    if isinstance(latest, Package):
        lines.append(f"Latest: {dated(latest.latest)}")
        if latest.outage:
            lines[-1] += f", by {latest.provenance}"
    elif latest:
        lines.append(f"Latest: unknown. {latest}")
    return LEVELS.index(level), "\n".join(lines)


def _mention(entry: DependencyLine) -> str:
    details = "; ".join(filter(None, (entry.group, entry.condition and f"if {entry.condition}")))
    return f"{one_line(entry.version) or 'any version'} at {entry.place}" + (details and f" ({one_line(details)})")


def _at_most(lines: list[str], limit: int) -> list[str]:
    return lines if len(lines) <= limit else [*lines[:limit], f"(and {len(lines) - limit:,} more)"]
