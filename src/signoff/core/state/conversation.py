"""The agent's side of a run: its engine and session, its models' outages, and what it is to be told."""

from dataclasses import dataclass, field

from signoff.core import events as e
from signoff.core.outages import Outages
from signoff.core.state.context_usage import ContextUsage


@dataclass
class Conversation:
    launch: e.Launched | None = None
    system: e.SystemSet | None = None
    session: e.SessionOpened | None = None
    context: ContextUsage = field(default_factory=ContextUsage)
    outages: Outages = field(default_factory=Outages)
    messages: list[str] = field(default_factory=list)
    """What the user has said during the run."""
    heard: int = 0
    """How many of those messages the agent has had a turn to act on."""
    lessons: tuple[e.Lesson, ...] = ()
    calls: int = 0
    """How many tool calls the agent has made."""

    def apply(self, event: e.Event) -> None:
        match event:
            case e.Launched():
                self.launch = event
            case e.SystemSet():
                self.system = event
            case e.SessionOpened():
                self.session = event
                self.context = ContextUsage()
            case e.Cloned():
                self.session = None  # it is on another machine
            case e.Compacted():
                self.context = ContextUsage(window=self.context.window, floor=None)
            case e.ContextFilled():
                self.context.announced = event.tokens
            case e.TokensUsed(context=int(tokens)) if tokens:
                self.context.read(tokens, event.window)
            case e.UserSaid():
                self.messages.append(event.text)
            case e.Recalled():
                self.lessons = event.lessons
            case e.ToolCalled():
                self.calls += 1
