"""Prepares a stopped run to go on under an amended protocol."""

import getpass
from contextlib import suppress
from pathlib import Path

from signoff.core.amendment import differences
from signoff.core.errors import InputError
from signoff.core.events import Amended
from signoff.core.protocol.model import Protocol
from signoff.core.state import State
from signoff.workspace.git import ask_repository

_FROM_THE_START = ("whole_suite", "lacks_a_suite", "fixes_a_bug", "roles")
"""What a protocol's file does not say, and the run has had since it began."""


def amended(state: State, protocol: Protocol) -> Protocol:
    """The run's protocol, with all that the new one says in the place of what the old one said."""
    if state.mode in ("swarm", "compete") and not state.child_runs.workers_finished:
        raise InputError("The agents of this run each have their own part of the protocol. Start a new run.")
    return protocol.model_copy(update={name: getattr(state.protocol, name) for name in _FROM_THE_START})


def amendment(state: State, protocol: Protocol, root: Path) -> Amended | None:
    """The event for going on under this protocol, or None if it is the run's own."""
    changes = differences(state.protocol, protocol)
    return Amended(protocol=protocol, by=_person(root), changes=changes) if changes else None


def _person(root: Path) -> str:
    if name := ask_repository(root, "config", "user.name").decode(errors="replace").strip():
        return name
    with suppress(OSError, KeyError):  # an account with no name, as in a container
        return getpass.getuser()
    return "the user"
