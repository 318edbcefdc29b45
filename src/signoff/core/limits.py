"""The budgets and thresholds of a run, by the job that each does. Each is a setting under the same name."""

import re
from typing import Annotated

from pydantic import BeforeValidator, Field, NonNegativeInt, PlainSerializer, PositiveInt

from signoff.core.record import Record

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_PART = r"(\d+(?:\.\d+)?)\s*(s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:(?:ou)?rs?)?|d(?:ays?)?)\s*"


def _seconds(value: object) -> float:
    """A bare number other than 0 is refused: nobody can tell whether `max_time = 8` means hours."""
    text = str(value).strip().lower()
    if text != "0" and not re.fullmatch(f"(?:{_PART})+", text):
        raise ValueError("a time needs a unit, as in 90s, 30m or 8h")
    return sum(float(amount) * _UNITS[unit[0]] for amount, unit in re.findall(_PART, text))


def _listed(value: object) -> object:
    """A variable, or a careless line of TOML, gives a list as one string."""
    return [item.strip() for item in re.split(r"[,\n]", value) if item.strip()] if isinstance(value, str) else value


def _percent(value: object) -> object:
    if isinstance(value, float) and 0 < value < 1:
        raise ValueError("it is a percentage, as in 60")
    return value.strip().removesuffix("%") if isinstance(value, str) else value


Listed = BeforeValidator(_listed)
Percent = Annotated[float, Field(ge=1, le=100), BeforeValidator(_percent)]
_AS_TEXT = PlainSerializer(lambda seconds: f"{float(seconds)}s")
Seconds = Annotated[float, Field(gt=0, le=365 * 86400), BeforeValidator(_seconds), _AS_TEXT]
SecondsOrZero = Annotated[float, Field(ge=0, le=365 * 86400), BeforeValidator(_seconds), _AS_TEXT]
Dollars = Annotated[float, Field(gt=0, allow_inf_nan=False), BeforeValidator(lambda amount: str(amount).strip(" $"))]


class AgentLimits(Record):
    """The agent settings that are part of a run's state."""

    model_backup: str | None = Field(None, description="The agent's model while the first is limited or down.")
    plan_rounds: NonNegativeInt = Field(0, description="Read-only planning rounds before the first turn.")


class JudgeLimits(Record):
    """The judge settings that are part of a run's state."""

    evidence_items: NonNegativeInt = Field(
        3, description="How many extra items, such as files or commands to run, the judge may ask for at a time."
    )
    max_unreadable_verdicts: PositiveInt = Field(
        3, description="How many unreadable verdicts in a row, with no check failing, end a run as `blocked`."
    )


class BudgetLimits(Record):
    """What a run may spend."""

    max_turns: PositiveInt = Field(50, description="Build turns before the run ends as exhausted.")
    max_time: Seconds = Field(8 * 3600, description="Running time before the run ends as exhausted.")
    max_cost: Dollars | None = Field(None, description="US dollars before the run ends as exhausted.")
    command_timeout: Seconds = Field(1800, description="The longest that one command of the agent may run.")
    check_timeout: Seconds = Field(1200, description="The longest that one check may run.")
    max_refusals: NonNegativeInt = Field(
        2, description="How many refused claims in a row a run tolerates. The next one ends it as `unverified`."
    )


class ReviewLimits(Record):
    """The review settings that are part of a run's state."""

    examine: bool = Field(False, description="Have a separate agent write hidden tests before the first turn.")
    allow_no_change: bool = Field(False, description="Sign off with no file changed, for analysis-only goals.")


class OutageLimits(Record):
    """How long a run waits for a model that is silent, limited or down."""

    silence: Seconds = Field(600, description="Silence from a model after which it is asked again.")
    max_retries: NonNegativeInt = Field(3, description="How many times in a row Signoff retries a turn that failed.")
    retry_wait: Seconds = Field(
        1, description="The wait before the first retry. Each further wait is four times as long."
    )
    backup_time: Seconds = Field(
        600, description="The least time that a run stays on the backup model before it tries the first one again."
    )


class LoopLimits(Record):
    """When repeated calls count as a loop, and what follows turns without progress."""

    loop_repeats: Annotated[int, Field(ge=2, le=1000)] = Field(
        4, description="How many times a cycle of calls must come, with the same results, to count as a loop."
    )
    loop_length: Annotated[int, Field(ge=1, le=100)] = Field(
        4, description="The most calls that such a cycle can hold."
    )
    storm_calls: Annotated[int, Field(ge=3, le=10_000)] = Field(
        25, description="How many calls with no prose count as a loop, if fewer than half of them differ."
    )
    max_refused_calls: PositiveInt = Field(
        8, description="How many calls in a row may fail in the same way before the turn is cut short."
    )
    max_polls: PositiveInt = Field(
        200, description="How many polls of a live process may bring no news before the turn is cut short."
    )
    max_compactions: PositiveInt = Field(
        3, description="How many compactions in a turn may fail to cure an overflow before the session is restarted."
    )
    max_looped_turns: PositiveInt = Field(
        4, description="How many turns in a row, cut short as loops and with no progress, end a run as `stalled`."
    )
    nudge_after: PositiveInt = Field(2, description="How many turns without progress make Signoff remind the agent.")
    rethink_after: PositiveInt = Field(
        3, description="How many turns without progress make Signoff demand a new strategy."
    )
    restart_after: Annotated[tuple[PositiveInt, ...], Listed] = Field(
        (4, 6), description="The numbers of turns without progress at which the agent gets a new session."
    )
    stall_after: PositiveInt = Field(8, description="How many turns without progress end a run as `stalled`.")


class ContextLimits(Record):
    """When a session is compacted, and what a new one is shown."""

    context_window: PositiveInt = Field(
        150_000, description="The context window in tokens, for a model whose window the engine does not report."
    )
    context_notices: Annotated[tuple[Percent, ...], Listed] = Field(
        (50, 60, 70, 80, 90),
        description="The percentages of the context window at which Signoff tells you how full it is.",
    )
    compact_at: Percent = Field(
        60, description="The percentage of the context window at which the session is compacted before its next turn."
    )
    journal_entries: PositiveInt = Field(8, description="How many entries of the run's journal a new session is shown.")
    lessons: NonNegativeInt = Field(
        5, description="How many lessons from earlier runs the agent is shown. With 0, the run leaves none either."
    )


class ModeLimits(Record):
    """The mode settings that are part of a run's state."""

    keep_green: bool = Field(False, description="Roll back a turn after which a passing test fails.")
    repeat_overlap: Annotated[float, Field(gt=0, le=1)] = Field(
        0.75, description="With `keep_green`, the share of changed lines that makes a turn a repeat of a rejected one."
    )
    diagnose_after: PositiveInt = Field(
        2, description="With `keep_green`, how many rejected turns in a row make Signoff ask for a fresh diagnosis."
    )


class DeliveryLimits(Record):
    """The delivery settings that are part of a run's state."""

    replan_at: PositiveInt = Field(
        5,
        description="In a delivery, the reviewer's rating of the remaining work, out of 10, that leads to a new plan.",
    )


class Limits(
    AgentLimits,
    JudgeLimits,
    BudgetLimits,
    ReviewLimits,
    OutageLimits,
    LoopLimits,
    ContextLimits,
    ModeLimits,
    DeliveryLimits,
):
    """All limits together, flat, as the log stores them."""
