"""Which release an update takes, and where it refuses. No installer runs."""

import json
import platform
import shutil
import tomllib
from dataclasses import replace
from pathlib import Path

import pytest
from packaging.version import Version
from release_world import (
    PACKAGES,
    world_fixture,  # noqa: F401
)

from signoff.core.errors import SignoffError
from signoff.tools.update import receipt
from signoff.tools.update.installation import DirectUrl, Installation
from signoff.tools.update.installers import installer_of
from signoff.tools.update.programs import run_streaming
from signoff.tools.update.releases import latest_release
from signoff.tools.update.sources import Offer, latest_offer, source_name
from signoff.tools.update.upgrade import upgrade


def installation(prefix, origin=None, installer="pip"):
    return Installation(Version("1.0.0"), prefix, PACKAGES, installer, origin and DirectUrl(**origin), ("web",))


def quiet(line):
    pass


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
