"""The settings of the sandbox."""

from pydantic import Field

from signoff.config.settings.values import Names, UsersOnly
from signoff.core.record import Record


class SandboxSettings(Record):
    """Where the agent and the checks work, and what they can reach."""

    sandbox: UsersOnly[bool] = Field(
        True,
        description=(
            "Confine the agent and the checks with bubblewrap, or with Seatbelt on macOS. "
            "Without it, only the engine's own sandbox is left."
        ),
    )
    in_place: UsersOnly[bool] = Field(False, description="Work in the folder itself, and not on a copy of it.")
    writable: UsersOnly[Names] = Field((), description="A folder outside the workspace that the agent may write.")
    readable: UsersOnly[Names] = Field(
        (), description="A path with credentials that the agent and the checks may read."
    )
    pass_env: UsersOnly[Names] = Field(
        (), description="A secret-looking variable that the agent and the checks may have."
    )
    allow_git: UsersOnly[bool] = Field(False, description="Let the agent write .git. The run then works in place.")
