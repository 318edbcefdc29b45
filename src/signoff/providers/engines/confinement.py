"""What is said, and what is refused, where our sandbox does not confine an agent."""

from signoff.core.errors import InputError
from signoff.providers.engines import EngineSpec, engine_spec
from signoff.workspace.sandbox.process import Sandbox


def refusal(spec: EngineSpec, weakness: str) -> InputError:
    """The error for an agent that nothing would confine."""
    return InputError(
        f"Nothing would confine the agent: {weakness}, and {_why_no_own_sandbox(spec)}. It could read and change "
        "all that you can. `signoff doctor` says how to mend that. To run it anyway, pass --no-sandbox."
    )


def refuse_unconfined(engine: str, *, wants_sandbox: bool) -> None:
    """Raise InputError if it is clear already that the agent may not start.

    An engine's own sandbox can only be tried when the engine starts.
    """
    spec = engine_spec(engine)
    if wants_sandbox and not spec.offers_sandbox and (weakness := Sandbox(wanted=True).weakness):
        raise refusal(spec, weakness)


def weaker_protection(spec: EngineSpec, weakness: str, *, has_own_sandbox: bool) -> str:
    """The warning for an agent that runs without our sandbox."""
    if has_own_sandbox:
        agent = (
            f"{spec.title}'s own sandbox limits what the agent writes, "
            "but it can read all your files, credentials included"
        )
    else:
        agent = f"Nothing confines the agent's commands, since {_why_no_own_sandbox(spec)}"
    return (
        f"Protection is weaker, because {weakness}. {agent}. "
        "Checks run unconfined, and protected files are put back after each turn."
    )


def _why_no_own_sandbox(spec: EngineSpec) -> str:
    if spec.offers_sandbox:
        return f"{spec.title}'s own sandbox does not work"
    return f"{spec.title} has no sandbox of its own that Signoff can use"
