"""Confines a process on macOS with `sandbox-exec`, once a trial has shown that it works."""

import subprocess
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from signoff.core.errors import SignoffError
from signoff.core.text import one_line
from signoff.workspace.sandbox.policy import Policy, created, user_home
from signoff.workspace.sandbox.seatbelt_profile import profile_of

PROGRAM = Path("/usr/bin/sandbox-exec")
"""It is not looked for on PATH, where a project could have its own."""
SHARED_TEMP = (Path("/tmp"), Path("/var/tmp"), Path("/var/folders"))
"""No private /tmp can be mounted, and on macOS even `mktemp` ignores TMPDIR."""
_TRIAL_TIME = 30
_TRIAL = 'for file in "$1" "$2" "$3"; do (echo written > "$file"); done; /bin/cat "$4" "$5"'


def command(policy: Policy, env: Mapping[str, str]) -> list[str]:
    """The words to put before a command."""
    if policy.view or policy.replaced:  # or the process would write the real folders
        raise SignoffError("Seatbelt cannot show one folder in the place of another.")
    return _command(policy, user_home(env), SHARED_TEMP)


def variables(policy: Policy) -> dict[str, str]:
    """Variables that point npm and git at the copies of their settings that hold no tokens."""
    pointers: dict[str, str] = {}
    for file, copy in policy.cleaned.items():
        if file.name == ".npmrc":
            pointers |= dict.fromkeys(("NPM_CONFIG_USERCONFIG", "npm_config_userconfig"), str(copy))
        elif file.name == ".gitconfig" or file.match("git/config"):
            pointers.setdefault("GIT_CONFIG_GLOBAL", str(copy))
    return pointers


def _command(policy: Policy, home: Path, shared: Iterable[Path]) -> list[str]:
    profile = profile_of(policy, home, shared)
    return [str(PROGRAM), "-p", profile.text, *(f"-D{name}={path}" for name, path in profile.parameters.items()), "--"]


@cache
def why_unusable() -> str | None:
    """Why Seatbelt counts as absent, or None if it has passed its trial."""
    try:
        with TemporaryDirectory(prefix="signoff-trial-") as folder:
            flaw = _flaw_in_a_trial(Path(folder))
    except subprocess.TimeoutExpired:
        flaw = f"its trial did not end in {_TRIAL_TIME} s"
    except OSError as error:
        flaw = str(error)
    return f"Seatbelt does not work here ({flaw})" if flaw else None


def _flaw_in_a_trial(folder: Path) -> str | None:
    """Try what a policy allows and what it forbids. The files and the output tell, and no exit code does."""
    hidden = folder / "hidden"
    workspace = hidden / "workspace"  # as a run's copy lies among our own files
    created([workspace])
    allowed, outside, protected = workspace / "allowed", folder / "outside", workspace / "protected"
    shown, secret = folder / "shown", hidden / "secret"
    for file in (protected, shown, secret):
        file.write_text(f"[{file.name}]", encoding="utf-8")
    policy = Policy(workspace, temp=workspace, read_only=(protected,), hidden=(hidden,))
    script = ["/bin/sh", "-c", _TRIAL, "sh", *map(str, (allowed, outside, protected, shown, secret))]
    trial = subprocess.run(
        [*_command(policy, Path.home(), shared=()), *script], cwd=workspace, env={}, stdin=subprocess.DEVNULL,
        capture_output=True, encoding="utf-8", errors="replace", timeout=_TRIAL_TIME, check=False,
    )  # fmt: skip
    if outside.exists() or protected.read_text(encoding="utf-8") != "[protected]":
        return "a forbidden write got through"
    if "[secret]" in trial.stdout:
        return "a forbidden read got through"
    if not allowed.exists() or "[shown]" not in trial.stdout:
        return f"it refused what is allowed: {one_line(trial.stderr, 200) or 'it gave no reason'}"
    return None
