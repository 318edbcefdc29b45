"""Runs the installed `signoff` as a user would: real engines, a scratch home, and a scripted model."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from signoff.config.home import Home
from signoff.providers.scripted.scratch_home import scratch_environment, sign_in, write_files
from signoff.providers.scripted.script import Command, Words
from signoff.providers.scripted.server import serve
from signoff.store.log import Store
from signoff.supervisor.reports.views import EXIT_CODES

REPOSITORY = Path(__file__).parent.parent
BIN = Path(sys.executable).parent
ENGINES = REPOSITORY / ".tools/signoff/engines"
ENGINE_BINS = [ENGINES / name / "node_modules/.bin" for name in ("opencode", "codex")]
NEWER_NODE = REPOSITORY / ".tools/node22/bin"
MODELS = ["agent", "spare", "judge"]
TOOLS = ("node", "git", "rg", "bwrap", "go", "cargo")
JUDGE_KEY = "made-up-judge-key-7d41"

BROKEN = "def slug(title):\n    return title.lower().replace(' ', '-')\n"
MENDED = "def slug(title):\n    return '-'.join(title.lower().split())\n"
TESTS = """\
from slug import slug


def test_one_word():
    assert slug("Hello") == "hello"


def test_extra_spaces():
    assert slug("  Hello   World ") == "hello-world"
"""
PYTEST = "python -m pytest -q"
QUICK_CHECK = "grep -q split slug.py"
PROJECT = {"slug.py": BROKEN, "tests/test_slug.py": TESTS, ".gitignore": ".env\nbuild/\n"}
YES = "[MET] 1 — it is right\n[KEPT] R1 — it is small\nNEXT_ACTION: none\nDONE: yes"
NO = "[UNMET] 1 — not yet\n[KEPT] R1 — it is small\nNEXT_ACTION: try splitting on spaces\nDONE: no"


def put(path, text):
    """A shell command that writes a file."""
    return (
        f"mkdir -p {shlex.quote(os.path.dirname(path) or '.')} && printf %s {shlex.quote(text)} > {shlex.quote(path)}"
    )


def tick_into(file):
    """A shell command that leaves a job behind, which goes on adding lines to a file."""
    return f"setsid sh -c 'for i in $(seq 900); do echo x >> {file}; sleep 0.05; done' >/dev/null 2>&1 &"


MEND = put("slug.py", MENDED)


def protocol(check=QUICK_CHECK, target="`slug` copes with extra spaces."):
    return (
        f"## TARGET\n1. {target}\n" + (f"   Check: `{check}`\n" if check else "") + "\n## RESTRICTIONS\n- Stay small.\n"
    )


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.out, self.err
        return json.loads(self.out)

    def ended(self, status, turns=None):
        result = self.json
        assert (result["status"], self.code) == (status, EXIT_CODES[status]), self.err
        assert turns in (None, result["turns"]), self.err
        return result


class Rig:
    def __init__(self, root):
        for folder in ENGINE_BINS:
            assert folder.is_dir(), "An engine is missing. `make test` installs both."
        self.root, self.home, self.project = root, root / "home", root / "a project"
        self.engine = "codex"  # it starts faster than the default one
        self.requests = []
        self.judge = lambda request: Words(YES)
        self.summarise = lambda request: Words("A summary of the session.")
        self.released = threading.Event()
        """Set when the test ends, for scripts that keep a request waiting."""
        self._turns, self._turn, self._stack = [], None, ExitStack()

    def __enter__(self):
        self.url = self._stack.enter_context(serve(self.answer))
        self._stack.callback(self.released.set)
        tools = {Path(found).parent for name in TOOLS if (found := shutil.which(name))}
        path = os.pathsep.join(map(str, [*ENGINE_BINS, BIN, *sorted(tools), "/usr/bin", "/bin"]))
        self.env = scratch_environment(self.home, self.url, path, MODELS)
        self.env |= {"SIGNOFF_HOME": str(self.home / "signoff"), "SIGNOFF_JUDGE_API_KEY": JUDGE_KEY}
        self.env["SIGNOFF_RETRY_WAIT"] = "0.05s"
        self.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = (
            "1"  # the projects under test share our environment, not its plugins
        )
        self.env["RUSTUP_HOME"] = os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup"))
        self.write(PROJECT)
        self.protocol = self.root / "protocol.md"
        self.protocol.write_text(protocol())
        return self

    def __exit__(self, *_):
        self._stack.close()

    def use(self, engine):
        """Make an engine the rig's own: put it on the PATH, and point it at the scripted model."""
        folder = ENGINES / engine / "node_modules/.bin"
        if engine == "opencode2":  # it is the same engine, with another program
            engine, folder = "opencode", REPOSITORY / ".tools/opencode2/node_modules/.bin"
        assert folder.is_dir(), f"{engine} is missing. `make test ARGS=--all` installs it."
        self.engine = engine
        self.env |= sign_in(engine, self.home, self.url, MODELS)
        self.env["PATH"] = f"{folder}{os.pathsep}{self.env['PATH']}"
        if engine in ("qwen", "kimi"):
            self.env["PATH"] = f"{NEWER_NODE}{os.pathsep}{self.env['PATH']}"

    def lighten_opencode(self):
        """Half of its start goes on a catalogue of outside models, a file index and optimising its own code."""
        write_files(self.home, {"no-models.json": "{}"})
        self.env |= {"OPENCODE_MODELS_PATH": str(self.home / "no-models.json"), "BUN_JSC_useDFGJIT": "0"}
        self.env |= {"OPENCODE_DISABLE_FFF": "1", "OPENCODE_EXPERIMENTAL_DISABLE_FILEWATCHER": "1"}

    def judge_by_the_copy(self):
        """The judge says yes once `slug` is mended."""
        self.judge = lambda _: Words(YES if (self.copy() / "slug.py").read_text() == MENDED else NO)

    def agent(self, *turns):
        """A turn is a shell command, a step, a list of steps or a script. After its steps the agent claims success."""
        self._turns = list(turns)

    def answer(self, request):
        self.requests.append(request)
        if is_for_the_judge(request):
            return self.judge(request)
        if "You MUST summarize" in request.text:  # opencode 2 takes a summary only under its headings
            return Words("## Objective\nA summary of the session.")
        if not request.tools:
            return self.summarise(request)
        if not request.results:
            self._turn = self._turns.pop(0) if self._turns else self._turn if callable(self._turn) else []
        if callable(self._turn):
            return self._turn(request)
        steps = self._turn if isinstance(self._turn, list) else [self._turn]
        step = steps[len(request.results)] if len(request.results) < len(steps) else Words("It all works now.")
        return Command(step) if isinstance(step, str) else step

    @property
    def prompts(self):
        """What the agent was told at the start of each turn."""
        return [r.prompt for r in self.requests if not is_for_the_judge(r) and r.tools and not r.results]

    @property
    def tool_results(self):
        return "\n".join(r.results[-1] for r in self.requests if r.results)

    @property
    def judged(self):
        return [request for request in self.requests if request.model == "judge"]

    def write(self, files):
        write_files(self.project, files)

    def read(self, name):
        return (self.project / name).read_text()

    def copy(self, run="*"):
        """The folder of a run's copy, which holds its work until the sign-off. By default, of the only such run."""
        [folder] = (self.home / "signoff/state/forks").glob(f"{run}/files/*")
        return folder

    @cached_property
    def signals(self):
        """A folder outside the project that the agent and the checks may write, in runs that start after this."""
        folder = self.root / "signals"
        folder.mkdir()
        self.env["SIGNOFF_WRITABLE"] = str(folder)
        return folder

    def git(self, *arguments):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
        done = subprocess.run(
            ["git", *identity, *arguments], cwd=self.project, env=self.env, check=True, capture_output=True
        )
        return done.stdout.decode()

    def commit(self):
        self.git("init", "-q")
        self.git("add", "-A")
        self.git("commit", "-qm", "A commit")

    def spawn(self, *arguments, cwd=None):
        process = subprocess.Popen(
            [*installed_command(), *map(str, arguments)], cwd=cwd or self.root, env=self.env, text=True,
            errors="replace", stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
        )  # fmt: skip
        self._stack.callback(lambda: (process.kill(), process.communicate()))
        return process

    def signoff(self, *arguments, cwd=None):
        return finish(self.spawn(*arguments, cwd=cwd))

    def start(self, *flags, engine=None, judge=True, command="run"):
        engine = engine or self.engine
        judge_flags = ["--judge-url", self.url, "--judge-model", "judge"] if judge else []
        return self.spawn(
            command, self.protocol, "-C", self.project, "--engine", engine, *judge_flags, "--json", *flags
        )

    def run(self, *flags, **options):
        return finish(self.start(*flags, **options))

    def verify(self, *flags, base="HEAD"):
        return self.signoff("verify", "--base", base, "-C", self.project, "--json", *flags)

    def lend_scanners(self):
        (self.home / "signoff").mkdir(exist_ok=True)
        (self.home / "signoff/tools").symlink_to(REPOSITORY / ".tools/signoff/tools")

    def report(self, run):
        return (self.home / "signoff/state/runs" / run / "report.md").read_text()

    def events(self, run, kind):
        return [{"at": at, **event.model_dump(mode="json")} for at, event in self.store.events(run, [kind])]

    @cached_property
    def store(self):
        home = self.home / "signoff"
        return Store(Home(home, home, home / "state"))


def installed_command():
    """Under `make coverage` the command is measured. Its environment stays clean, or its checks would be too."""
    if "COVERAGE_RUN" not in os.environ:
        return [BIN / "signoff"]
    options = ["--rcfile", os.devnull, "--branch", "--parallel-mode", "--source", "signoff"]
    return [BIN / "coverage", "run", *options, "--data-file", REPOSITORY / ".coverage", BIN / "signoff"]


def is_for_the_judge(request):
    return request.model == "judge" or "You judge the work" in request.text or "Criticise the plan" in request.text


def finish(process):
    out, err = process.communicate(timeout=200)
    assert "Traceback (most" not in err, err
    assert "a bug of its own" not in err, err
    return Outcome(process.returncode, out, err)


def wait_until(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)


@contextmanager
def meanwhile(rig):
    """Runs the block while the command of the `pause` fixture waits."""
    wait_until((rig.signals / "paused").exists)
    yield
    (rig.signals / "go").touch()


def picture(folder):
    """Every entry below a folder, with its mode and its content."""
    return {
        os.path.relpath(path, folder): (
            path.lstat().st_mode,
            os.readlink(path) if path.is_symlink() else path.read_bytes() if path.is_file() else None,
        )
        for path in folder.rglob("*")
    }
