"""The loop. `decide` picks each move from the run's state, and nothing else starts an agent's turn."""

from typing import Protocol, assert_never

from signoff.core.decide import Apply, Review, ReviewPlan, RollBack, TakeTurn, Tidy, decide
from signoff.core.endings import Stop
from signoff.core.state import State


class Moves(Protocol):
    """Makes the moves. Each records what has happened as events, and those change the state."""

    @property
    def state(self) -> State: ...

    async def take_turn(self, go: TakeTurn) -> None: ...

    async def review_plan(self) -> None: ...

    async def tidy(self) -> None: ...

    async def review(self) -> None: ...

    async def roll_back(self) -> None: ...

    async def apply(self) -> None: ...


async def run_loop(moves: Moves) -> Stop:
    while True:
        match move := decide(moves.state):
            case TakeTurn():
                await moves.take_turn(move)
            case ReviewPlan():
                await moves.review_plan()
            case Tidy():
                await moves.tidy()
            case Review():
                await moves.review()
            case RollBack():
                await moves.roll_back()
            case Apply():
                await moves.apply()
            case Stop():
                return move
            case _:
                assert_never(move)
