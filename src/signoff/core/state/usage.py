"""What a run has spent."""

from dataclasses import dataclass, field

from signoff.core.events import TokensUsed


@dataclass
class Usage:
    input_tokens: int = 0
    cached_tokens: int = 0
    output_tokens: int = 0
    cost: float = 0.0
    unpriced: set[str] = field(default_factory=set)
    """Models whose tokens are missing from the cost."""

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    @property
    def known_cost(self) -> float | None:
        return None if self.unpriced and not self.cost else round(self.cost, 6)

    def add(self, used: TokensUsed) -> None:
        self.input_tokens += used.input
        self.cached_tokens += used.cached
        self.output_tokens += used.output
        self.cost += used.cost or 0.0
        if used.cost is None:
            self.unpriced.add(used.model)
