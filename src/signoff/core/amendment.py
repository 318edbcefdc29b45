"""Says in words how one protocol differs from another."""

from collections.abc import Iterator

from signoff.core.protocol.model import Protocol
from signoff.core.text import one_line

UNHEEDED_EDIT = "has changed, but a run keeps its protocol."
"""Part of the notice for an edit of the protocol's file. An amendment takes that notice back."""


def differences(old: Protocol, new: Protocol) -> tuple[str, ...]:
    """One line for each change that bears on the work or its review. There are none if nothing has changed."""
    changes = [*_of_targets(old, new), *_of_restrictions(old, new)]
    if (old.input, old.notes) != (new.input, new.notes):
        changes.append("changed the input or the notes")
    if (old.gates, old.out_of_reach) != (new.gates, new.out_of_reach):
        changes.append("changed the feasibility file's gates")
    if not changes and (old.targets, old.restrictions) != (new.targets, new.restrictions):
        changes.append("changed the order")
    return tuple(changes)


def _of_targets(old: Protocol, new: Protocol) -> Iterator[str]:
    before = {target.text: target.check for target in old.targets}
    after = {target.text: target.check for target in new.targets}
    for text, check in before.items():
        if text not in after:
            yield f"withdrew the target {_quoted(text)}"
        elif after[text] != check:
            yield f"changed the check of {_quoted(text)} from {_command(check)} to {_command(after[text])}"
    for text in after:
        if text not in before:
            yield f"added the target {_quoted(text)}"


def _of_restrictions(old: Protocol, new: Protocol) -> Iterator[str]:
    for text in old.restrictions:
        if text not in new.restrictions:
            yield f"lifted the restriction {_quoted(text)}"
    for text in new.restrictions:
        if text not in old.restrictions:
            yield f"added the restriction {_quoted(text)}"


def _quoted(text: str) -> str:
    return f"“{one_line(text, 200)}”"


def _command(check: str | None) -> str:
    return f"`{one_line(check, 200)}`" if check else "none"
