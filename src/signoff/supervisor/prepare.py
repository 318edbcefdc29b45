"""Checks all of a run's input before anything is started."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from signoff.checks.runners.suite import asks_for_passing_tests, bind_suite, detect_suites
from signoff.config.engine_names import OWN_COMMAND
from signoff.config.environment import Environment
from signoff.config.files import read_text
from signoff.config.home import Home
from signoff.config.layers import load_settings
from signoff.config.notify_addresses import kept_addresses
from signoff.config.secrets import judge_key, provider_key, secrets_of
from signoff.config.settings import Settings
from signoff.core.errors import InputError
from signoff.core.events import IgnoreRules, Mode, Snapshot
from signoff.core.origin import Assignment, Branch, Remote
from signoff.core.plan import Task
from signoff.core.protocol.feasibility import FACTS_FILE, parse_facts, with_facts
from signoff.core.protocol.lint import refuse_open_ended
from signoff.core.protocol.model import Protocol, protocol_from_goal
from signoff.core.protocol.parse import parse_protocol
from signoff.core.redact import Redactor
from signoff.core.state import State
from signoff.core.text import one_line
from signoff.providers.engines.confinement import refuse_unconfined
from signoff.providers.engines.locate import passed_over, preferred
from signoff.providers.launcher import NEEDS_A_MODEL, refuse_unusable_provider, uses_the_gateway
from signoff.providers.system_prompts import Library
from signoff.store.log import RunRow, Store
from signoff.supervisor.amend import amended
from signoff.workspace.history import History
from signoff.workspace.sandbox.credentials import checked_readable
from signoff.workspace.sandbox.view import View
from signoff.workspace.workspace import usable_root

PROTOCOL_FILE = "protocol.md"
_AGENTS_MODELS = ("model", "model_backup", "planner_model", "worker_model")
"""Each engine has its own names for these."""
FIXED_AT_START = ("hidden", "examine", "whole_suite", "in_place")


@dataclass(frozen=True)
class Origin:
    """What a child run is copied from."""

    run: str
    snapshot: Snapshot
    rules: IgnoreRules
    view: View
    hidden: str | None = None
    """The parent's hidden tests, which a child may not read even if it does not sit them."""


@dataclass(frozen=True)
class SavedBase:
    """The files from before a change, where no commit holds them."""

    history: History
    snapshot: Snapshot
    rules: IgnoreRules


@dataclass(frozen=True)
class Job:
    """A run that is ready to start, or to go on."""

    home: Home
    root: Path
    protocol: Protocol
    settings: Settings
    environment: Environment
    redactor: Redactor
    judge_key: str | None = field(repr=False)
    warnings: Sequence[str] = ()
    mode: Mode = "run"
    base: str | SavedBase = ""
    """For `verify`, the commit or the snapshot to compare with."""
    paths: Sequence[str] = ()
    """For `fix`, the files to tidy."""
    tasks: tuple[Task, ...] = ()
    """For `swarm`, the user's plan."""
    origin: Origin | None = None
    """For a child run."""
    assignment: Assignment | None = None
    remote: Remote | None = None
    branch: Branch | None = None
    follows: str | None = None
    """The run that it follows up."""
    run: str | None = None
    """Its id, if `root` is named after that."""


def read_protocol(
    protocol_file: Path | None,
    goal: str | None,
    checks: Sequence[str],
    root: Path,
    suites: dict[str, str] | None = None,
) -> Protocol:
    if goal is not None and protocol_file:
        raise InputError("Give a protocol file or --goal, not both.")
    if goal is not None:
        return bind_suite(protocol_from_goal(goal, checks), root)
    if not protocol_file and not (root / PROTOCOL_FILE).exists():
        above = next((folder for folder in root.parents if (folder / PROTOCOL_FILE).exists()), None)
        advice = (
            f"For the one in {above}, pass -C with that." if above else "Write one with `signoff init`, or pass --goal."
        )
        raise InputError(f"There is no {PROTOCOL_FILE} in {root}. {advice}")
    if (
        protocol_file
        and " " in str(protocol_file)
        and not protocol_file.suffix
        and not any(map(os.path.exists, (protocol_file, root / protocol_file)))
    ):
        raise InputError(f"There is no file “{one_line(str(protocol_file))}”. To give a target in words, use --goal.")
    # A relative path that is not here may be meant in the workspace.
    is_here = protocol_file and (os.path.exists(protocol_file) or not os.path.exists(root / protocol_file))
    file = protocol_file if protocol_file and is_here else root / (protocol_file or PROTOCOL_FILE)
    text = read_text(file)
    try:
        return bind_suite(parse_protocol(text), root, suites).with_checks(checks)
    except InputError as error:
        raise InputError(f"{file}: {error}") from None


def facts_file(root: Path) -> Path | None:
    return next((file for file in (root / FACTS_FILE, root / "logs" / FACTS_FILE) if file.exists()), None)


def with_known_facts(protocol: Protocol, root: Path) -> Protocol:
    file = facts_file(root)
    text = read_text(file) if file else ""
    if file and not text.strip():
        return protocol.model_copy(
            update={"remarks": (*protocol.remarks, f"{file.name} is empty, so it sets no gate.")}
        )
    try:
        return with_facts(protocol, parse_facts(text)) if file else protocol
    except InputError as error:
        raise InputError(f"{file}: {error}") from None


def with_whole_suite(protocol: Protocol, settings: Settings, suites: dict[str, str]) -> Protocol:
    if not settings.whole_suite and not settings.keep_green:
        return protocol
    command = settings.suite or next(iter(suites.values()), None)
    if not command and settings.whole_suite and "whole_suite" in settings.model_fields_set:
        raise InputError("--whole-suite found no test command in the workspace. Name it in the setting `suite`.")
    remarks = list(protocol.remarks)
    others = [other for runner, other in suites.items() if other != command and runner != "make"]
    if not settings.suite and (unrun := [other for other in others if other not in protocol.commands]):
        remarks.append(f"The suite is `{command}`. To run `{unrun[0]}` too, join them in the setting `suite`.")
    return protocol.model_copy(update={"whole_suite": command, "lacks_a_suite": not command, "remarks": tuple(remarks)})


def prepare_run(
    home: Home, root: Path, protocol: Protocol, flags: Mapping[str, Any], env: Mapping[str, str] = os.environ
) -> Job:
    settings, warnings = load_settings(home, root, flags)
    warnings += passed_over(settings, home)
    takers = (preferred(settings, home), settings.judge_engine, *(one.partition(":")[0] for one in settings.entrants))
    if "acp_command" in flags and not (settings.acp_command and OWN_COMMAND in takers):
        raise InputError(f"--acp-command takes a command, and goes with no other engine than {OWN_COMMAND}.")
    refuse_unconfined(preferred(settings, home), wants_sandbox=settings.sandbox)
    for engine in [entrant.partition(":")[0] for entrant in settings.entrants] or [preferred(settings, home)]:
        refuse_unusable_provider(settings, engine)
    if uses_the_gateway(settings, home) and not (settings.model or settings.entrants):
        raise InputError(NEEDS_A_MODEL)
    if settings.priority and not (uses_the_gateway(settings, home) or settings.judge_wire == "stateful"):
        warnings.append("--priority has no effect here: it is for opencode or the judge on the stateful wire.")
    protocol = with_whole_suite(with_known_facts(protocol, root), settings, detect_suites(root))
    return prepare(home, root, protocol, settings, warnings, env)


def prepare(
    home: Home,
    root: Path,
    protocol: Protocol,
    settings: Settings,
    warnings: Sequence[str] = (),
    env: Mapping[str, str] = os.environ,
) -> Job:
    """`env` is what engines and checks start from."""
    refuse_open_ended(protocol)
    check_endpoints(settings)
    if (unchecked := protocol.unchecked) and not settings.judge:
        text = one_line(protocol.targets[unchecked[0] - 1].text, 60)
        raise InputError(f"With --no-judge every target needs a check, and TARGET {unchecked[0]}, “{text}”, has none.")
    library = Library(home, settings)
    library.check_defaults()
    settings = settings.model_copy(
        update={
            "system": library.checked(settings.system),
            "writable": _folders(settings.writable),
            "readable": checked_readable(settings.readable, home),
            "protect": globs_within("--protect", settings.protect, root),
            "tests_may_change": globs_within("--tests-may-change", settings.tests_may_change, root),
            "hidden": settings.hidden and _hidden_folder(settings.hidden, root),
        }
    )
    key = judge_key(settings)
    redactor = secrets_of(root, key, env)
    redactor.add(settings.provider_url and provider_key(settings), *settings.addresses_to_notify)
    if any(redactor.text(command) != command for command in protocol.commands):
        raise InputError("A check holds a secret, which would be logged. Write $NAME instead.")
    unbound = [
        f"Target {number} asks for passing tests, but no test command was found. Add a `Check:` to have it verified."
        for number, target in enumerate(protocol.targets, 1)
        if asks_for_passing_tests(target)
    ]
    return Job(
        home,
        root,
        protocol,
        settings,
        Environment.without_secrets(env, key, settings.pass_env, settings.addresses_to_notify),
        redactor,
        key,
        [*warnings, *protocol.remarks, *unbound],
    )


def settings_kept(state: State, flags: Mapping[str, Any]) -> dict[str, Any]:
    """A run's stored settings that still apply under these flags."""
    stored = dict(state.settings)
    if flags.get("engine", stored.get("engine")) != stored.get("engine"):
        stored = {name: value for name, value in stored.items() if name not in _AGENTS_MODELS}
    return stored


def lost_address(state: State, settings: Settings) -> list[str]:
    """A warning, if the run was started with an address to notify and now has none."""
    if state.notifies and not settings.notify:
        return ["Nobody is notified this time, since a run does not keep its address. Pass --notify again."]
    return []


def prepare_again(store: Store, row: RunRow, flags: Mapping[str, Any], protocol_file: Path | None = None) -> Job:
    """The job that resumes a stopped run. New flags change its settings, and a file amends its protocol."""
    state = store.state(row.run)
    if row.status == "done":
        raise InputError(f"Run {row.run} is done, so there is nothing to resume. Follow it up to ask for more.")
    if state.parent:
        raise InputError(f"Run {row.run} is part of run {state.parent}. Name that one.")
    if not state.has_agent:
        raise InputError(f"Run {row.run} had no agent, and cannot be resumed. Give its command again.")
    if state.work.on_copy and flags.get("allow_git"):
        raise InputError(
            f"Run {row.run} works on a copy, whose commits would be lost. Start a new run for --allow-git."
        )
    if late := [name for name in FIXED_AT_START if name in flags]:
        raise InputError(f"--{late[0].replace('_', '-')} is fixed when a run starts. Start a new run to change it.")
    root = store.folder(row) if state.remote else usable_root(store.folder(row), store.home)
    stored = settings_kept(state, flags)
    if state.hidden_tests.users and not os.path.isdir(stored.get("hidden", "")):
        stored.pop("hidden", None)  # the run has its own copy
    protocol = state.protocol
    if protocol_file:
        protocol = amended(state, with_known_facts(read_protocol(protocol_file, None, (), root), root))
    if kept := kept_addresses(store.home, row.run):
        flags = {"notify": kept, **flags}
    settings, warnings = load_settings(store.home, root, flags, stored)
    warnings += lost_address(state, settings)
    job = prepare(store.home, root, protocol, settings, warnings)
    if state.remote:
        return on_a_clone(job, state.remote, row.run)
    return replace(job, mode=state.mode, branch=state.branch, follows=state.follows)


def on_a_clone(job: Job, remote: Remote, run: str) -> Job:
    if job.settings.allow_git or job.settings.occam:
        raise InputError("A run on a git URL takes neither --allow-git nor --occam.")
    return replace(job, root=job.home.clone(run), mode="clone", remote=remote, run=run)


def check_endpoints(settings: Settings) -> None:
    if settings.judge and settings.judge_engine and (settings.judge_url or settings.judge_wire == "stateful"):
        raise InputError("There are two judges: judge_engine names one, and judge_url or judge_wire another. Keep one.")
    if settings.judge and settings.judge_url and not settings.judge_model:
        raise InputError("The judge has an address but no model. Name one with --judge-model, or as judge_model.")
    if settings.provider_url and not settings.model:
        raise InputError("The agent has a provider's address but no model. Name one with --model, or as model.")
    if settings.judge and settings.judge_wire == "stateful" and not settings.judge_model:
        raise InputError("--judge-wire stateful needs --judge-model.")


def _folders(names: Sequence[str]) -> tuple[str, ...]:
    folders = [Path(os.path.expanduser(name)).resolve() for name in names]
    for folder in folders:
        if not folder.is_dir():
            raise InputError(f"--writable {folder} is not a folder that exists.")
        if folder == folder.parent:
            raise InputError("--writable cannot open the whole filesystem. Use --no-sandbox for that.")
    return tuple(map(str, folders))


def _hidden_folder(name: str, root: Path) -> str:
    folder = Path(os.path.expanduser(name)).resolve()
    if not folder.is_dir() or not any(files for _, _, files in os.walk(folder)):
        raise InputError(f"--hidden {folder} is not a folder that holds files.")
    if folder.is_relative_to(root) or root.is_relative_to(folder):
        raise InputError(f"--hidden {folder} overlaps the workspace, which the agent can read. Keep it elsewhere.")
    return str(folder)


def globs_within(flag: str, globs: Sequence[str], root: Path) -> tuple[str, ...]:
    """A shell completes a file's name to its whole path."""
    if outside := next((glob for glob in globs if ".." in glob.split("/")), None):
        raise InputError(f"{flag} {outside}: write it from the top of the workspace, with no `..`.")
    return tuple(glob.removeprefix(str(root)) if glob.startswith(f"{root}/") else glob for glob in globs)
