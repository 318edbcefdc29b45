"""What the user asked for. It is frozen when the run starts."""

from collections.abc import Sequence

from signoff.core.errors import InputError
from signoff.core.record import Record


class Target(Record):
    text: str
    check: str | None = None
    bound: bool = False
    """The check is the project's detected test command, and was not typed by the user."""
    may_fail_as_before: bool = False
    """Only new failures of the check count, where its runner reports each test."""


class Metric(Record):
    file: str
    key: str
    op: str
    value: float | bool | str


class Gate(Record):
    """A check from the feasibility file: a command or a metric."""

    name: str
    target: int | None = None
    command: str | None = None
    metric: Metric | None = None


class Protocol(Record):
    targets: tuple[Target, ...]
    input: str = ""
    restrictions: tuple[str, ...] = ()
    notes: str = ""
    """Everything else in the protocol: a title, other sections, prose around a list."""
    remarks: tuple[str, ...] = ()
    """Where the protocol may have been read otherwise than it was meant."""
    gates: tuple[Gate, ...] = ()
    out_of_reach: str = ""
    """Why the goal is known to be out of reach."""
    whole_suite: str | None = None
    lacks_a_suite: bool = False
    """The project's suite should run, and none was found."""
    fixes_a_bug: bool = False
    """There must be a test that fails before the work, and passes after it."""
    roles: dict[str, str] = {}  # noqa: RUF012 - pydantic copies it
    """Instructions for the researcher, the planner, the executor and the reviewer of an issue."""

    @property
    def commands(self) -> list[str]:
        """Each distinct check, in the order of the targets."""
        commands = [*(target.check for target in self.targets), *(gate.command for gate in self.gates)]
        return list(dict.fromkeys(filter(None, commands)))

    @property
    def commands_and_suite(self) -> list[str]:
        return list(dict.fromkeys([*self.commands, *filter(None, [self.whole_suite])]))

    def checked_by(self, command: str) -> tuple[int, ...]:
        own = {number for number, target in enumerate(self.targets, 1) if target.check == command}
        return tuple(sorted(own | {gate.target for gate in self.gates if gate.command == command and gate.target}))

    def may_fail_as_before(self, command: str) -> bool:
        return any(target.may_fail_as_before and target.check == command for target in self.targets)

    @property
    def unchecked(self) -> list[int]:
        """The targets that only a judge can rule on."""
        gated = {gate.target for gate in self.gates}
        return [number for number, target in enumerate(self.targets, 1) if not target.check and number not in gated]

    def with_checks(self, commands: Sequence[str]) -> "Protocol":
        extra = (Target(text=f"`{command}` succeeds.", check=all_of([command])) for command in commands)
        return self.model_copy(update={"targets": (*self.targets, *extra)})


def all_of(commands: Sequence[str]) -> str | None:
    """One shell command that succeeds when each of these does."""
    if not all(command.strip() for command in commands):
        raise InputError("A check is empty. Give it a command, such as `python -m pytest -q`.")
    if len(commands) <= 1:
        return commands[0] if commands else None
    # Each line of a script must succeed anyway, and a comment would swallow a closing bracket.
    if any("\n" in command or "#" in command for command in commands):
        return "\n".join(commands)
    return " && ".join(f"({command})" for command in commands)


def protocol_from_goal(goal: str, checks: Sequence[str]) -> Protocol:
    if not goal.strip():
        raise InputError("--goal is empty. Say what should be true when the work is done.")
    return Protocol(targets=(Target(text=goal.strip(), check=all_of(checks)),))
