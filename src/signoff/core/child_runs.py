"""What a run knows of its tasks and its child runs."""

from dataclasses import dataclass, field

from signoff.core import events as e
from signoff.core.plan import Task

OCCAM = "occam"
"""The label of the child that looks for a smaller change."""


@dataclass
class ChildRun:
    run: str
    label: str
    title: str
    ended: e.ChildEnded | None = None
    settled: bool = False
    """Its ending stands, until a person resumes the parent."""
    approved: bool = False
    merged: bool = False
    conflicts: tuple[str, ...] = ()

    @property
    def is_done(self) -> bool:
        return bool(self.ended and self.ended.status == "done")

    @property
    def rank(self) -> tuple[float, ...]:
        """The least is the best. Among those that are done, more tests must not beat a smaller change."""
        if not (end := self.ended):
            return (2,)
        tests = 0 if self.is_done else end.tests_passing
        return (
            not self.is_done,
            -end.verified,
            -end.met,
            -tests,
            end.size,
            float("inf") if end.cost is None else end.cost,
            end.turns,
        )


@dataclass
class ChildRuns:
    tasks: tuple[Task, ...] = ()
    children: dict[str, ChildRun] = field(default_factory=dict)
    held: dict[str, tuple[str, ...]] = field(default_factory=dict)
    allowed: dict[str, set[str]] = field(default_factory=dict)
    """By task, the risks that a person has agreed to."""
    workers_finished: bool = False

    def attempts(self, label: str) -> list[ChildRun]:
        return [child for child in self.children.values() if child.label == label]

    def current(self, label: str) -> ChildRun | None:
        return next((child for child in self.attempts(label) if not child.conflicts), None)

    @property
    def waiting(self) -> list[str]:
        """The labels of those that wait for a person."""
        asking = (child.label for child in self.children.values() if child.settled and child.ended and child.ended.asks)
        return [] if self.workers_finished else list(dict.fromkeys([*self.held, *asking]))

    @property
    def turns(self) -> int:
        return sum(child.ended.turns for child in self.children.values() if child.ended)

    def reopen(self) -> None:
        for child in self.children.values():
            child.settled = child.is_done

    def apply(self, event: e.Event) -> None:
        match event:
            case e.Planned():
                self.tasks = event.tasks
            case e.Held():
                self.held[event.label] = event.risks
            case e.ChildStarted():
                self.children[event.run] = ChildRun(event.run, event.label, event.title)
            case e.ChildEnded():
                child = self.children[event.run]
                child.ended = event
                child.settled = event.status != "cancelled"
            case e.Merged() if event.run in self.children:
                self.children[event.run].merged = not event.conflicts
                self.children[event.run].conflicts = event.conflicts
            case e.WorkersFinished():
                self.workers_finished = True
            case e.Approved():
                for label in event.children:
                    self.allowed.setdefault(label, set()).update(self.held.pop(label, ()))
                    if current := self.current(label):
                        current.approved = True
