"""Turns Signoff on its own source, or on another project's.

The run always works on a copy, which is merged only when it is done. So no process, neither this one nor a
`signoff cancel` typed meanwhile, ever imports code that is being edited.
"""

import asyncio
import importlib
import pkgutil
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import signoff
from signoff.checks.runners.suite import detect_suites, syntax_check
from signoff.config.home import Home
from signoff.config.layers import load_settings
from signoff.core.endings import Stop
from signoff.core.errors import InputError
from signoff.core.protocol.model import Protocol
from signoff.core.protocol.parse import as_protocol, parse_protocol
from signoff.supervisor.agent_run import open_for_an_agent, run_agent
from signoff.supervisor.prepare import Job, prepare_run
from signoff.supervisor.session import Session
from signoff.supervisor.setup.refine import refine
from signoff.workflows.task_suite import TaskSuite, package_parent, read_suite

META_PROTOCOL = "meta_protocol.md"
_NEEDED_AFTERWARDS = ("ui.cli", "supervisor", "supervisor.reports", "store")


def own_source() -> Path:
    """The checkout of an editable install, and otherwise the installed package itself."""
    package = Path(signoff.__file__).resolve().parent
    checkout = package.parent.parent
    return checkout if package.parent.name == "src" and (checkout / "pyproject.toml").exists() else package


async def draft_protocol(
    home: Home, root: Path, flags: Mapping[str, Any], goal: str, restrictions: Sequence[str]
) -> str:
    """The user's restrictions are added word for word, whatever the model made of them."""
    settings, _ = load_settings(home, root, flags)
    wish = "\n".join([goal, *(f"Restriction: {restriction}" for restriction in restrictions)])
    protocol = parse_protocol(await refine(home, root, settings, wish if goal.strip() else "", with_digest=True))
    added = (restriction for restriction in restrictions if restriction not in protocol.restrictions)
    return as_protocol(
        _with_a_check(protocol.model_copy(update={"restrictions": (*protocol.restrictions, *added)}), root)
    )


def prepare_evolution(home: Home, root: Path, protocol: Protocol, flags: Mapping[str, Any]) -> Job:
    job = prepare_run(
        home, root, _with_a_check(protocol, root), {"scan": True, **flags, "keep_green": True, "occam": False}
    )
    if name := job.settings.task_suite:
        read_suite(file := Path(name).expanduser().resolve())
        package_parent(root)
        job = replace(job, settings=job.settings.model_copy(update={"task_suite": str(file)}))
    if job.settings.allow_git or job.settings.in_place:
        raise InputError("An evolution always works on a copy, so it takes neither --allow-git nor --in-place.")
    return replace(job, mode="evolve")


def _with_a_check(protocol: Protocol, root: Path) -> Protocol:
    if suites := list(detect_suites(root).values()):
        return protocol if protocol.commands else protocol.with_checks(suites[:1])
    check = syntax_check(root)
    return protocol.with_checks([check]) if check and check not in protocol.commands else protocol


async def evolve(session: Session) -> Stop:
    run = await open_for_an_agent(session)
    suite = run.settings.task_suite
    gates = [TaskSuite(run, read_suite(Path(suite))).compare] if suite else []
    await asyncio.to_thread(_import_the_rest)
    return await run_agent(session, run, *gates)


def _import_the_rest() -> None:
    """After the merge, an import could mix new code with the old that is running."""
    for package in map(importlib.import_module, (f"signoff.{name}" for name in _NEEDED_AFTERWARDS)):
        for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
            importlib.import_module(module.name)
