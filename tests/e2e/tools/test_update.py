"""`signoff update`, with real installers and real git. No test reaches an index other than a folder of its own."""

import subprocess
import sysconfig

import pytest
from release_world import (
    world_fixture,  # noqa: F401
)

INSTALLERS = ["uv-pip", "uv-tool", "pip", "pipx-pip", "pipx-uv"]


@pytest.fixture
def real(world):
    world.add_code()
    world.release("1.0.0", "v1.0.0")
    return world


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
