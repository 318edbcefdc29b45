"""What is said, and what is refused, where bubblewrap does not confine an agent."""

from signoff.core.errors import InputError
from signoff.workspace.sandbox.process import Sandbox

_NO_SANDBOX_OF_ITS_OWN = {
    "opencode": "opencode has no sandbox of its own",
    "codex": "Codex's own sandbox does not work",
}


def refusal(engine: str, weakness: str) -> InputError:
    return InputError(
        f"Nothing would confine the agent: {weakness}, and {_NO_SANDBOX_OF_ITS_OWN[engine]}. It could read and change "
        "all that you can. `signoff doctor` says how to mend that. To run it anyway, pass --no-sandbox."
    )


def refuse_unconfined(engine: str, *, wants_sandbox: bool) -> None:
    """Raises InputError if it is clear already that the agent may not start. Codex is tried only when it starts."""
    if wants_sandbox and engine == "opencode" and (weakness := Sandbox(wanted=True).weakness):
        raise refusal(engine, weakness)


def weaker_protection(engine: str, weakness: str, *, has_own_sandbox: bool) -> str:
    if has_own_sandbox:
        agent = "Codex's own sandbox limits what the agent writes, but it can read all your files, credentials included"
    else:
        agent = f"Nothing confines the agent's commands, since {_NO_SANDBOX_OF_ITS_OWN[engine]}"
    return (
        f"Protection is weaker, because {weakness}. {agent}. "
        "Checks run unconfined, and protected files are put back after each turn."
    )
