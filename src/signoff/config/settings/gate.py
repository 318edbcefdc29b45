"""The settings of the gate."""

from typing import Annotated

from pydantic import AfterValidator, Field

from signoff.core.limits import Seconds
from signoff.core.record import Record

HOOK_TIMEOUT = 3600
"""The seconds that an agent is told to wait for the hook. Past them it stops with no word, so the gate ends sooner."""
_LONGEST_REVIEW = HOOK_TIMEOUT - 600


def _within_the_timeout(seconds: float) -> float:
    if seconds > _LONGEST_REVIEW:
        raise ValueError(f"it can be {_LONGEST_REVIEW // 60}m at most, since the agent waits for a hook only so long")
    return seconds


class GateSettings(Record):
    """How the hook reviews the work in a user's own session."""

    gate: bool = Field(True, description="Let the installed hook review sessions. Switch it off for a project here.")
    gate_time: Annotated[Seconds, AfterValidator(_within_the_timeout)] = Field(
        480, description="The longest that the gate's review may take, up to 50m."
    )
    # Claude Code overrides the ninth refusal in a row, with no word to the user.
    gate_refusals: int = Field(
        3, ge=0, le=8, description="How often the gate sends the agent back for one prompt, from 0 to 8."
    )
