"""tox 4, which starts other runners. It clears their environment, so it is told to pass our variables on."""

import configparser
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from signoff.checks.runners.base import FilePatterns, Launch, Project, Runner, Variable
from signoff.config.files import peek

# The tables that hold tox's settings, by file.
_TOML_ROOTS = {"tox.toml": (), "pyproject.toml": ("tool", "tox")}
_SPELLINGS = ("pass_env", "passenv")


def _detect(project: Project) -> str | None:
    if "[testenv" in peek(project.files / "tox.ini") or (project.files / "tox.toml").exists():
        return "tox"
    return None


def _instrument(launch: Launch) -> list[Variable]:
    names = ["PYTEST_ADDOPTS"]
    if not launch.env.get("PYTHONPATH"):  # the user's own must stay out of tox's environments, as it does without us
        names.append("PYTHONPATH")
    settings = [*_ini_settings(launch.workspace), *_toml_settings(launch.workspace)]
    overrides = [f"{setting}+={name}" for setting in settings for name in names]
    return [Variable("TOX_OVERRIDE", ";".join(overrides), separator=";")]


def _ini_settings(root: Path) -> Iterator[str]:
    """The `pass_env` setting that all environments inherit, and those of the environments that have their own."""
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    with suppress(configparser.Error):
        parser.read_string(peek(root / "tox.ini") or peek(root / "setup.cfg"))
    keys = {"testenv": "pass_env"}
    for section in parser.sections():
        for key in _SPELLINGS:
            if section.startswith("testenv") and parser.has_option(section, key):
                keys[section] = key
    for section, key in keys.items():
        yield f"{section}.{key}"


def _toml_settings(root: Path) -> Iterator[str]:
    """The same settings, for a project that configures tox in TOML."""
    for file, path in _TOML_ROOTS.items():
        with suppress(ValueError, LookupError, AttributeError, TypeError):
            table = tomllib.loads(peek(root / file))
            for name in path:
                table = table[name]
            if table:
                yield ".".join([*path, "env_run_base", "pass_env"])
            for name, environment in table.get("env", {}).items():
                if "pass_env" in environment:
                    yield ".".join([*path, "env", name, "pass_env"])


RUNNER = Runner(
    name="tox",
    files=FilePatterns(build="tox.ini tox.toml"),
    detect=_detect,
    detected_by="/tox.ini /tox.toml",
    aliases=("tox",),
    instrument=_instrument,
)
