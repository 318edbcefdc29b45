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
from signoff.providers.engines.versions import nearest_tested, version_of
from signoff.workspace.sandbox.credentials import store_paths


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
        found = _ours_or_theirs(name, home)
    return os.path.abspath(found) if found else None


def _ours_or_theirs(name: EngineName, home: Home) -> str | None:
    """Our copy, unless the user has another major version that we drive. Ours could not read that one's logins."""
    spec = engine_spec(name)
    ours = installed(name, home)
    theirs = shutil.which(spec.program)
    if ours and theirs and spec.other_tested_versions:
        return theirs if nearest_tested(spec, version_of(theirs)) in spec.other_tested_versions else ours
    return ours or theirs


def preferred(settings: Settings, home: Home) -> EngineName:
    """The engine that a run would use, whether or not it is installed."""
    return _pick(settings, home)[0]


def passed_over(settings: Settings, home: Home) -> list[str]:
    """A warning for each engine that would have been used if it worked."""
    name, faults = _pick(settings, home)
    return [f"{fault}, so {name} is used. Pass --engine to choose for yourself." for fault in faults]


def _pick(settings: Settings, home: Home) -> tuple[EngineName, list[str]]:
    """The first engine that works, and what is wrong with those before it. If none works, the first says why later."""
    if settings.engine:
        return settings.engine, []
    if settings.acp_command and settings.judge_engine != OWN_COMMAND:
        return OWN_COMMAND, []
    names = _present(settings, home)
    if len(names) > 1:  # with no choice to make, no program is asked
        faults: list[str] = []
        for name in names:
            if not (fault := _fault(name, settings, home)):
                return name, faults
            faults.append(fault)
    return (names or ENGINE_NAMES)[0], []


def _present(settings: Settings, home: Home) -> list[EngineName]:
    """The installed engines, best first.

    The user's own come before copies of ours, such as the demo's, to which they may never have signed in.
    """
    theirs = [
        name for name in KNOWN_PROGRAMS if settings.executable_of(name) or shutil.which(engine_spec(name).program)
    ]
    ours = [name for name in KNOWN_PROGRAMS if name not in theirs and installed(name, home)]
    names = theirs + ours
    if not any(engine_spec(name).takes_a_provider for name in theirs):
        # A model of any provider's, or a login, shows that the user works with our copy of opencode or Codex.
        in_use = [name for name in ours if engine_spec(name).takes_a_provider and _is_in_use(name, settings)]
        names = list(dict.fromkeys(in_use + names))
    if settings.provider_url or settings.wire == "stateful":
        return [name for name in names if engine_spec(name).takes_a_provider] or names
    return names


def _is_in_use(name: EngineName, settings: Settings) -> bool:
    return bool(store_paths(os.environ, name)) or "/" in (settings.model or "")


def _fault(name: EngineName, settings: Settings, home: Home) -> str | None:
    """Why an installed engine cannot be driven, if its version shows that."""
    try:
        program = find(name, settings, home)
    except InputError:  # a wrong setting is for the user to correct
        return None
    version = version_of(program) if program else ""
    if not version:
        return f"{program or name} does not start"
    return None if nearest_tested(engine_spec(name), version) else f"{name} {version} is not supported"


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
