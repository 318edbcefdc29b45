"""Picks the engine for a run, and finds its program."""

import os
import shutil

from signoff.config.engine_names import ENGINE_NAMES, KNOWN_PROGRAMS, OWN_COMMAND, executable_setting
from signoff.config.home import Home
from signoff.config.settings import Settings
from signoff.config.settings.agent import AgentSettings
from signoff.config.settings.values import EngineName
from signoff.core.errors import InputError
from signoff.providers.engines import engine_spec
from signoff.providers.engines.base import EngineError


def installed(name: EngineName, home: Home) -> str | None:
    """The path of Signoff's own copy of the program, if there is one."""
    spec = engine_spec(name)
    return shutil.which(spec.program, path=spec.installer.programs_in(home.engines / name))


def find(name: EngineName, settings: AgentSettings, home: Home) -> str | None:
    """The program that the setting names, else our own copy, else the one on PATH.

    `which` also finds `NAME.cmd` on Windows.
    """
    if configured := settings.executable_of(name):
        found = shutil.which(os.path.expanduser(configured))
        if not found:
            raise InputError(f"The setting {executable_setting(name)} names {configured}, which is no program.")
    else:
        found = installed(name, home) or shutil.which(engine_spec(name).program)
    return os.path.abspath(found) if found else None


def preferred(settings: Settings, home: Home) -> EngineName:
    """The engine that a run would use, whether or not it is installed.

    One of the user's own comes first, since they may never have signed in to a copy of ours, such as the demo's.
    """
    if settings.engine:
        return settings.engine
    if settings.acp_command and settings.judge_engine != OWN_COMMAND:
        return OWN_COMMAND
    for name in KNOWN_PROGRAMS:
        if settings.executable_of(name) or shutil.which(engine_spec(name).program):
            return name
    for name in KNOWN_PROGRAMS:
        if installed(name, home):
            return name
    return ENGINE_NAMES[0]


def choose(settings: Settings, home: Home) -> tuple[EngineName, str]:
    """The preferred engine and its program. Raises EngineError if that is not installed."""
    name = preferred(settings, home)
    if executable := find(name, settings, home):
        return name, executable
    if name == OWN_COMMAND:
        raise InputError(
            f'The engine {name} needs the command that starts your agent, as in --acp-command "goose acp".'
        )
    missing = f"{name} was not found" if settings.engine else f"None of {', '.join(KNOWN_PROGRAMS)} was found"
    raise EngineError(f"{missing}. Install it with `signoff engines install {name}`, or put yours on PATH.")
