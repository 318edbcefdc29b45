"""An engine is one module and one name in the registry. Here, a tiny one is added in a process of its own."""

import json
import subprocess
import sys

import pytest

from signoff.config.engine_names import ENGINE_NAMES
from signoff.providers.engines import engine_specs

PARROT = """\
from signoff.core.events import AgentSaid, TurnEnded
from signoff.providers.engines import EngineSpec
from signoff.providers.engines.base import Engine, OwnFiles
from signoff.providers.engines.installers import NpmPackage


class Parrot(Engine):
    async def _start(self, env):
        self.version, self.model = "1.0.0", "polly"

    async def new_session(self):
        return "only"

    async def resume_session(self, session):
        return False

    async def send(self, prompt):
        self._emit(AgentSaid(text=prompt))
        self._emit(TurnEnded(outcome="completed"))

    async def interrupt(self):
        pass

    async def models(self):
        return ["polly"]


SPEC = EngineSpec(
    name="parrot",
    title="Parrot",
    program="parrot",
    tested_version="1.0.0",
    installer=NpmPackage("made-up"),
    load_class=lambda: Parrot,
    own_files=lambda setup, env: OwnFiles(data=[], settings=[]),
    login_arguments=("login",),
)
"""
WITH_PARROT = """\
from signoff.config.engine_names import ENGINE_NAMES, KNOWN_PROGRAMS

ENGINE_NAMES.append("parrot")
KNOWN_PROGRAMS.append("parrot")

from signoff.providers import engines

engines.__path__.append(".")
"""


@pytest.fixture
def python(tmp_path):
    """Runs code in a scratch home, with the parrot registered."""
    (tmp_path / "parrot.py").write_text(PARROT)
    (tmp_path / "project").mkdir()
    env = {"HOME": str(tmp_path / "home"), "PATH": "/usr/bin:/bin", "SIGNOFF_PARROT_EXECUTABLE": sys.executable}

    def run(code, *arguments):
        command = [sys.executable, "-c", WITH_PARROT + code, *arguments]
        return subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, check=False)

    return run


def test_the_doctor_talks_to_a_new_engine(python):
    flags = ["--engine", "parrot", "--no-judge", "-C", "project"]
    doctor = python("from signoff.__main__ import main; main()", "doctor", *flags)
    assert "polly on parrot 1.0.0 answers." in doctor.stdout, doctor.stderr


def test_a_new_engine_can_compete_but_a_repository_cannot_choose_its_program(python, tmp_path):
    (tmp_path / "project/signoff.toml").write_text('entrants = ["parrot:polly"]\nparrot_executable = "./own"\n')
    loaded = python("""
import json, pathlib
from signoff.config.home import Home
from signoff.config.layers import load_settings

settings, warnings = load_settings(Home.find(), pathlib.Path("project"), {})
print(json.dumps([settings.entrants, settings.executable_of("parrot"), warnings]))
""")
    entrants, executable, [warning] = json.loads(loaded.stdout)
    assert (entrants, executable) == (["parrot:polly"], sys.executable)
    assert "cannot set parrot_executable" in warning


def test_an_engine_need_not_steer_or_compact(python):
    used = python("""
import asyncio, types

engine = engines.engine_spec("parrot").create(types.SimpleNamespace(model=None))
print(asyncio.run(engine.steer("Turn left.")))
asyncio.run(engine.compact())
""")
    assert used.stdout == "False\n"
    assert used.stderr.endswith("EngineError: Parrot cannot compact a session.\n")


def test_reading_the_specs_imports_no_engines_class(python):
    loaded = python("import sys; engines.engine_specs(); print(*sys.modules)").stdout.split()
    assert "signoff.providers.engines.opencode" in loaded
    assert [name for name in loaded if name == "httpx2" or name.endswith(".engine")] == []


def test_each_spec_has_the_name_that_it_is_registered_under():
    assert [spec.name for spec in engine_specs()] == ENGINE_NAMES
