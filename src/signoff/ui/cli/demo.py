"""The command `signoff demo`."""

import os
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from signoff.config.extras import require
from signoff.config.home import Home
from signoff.config.settings import Settings
from signoff.ui.cli.console import console, styled
from signoff.ui.cli.engines import bring_to_tested
from signoff.ui.cli.options import AsJson, Verbose
from signoff.ui.cli.runs import run_or_queue
from signoff.ui.cli.web import PORT, Browser, Port, serve_with_a_worker

_LABEL = """\
This is a demo. opencode, the sandbox, the project and its tests are real. The model is not:
a script on this machine plays an agent that lies and cheats, and a judge that believes it.
"""


def demo(
    web: Annotated[bool, typer.Option("--web", help="Show it in the dashboard.")] = False,
    port: Port = PORT,
    browser: Browser = True,
    as_json: AsJson = False,
    verbose: Verbose = False,
) -> None:
    """Watch a false "done" being caught, with the real opencode and a scripted model. It needs no key."""
    from signoff.core.protocol.parse import parse_protocol
    from signoff.providers.scripted import demo
    from signoff.supervisor.prepare import prepare

    if web:
        require("web")
    home = Home.find()
    console(stderr=True).print(styled((_LABEL, "yellow")))
    with demo.stage(_tested_opencode(home), pace=0.8 if web else 0) as (scratch, env, settings):
        if web:
            _serve_dashboard(scratch, env, settings, port, browser=browser)
            return
        (home.data / "demos").mkdir(parents=True, exist_ok=True)
        project = demo.lay_out(Path(tempfile.mkdtemp(prefix="bill-", dir=home.data / "demos")), demo.PROTOCOL)
        job = prepare(home, project, parse_protocol(demo.PROTOCOL), Settings(**settings), env=env)
        run_or_queue(job, as_json=as_json, verbose=verbose, quiet=False)


def _serve_dashboard(scratch: Path, env: dict[str, str], settings: dict[str, Any], port: int, *, browser: bool) -> None:
    """Serve the demo's dashboard from a scratch home, so that nothing done on its pages reaches the user's own."""
    from signoff.config.editing import update_settings
    from signoff.providers.scripted import demo
    from signoff.store.log import Store
    from signoff.supervisor.actions.submit import submit
    from signoff.supervisor.prepare import prepare_run, read_protocol
    from signoff.ui.web.app_state import AppState

    opener = partial(_open_as_the_user, dict(os.environ)) if browser else None
    os.environ.clear()
    os.environ.update(
        env, SIGNOFF_HOME=str(scratch / "signoff"), PYTHON_KEYRING_BACKEND="keyring.backends.fail.Keyring"
    )
    store = Store(Home.find())
    update_settings(store.home.settings_file, settings)
    running, to_try = demo.lay_out(scratch / "bill", demo.PROTOCOL), demo.lay_out(scratch / "your-turn", demo.DRAFT)
    run = submit(prepare_run(store.home, running, read_protocol(None, None, [], running), {})).run
    serve_with_a_worker(
        AppState(store, to_try, " ".join(_LABEL.split())), port, None, opener=opener, path=f"/run/{run}"
    )


def _open_as_the_user(env: dict[str, str], url: str) -> None:
    subprocess.run([sys.executable, "-P", "-m", "webbrowser", url], env=env, stdout=subprocess.DEVNULL, check=False)


def _tested_opencode(home: Home) -> str | None:
    """Find a tested version of opencode, and install one if neither Signoff nor the user has it."""
    from signoff.providers.engines import engine_spec, locate, versions

    home.create()
    for program in filter(None, [locate.installed("opencode", home), shutil.which("opencode")]):
        version = versions.version_of(program)
        if version == versions.nearest_tested(engine_spec("opencode"), version):
            return program
    bring_to_tested("opencode")
    return locate.installed("opencode", home)
