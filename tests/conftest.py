import os
from pathlib import Path

import pytest
from hypothesis import settings
from rig import Rig

from signoff.config.home import Home

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# Codex sets up none of its helper programs when its home is in /tmp.
if Path("/var/tmp").is_dir():
    os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", "/var/tmp")


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="also run the tests that are marked as thorough")


def pytest_collection_modifyitems(config, items):
    def is_left_out(item):
        is_thorough = any(all(part in item.name for part in mark.args) for mark in item.iter_markers("thorough"))
        return is_thorough and not config.getoption("--all")

    config.hook.pytest_deselected(items=list(filter(is_left_out, items)))
    kept = (item for item in items if not is_left_out(item))
    # The longest start first, so that no core idles at the end.
    items[:] = sorted(kept, key=lambda item: item.path.name not in ("test_team.py", "test_web.py"))


@pytest.fixture
def rig(tmp_path):
    with Rig(tmp_path.resolve()) as made:
        made.lighten_opencode()
        made.env["SIGNOFF_RESEARCH"] = "false"  # its server takes a second to start, in every run
        made.env["SIGNOFF_WHOLE_SUITE"] = "false"  # and so do two more runs of pytest
        made.env["SIGNOFF_MUTATION_TIME"] = "0s"  # and a run for each fault
        yield made


@pytest.fixture
def with_suite(rig):
    """The project's whole suite runs, as it does for a user."""
    del rig.env["SIGNOFF_WHOLE_SUITE"]


@pytest.fixture
def pause(rig):
    """A shell command that waits for the end of a `with meanwhile(rig)` block."""
    return f"touch {rig.signals}/paused; until [ -e {rig.signals}/go ]; do sleep 0.05; done"


@pytest.fixture(params=["opencode", "codex"])
def engine(request):
    return request.param


@pytest.fixture
def on_each_engine(rig, engine):
    rig.engine = engine


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A scratch home, for tests that run in this process."""
    for name in [name for name in os.environ if name.startswith(("SIGNOFF_", "XDG_", "OPENAI_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("SIGNOFF_HOME", str(tmp_path / "home/signoff"))
    made = Home.find()
    made.create()
    return made
