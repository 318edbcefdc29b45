"""`signoff update`, with real installers and real git. No test reaches an index other than a folder of its own."""

import json
import os
import platform
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import zipfile
from dataclasses import replace
from importlib import metadata
from pathlib import Path

import pytest
from packaging.version import Version
from rig import BIN, REPOSITORY, Outcome

from signoff.core.errors import SignoffError
from signoff.tools.update import receipt
from signoff.tools.update.installation import DirectUrl, Installation
from signoff.tools.update.installers import installer_of
from signoff.tools.update.programs import run_streaming
from signoff.tools.update.releases import VERSION_FILE, latest_release
from signoff.tools.update.sources import Offer, latest_offer, source_name
from signoff.tools.update.upgrade import upgrade

UV = shutil.which("uv") or str(REPOSITORY / ".tools/uv/bin/uv")
PACKAGES = Path(sysconfig.get_path("purelib")).resolve()
INSTALLERS = ["uv-pip", "uv-tool", "pip", "pipx-pip", "pipx-uv"]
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


@pytest.fixture
def world(tmp_path, monkeypatch):
    made = World(tmp_path.resolve())
    monkeypatch.setenv("HOME", made.env["HOME"])
    return made


@pytest.fixture
def real(world):
    world.add_code()
    world.release("1.0.0", "v1.0.0")
    return world


def installation(prefix, origin=None, installer="pip"):
    return Installation(Version("1.0.0"), prefix, PACKAGES, installer, origin and DirectUrl(**origin), ("web",))


def quiet(line):
    pass


@pytest.mark.parametrize(
    "installer", ["uv-tool", *(pytest.param(i, marks=pytest.mark.thorough) for i in INSTALLERS if i != "uv-tool")]
)
def test_it_follows_the_tags_of_a_git_url_up_and_never_down(real, installer):
    companion = ["--with", "companion"] * (installer == "uv-tool")
    real.install(installer, f"signoff[web] @ git+{real.url}@v1.0.0", *companion)
    real.release("1.1.0", "v1.1.0", web="for-newer-web")
    real.release("2.0.0rc1", "v2.0.0rc1")
    before = real.installed()

    checked = real.update("--check")
    assert (checked.code, checked.out) == (0, "Signoff 1.1.0 is available. Run `signoff update`.\n"), checked.err
    assert real.installed() == before

    updated = real.update()
    assert (updated.code, updated.out) == (0, "Updated Signoff from 1.0.0 to 1.1.0.\n"), updated.err
    assert "1.1.0" in updated.err.partition("\n$ ")[2], "the installer's own progress is shown"
    after = real.installed()
    assert after >= {"signoff-1.1.0", "for_newer_web-1"} | (before & {"companion-1"})
    assert "for_visual-1" not in after

    real.git("tag", "--delete", "v1.1.0")
    real.release("0.5.0", "v3.0.0")
    kept = real.update()
    assert (kept.code, kept.out) == (0, "Signoff 1.1.0 is newer than its source's 1.0.0, and stays as it is.\n")
    assert real.installed() == after


@pytest.mark.thorough
@pytest.mark.parametrize("installer", INSTALLERS)
@pytest.mark.parametrize("source", ["folder", "index", "branch"])
def test_every_installer_updates_from_every_source(real, installer, source):
    real.publish()
    wanted = {"folder": f"{real.source}[web]", "index": "signoff[web]==1.0.0"}
    real.install(installer, wanted.get(source, f"signoff[web] @ git+{real.url}@main"))
    for version in ("1.1.0", "1.2.0"):  # the second shows that an update keeps the source
        real.release(version, web="for-newer-web")
        if source == "index":
            real.publish()
        updated = real.update()
        assert updated.code == 0, updated.err
        assert real.installed() >= {f"signoff-{version}", "for_newer_web-1"}
    assert real.update().out == "Signoff 1.2.0 is up to date.\n"


@pytest.mark.thorough
@pytest.mark.parametrize("installer", INSTALLERS)
def test_a_release_that_cannot_be_installed_fails_and_leaves_the_old_one(real, installer):
    real.install(installer, f"signoff[web] @ git+{real.url}")
    real.release("1.1.0", "v1.1.0", web="not-in-the-index")
    failed = real.update()
    assert (failed.code, failed.out) == (1, "")
    assert "The update to 1.1.0 failed: the installer exited with" in failed.err
    assert "Signoff is at 1.0.0." in failed.err
    assert real.must(real.program, "--version") == "signoff 1.0.0\n"


@pytest.mark.thorough
def test_a_release_that_does_not_start_is_a_failure(real):
    real.install("uv-pip", f"git+{real.url}")
    (real.source / "src/signoff/__main__.py").write_text("raise SystemExit('broken')\n")
    real.release("1.1.0", "v1.1.0")
    failed = real.update()
    assert (failed.code, "Signoff no longer starts" in failed.err) == (1, True), failed.err


@pytest.mark.thorough
@pytest.mark.parametrize("installer", ["uv-tool", "pipx-pip", "pipx-uv"])
def test_an_index_that_was_named_only_at_the_installation_is_asked_again(real, installer):
    private = real.root / "private"
    real.publish(private)
    flag = f"--find-links={private}"
    real.install(installer, "signoff", flag if installer == "uv-tool" else f"--pip-args={flag}")
    real.release("1.1.0")
    real.publish(private)
    assert real.update().out == "Updated Signoff from 1.0.0 to 1.1.0.\n"

    next(private.glob("signoff-1.1.0*")).unlink()
    real.release("7.0.0")
    real.publish(private)
    refused = real.update()
    assert (refused.code, "may not be where Signoff came from" in refused.err) == (1, True), refused.err


@pytest.mark.thorough
@pytest.mark.parametrize("installer", ["uv-pip", "uv-tool"])
def test_it_waits_for_the_other_processes_of_its_installation(real, installer):
    real.install(installer, f"git+{real.url}")
    real.release("1.1.0", "v1.1.0")
    (real.prefix / f"lib/python{sysconfig.get_python_version()}/site-packages/sitecustomize.py").write_text(
        "import sys\nif 'worker' in sys.argv:\n    print(flush=True)\n    input()\n"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([real.program, "worker"], env=real.env, **pipes) as worker:
        worker.stdout.readline()
        refused, checked = real.update(), real.update("--check")
        worker.kill()
    assert (refused.code, checked.code) == (1, 0)
    assert f"in use: signoff worker (process {worker.pid})." in refused.err
    assert real.update().code == 0


@pytest.mark.thorough
def test_an_editable_installation_and_a_wheel_are_left_alone(real):
    real.publish()
    real.install("uv-tool", next(real.index.glob("signoff-*.whl")))
    refused = real.update()
    assert (refused.code, "a single file" in refused.err) == (1, True)

    clone = real.root / "clone"
    real.git("clone", ".", clone)
    real.install("uv-pip", "--editable", clone)
    real.release("1.1.0", "v1.1.0")
    refused = real.update()
    assert (refused.code, "repeat your editable install" in refused.err) == (1, True), refused.err


def test_a_release_is_the_highest_final_tag_that_holds_what_it_says(world):
    world.release("1.9.0", "v1.9.0")
    commit = world.release("1.10.0", "1.10.0", "nightly")
    world.git("update-ref", "refs/tags/--upload-pack=false", commit)
    world.release("2.0.0.dev1", "v2.0.0.dev1")
    world.release("0.1.0", "v9.0.0")
    world.release("unknown", "v8.0.0")
    said = []
    release = latest_release(world.url, said.append, revision="v1.9.0")
    assert (release.version, release.revision) == (Version("1.10.0"), commit)
    assert said == [
        "Passing over the tag v9.0.0: it holds version 0.1.0.",
        "Passing over the tag v8.0.0: it holds no version.",
    ]


def test_a_branch_is_followed_and_the_default_one_stands_in_for_tags(world):
    commit = world.release("1.1.0")
    world.git("branch", "stable")
    assert latest_release(world.url, quiet).revision == commit
    world.release("2.0.0", "v2.0.0")
    origin = {"url": world.url, "vcs_info": {"vcs": "git", "requested_revision": "stable"}}
    offer = latest_offer(installation(world.root, origin), quiet)
    assert offer == Offer(Version("1.1.0"), f" @ git+{world.url}@stable")


def test_a_clone_is_installed_as_it_stands_and_never_pulled(world):
    world.release("1.0.0", "v1.0.0")
    clone = world.root / "a clone"
    world.git("clone", ".", clone)
    world.release("1.1.0", "v1.1.0")
    installed = installation(world.root, {"url": clone.as_uri(), "dir_info": {}})
    with pytest.raises(SignoffError, match="git pull"):
        upgrade(installed, latest_offer(installed, quiet), quiet)
    assert world.must("git", "-C", clone, "tag") == "v1.0.0\n"

    world.must("git", "-C", clone, "pull")
    assert latest_offer(installed, quiet) == Offer(Version("1.1.0"), f" @ {clone.as_uri()}")
    shutil.rmtree(clone)
    with pytest.raises(SignoffError, match="no longer holds Signoff"):
        latest_offer(installed, quiet)


def test_credentials_are_never_shown(world):
    url = "https://someone:hunter2@example.invalid/signoff"
    world.git("config", "--global", f"url.{world.root / 'nothing'}.insteadOf", url)
    installed = installation(world.root, {"url": url, "vcs_info": {"vcs": "git"}})
    with pytest.raises(SignoffError, match="Could not read") as failure:
        latest_offer(installed, quiet)
    shown = [source_name(installed), str(failure.value)]
    run_streaming(["echo", "https://hunter2@example.invalid/a https://example.invalid/b?key=hunter2"], {}, shown.append)
    assert all("example.invalid" in text and "hunter2" not in text for text in shown), shown


def test_a_url_never_becomes_an_option(world):
    with pytest.raises(SignoffError, match="Could not read"):
        latest_release(f"--upload-pack=touch {world.root / 'touched'}", quiet)
    assert not (world.root / "touched").exists()


PINNED = json.dumps({"main_package": {"package": "signoff", "pinned": True}})


@pytest.mark.parametrize(
    ("prefix", "file", "text", "changes", "advice"),
    [
        ("env", "", "", {"installer": "conda"}, "installed by conda"),
        ("env", "", "", {"location": Path("/elsewhere")}, "installs nothing"),
        ("archive-v0/env", "", "", {}, "uvx --refresh"),
        ("env", "uv.lock", '[[package]]\nname = "signoff"\n', {}, "uv sync --upgrade-package"),
        ("venvs/signoff", "venvs/signoff/pipx_metadata.json", PINNED, {}, "pipx unpin signoff"),
        ("venvs/signoff", "venvs/signoff/pipx_metadata.json", "[]", {}, "Could not understand"),
        ("env", "env/uv-receipt.toml", "[tool", {}, "Could not understand"),
    ],
)
def test_where_it_cannot_update_it_says_what_to_do(tmp_path, prefix, file, text, changes, advice):
    (tmp_path / prefix).mkdir(parents=True)
    if file:
        (tmp_path / file).write_text(text)
    with pytest.raises(SignoffError, match=advice):
        installer_of(replace(installation(tmp_path / prefix), **changes))


def test_on_windows_it_gives_the_command(tmp_path, monkeypatch):
    monkeypatch.setattr(platform, "system", lambda: "Windows")
    with pytest.raises(SignoffError, match=r"PowerShell, run:\n& .* 'install' '--upgrade' 'signoff\[web\]>=2'"):
        upgrade(installation(tmp_path), Offer(Version("2"), ">=2"), quiet)


def test_what_a_uv_tool_was_installed_with_is_repeated_or_refused():
    tool = tomllib.loads("""
        requirements = [{name = "signoff"}, {name = "a", extras = ["x"], specifier = ">=1"}, {name = "b"}]
        entrypoints = [{from = "signoff"}, {from = "b"}]
        options = {index = [{name = "own", url = "file:///own", default = true}], no-index = false}
    """)
    assert receipt.options(tool) == ["--default-index=own=file:///own"]
    assert receipt.installed_alongside(tool) == ["--with=a[x]>=1", "--with-executables-from=b"]
    with pytest.raises(SignoffError, match="would lose what Signoff was installed with: constraints"):
        receipt.installed_alongside(tool | {"constraints": [{"name": "a", "specifier": "<2"}]})
