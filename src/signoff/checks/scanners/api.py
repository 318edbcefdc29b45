"""Scanning, fixing and installing. Await these on the main thread, as `Sandbox.spawn` asks."""

import asyncio
from collections.abc import Mapping, Sequence
from pathlib import Path

from signoff.checks.scanners import audit, fixers
from signoff.checks.scanners.copies import ScanFolder
from signoff.checks.scanners.install import VERSIONS, ToolInstaller
from signoff.checks.scanners.kinds import is_requirements, is_scanned
from signoff.checks.scanners.linters import LINTERS, write_settings
from signoff.checks.scanners.report import UNREAD, Issue, Report
from signoff.checks.scanners.source import lint
from signoff.checks.scanners.toolbox import open_toolbox, reported
from signoff.config.home import Home
from signoff.workspace.sandbox.process import Sandbox

__all__ = ["UNREAD", "Issue", "Report", "fix", "install", "is_scanned", "scan"]


async def scan(
    home: Home,
    sandbox: Sandbox,
    before: Mapping[str, bytes],
    after: Mapping[str, bytes],
    scratch: Path,
    context: Mapping[str, bytes] = {},
) -> list[Report]:
    """What is new in `after`, from each scanner that one of its files concerns.

    `context` holds the unchanged Python files, so that a function which they use is not called dead.
    """
    with open_toolbox(home, sandbox, scratch) as toolbox:
        copies = await asyncio.to_thread(ScanFolder, toolbox.folder / "copies", before, after, context)
        write_settings(copies.folder)
        work = {one.name: lint(one, toolbox, copies) for one in LINTERS if copies.has("after", one.concerns)}
        if any(map(is_requirements, after)):
            work[audit.NAME] = audit.audit(toolbox, before, after)
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(reported(name, issues)) for name, issues in work.items()]
        return [task.result() for task in tasks]


async def fix(home: Home, sandbox: Sandbox, root: Path, paths: Sequence[str], scratch: Path) -> list[Report]:
    """Tidy those of `paths` that are Python files. The reports say only which fixers were skipped."""
    root = root.resolve()
    if not (files := fixers.fixable(root, paths)):
        return []
    with open_toolbox(home, sandbox, scratch) as toolbox:
        return [
            await reported(name, fixers.apply(toolbox, name, options, root, files))
            for name, options in fixers.fixers(root).items()
        ]


async def install(home: Home) -> list[Report]:
    """Install every scanner and fixer now. Those that fail are skipped, even if PATH has a copy."""
    installer = ToolInstaller(home)

    async def one(name: str) -> list[Issue]:
        await installer.install(name)
        return []

    return await asyncio.gather(*(reported(name, one(name)) for name in VERSIONS))
