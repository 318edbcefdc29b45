"""The settings of the judge."""

from typing import Annotated

from pydantic import Field, PositiveInt

from signoff.config.settings.values import ANY_CASE, ApiKey, ChatAddress, EngineName, UsersOnly
from signoff.core.limits import JudgeLimits, Seconds


class JudgeSettings(JudgeLimits):
    """Which model judges the work, and how much it reads."""

    judge: bool = Field(True, description="Have a model judge the work. Without a judge, every target needs a check.")
    judge_engine: Annotated[EngineName, ANY_CASE] | None = Field(
        None,
        description="The engine in which the judge has its session, on your login there. The default is the agent's.",
    )
    judge_url: UsersOnly[ChatAddress | None] = Field(
        None,
        description="An OpenAI-compatible endpoint for the judge. The default is a separate session of the engine.",
    )
    judge_model: str | None = Field(None, description="The judge's model.")
    judge_model_backup: str | None = Field(None, description="The judge's model while the first is limited or down.")
    judge_api_key: UsersOnly[ApiKey | None] = Field(
        None, exclude=True, description="The judge's key. The default is the saved key or, at OpenAI, `OPENAI_API_KEY`."
    )
    judge_diff: PositiveInt = Field(4_000, description="The most tokens of diff that one question to the judge holds.")
    judge_history: PositiveInt = Field(
        16_000, description="The size of the judge's history, in tokens, above which Signoff shortens it."
    )
    judge_patience: Seconds = Field(
        900,
        description=(
            "How long a run waits for a judge that is down. A judge that has never answered gets 30 times `retry_wait`."
        ),
    )
