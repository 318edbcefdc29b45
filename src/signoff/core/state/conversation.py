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
    delivered: int = 0
    """How many of them have reached the model, which may then have been stopped. None is given as an order twice."""
    forgotten: int = 0
    """How many of those the session lacks, since it is new or has been compacted."""
    _in_the_prompt: int | None = None
    """How many the newest prompt of a build turn holds, until the model answers it."""
    _in_the_engine: list[int] = field(default_factory=list)
    """The same for each time that messages were sent in mid-turn, until the engine has passed them on."""
    _is_building: bool = False
    lessons: tuple[e.Lesson, ...] = ()
    calls: int = 0
    """How many tool calls the agent has made."""

    def apply(self, event: e.Event) -> None:
        self._follow_messages(event)
        match event:
            case e.Launched():
                self.launch = event
            case e.SystemSet():
                self.system = event
            case e.SessionOpened():
                self.session = event
                self.forgotten = self.delivered
                self.context = ContextUsage()
            case e.Cloned():
                self.session = None  # it is on another machine
            case e.Compacted():
                self.context = ContextUsage(window=self.context.window, floor=None)
                self.forgotten = self.delivered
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

    def _follow_messages(self, event: e.Event) -> None:
        if isinstance(event, e.TurnStarted):
            self._is_building = event.phase == "build"
            self._in_the_prompt = len(self.messages)
            self._in_the_engine = []
        if not self._is_building:  # a plan has a session of its own
            return
        match event:
            case e.ToolCalled() | e.AgentSaid() | e.TurnEnded(outcome="completed") if self._in_the_prompt is not None:
                self.delivered = max(self.delivered, self._in_the_prompt)
                self.forgotten = 0
                self._in_the_prompt = None
            case e.Steered():
                self._in_the_engine.append(event.messages)
            case e.MessagesRead() if self._in_the_engine:
                self.delivered = self._in_the_engine.pop(0)
        if isinstance(event, e.TurnEnded) and event.outcome == "completed":
            self.delivered = max([self.delivered, *self._in_the_engine])
