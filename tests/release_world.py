"""A repository of releases and a local index, for the tests of `signoff update`."""

import os
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from importlib import metadata
from pathlib import Path

import pytest
from rig import BIN, REPOSITORY, Outcome

from signoff.tools.update.releases import VERSION_FILE

UV = shutil.which("uv") or str(REPOSITORY / ".tools/uv/bin/uv")
PACKAGES = Path(sysconfig.get_path("purelib")).resolve()
# The real code, with one dependency that lends it the packages of the tests' own environment.
PYPROJECT = """
[build-system]
requires = ["borrowed"]
build-backend = "hatchling.build"
[project]
name = "signoff"
dynamic = ["version"]
dependencies = ["borrowed"]
optional-dependencies = {{web = ["{web}"], visual = ["for-visual"]}}
scripts = {{signoff = "signoff.__main__:main"}}
[tool.hatch.build]
dev-mode-dirs = ["src"]
[tool.hatch.version]
path = "src/signoff/__init__.py"
"""


class World:
    """A scratch home, a repository of releases, and a folder that stands for the index."""

    def __init__(self, root):
        self.root, self.source, self.index = root, root / "source", root / "index"
        self.url = self.source.as_uri()
        self.env = {
            "HOME": str(root / "home"),
            "PATH": os.pathsep.join([str(Path(UV).parent), str(BIN), os.environ["PATH"]]),
            "PIP_CONFIG_FILE": os.devnull,
            "PIP_NO_INDEX": "1",
            "PIP_FIND_LINKS": str(self.index),
            "UV_PYTHON_DOWNLOADS": "never",
        }
        for folder in (self.index, (self.source / VERSION_FILE).parent, root / "home/.config/uv"):
            folder.mkdir(parents=True)
        (root / "home/.config/uv/uv.toml").write_text(f"no-index = true\nfind-links = ['{self.index}']\n")
        (root / "home/.gitconfig").write_text("[user]\nname = Tester\nemail = tester@example.invalid\n")
        self.git("init", "--initial-branch=main")

    def run(self, *command):
        done = subprocess.run(command, env=self.env, cwd=self.root, capture_output=True, text=True, check=False)
        return Outcome(done.returncode, done.stdout, done.stderr)

    def must(self, *command):
        done = self.run(*command)
        assert done.code == 0, done.out + done.err
        return done.out

    def git(self, *arguments):
        return self.must("git", "-C", self.source, *arguments).strip()

    def release(self, version, *tags, web="for-web"):
        (self.source / VERSION_FILE).write_text(f'__version__ = "{version}"\n')
        (self.source / "pyproject.toml").write_text(PYPROJECT.format(web=web))
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message", version)
        for tag in tags:
            self.git("tag", "--annotate", "--message", tag, tag)
        return self.git("rev-parse", "HEAD")

    def add_code(self):
        no_caches = shutil.ignore_patterns("__pycache__")
        shutil.copytree(REPOSITORY / "src", self.source / "src", ignore=no_caches, dirs_exist_ok=True)
        self._wheel("borrowed", "borrowed.pth", f"{PACKAGES}\n")
        self._wheel("editables", "editables.py", "", "0.3")  # hatchling asks for it; with dev-mode-dirs it is unused
        for name in ("for_web", "for_newer_web", "for_visual", "companion"):
            self._wheel(name, f"{name}.py", "")

    def _offer_pip(self):
        """pipx fetches a pip for itself."""
        pip = metadata.distribution("pip")
        with zipfile.ZipFile(self.index / f"pip-{pip.version}-py3-none-any.whl", "w") as wheel:
            for file in pip.files:
                if file.parts[0] != ".." and file.suffix != ".pyc":
                    wheel.write(file.locate(), file)

    def _wheel(self, name, file, text, version="1"):
        info = f"{name}-{version}.dist-info"
        with zipfile.ZipFile(self.index / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
            wheel.writestr(file, text)
            wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
            wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
            wheel.writestr(f"{info}/RECORD", "".join(f"{path},,\n" for path in [*wheel.namelist(), f"{info}/RECORD"]))

    def publish(self, folder=None):
        self.must(UV, "build", "--wheel", "--python", sys.executable, "--out-dir", folder or self.index, self.source)

    def install(self, installer, *arguments):
        """Tools go to a folder that only this command is told of."""
        self.program = self.root / "home/.local/bin/signoff"
        if installer == "uv-tool":
            self.prefix, place = self.root / "tools/signoff", f"UV_TOOL_DIR={self.root / 'tools'}"
            self.must("env", place, UV, "tool", "install", "--python", sys.executable, *arguments)
        elif installer.startswith("pipx"):
            self._offer_pip()
            self.prefix, place = self.root / "pipx/venvs/signoff-two", f"PIPX_HOME={self.root / 'pipx'}"
            self.program = self.program.with_name("signoff-two")
            self.must("env", place, BIN / "pipx", "install", "--suffix=-two", "--backend", installer[5:], *arguments)
        else:
            self.prefix, self.program = self.root / "an env", self.root / "an env/bin/signoff"
            self.must(UV, "venv", "--python", sys.executable, self.prefix)
            pip = [BIN / "pip", "--python", self.prefix, "install"]
            self.must(*(pip if installer == "pip" else [UV, "pip", "install", "--python", self.prefix]), *arguments)

    def update(self, *flags):
        return self.run(self.program, "update", *flags)

    def installed(self):
        return {info.stem for info in self.prefix.glob("lib/*/site-packages/*.dist-info")}


@pytest.fixture(name="world")
def world_fixture(tmp_path, monkeypatch):
    made = World(tmp_path.resolve())
    monkeypatch.setenv("HOME", made.env["HOME"])
    return made
