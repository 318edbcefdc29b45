"""What a provider's refusal says about trying again."""

import re

from signoff.core.events import TurnEnded
from signoff.core.outages import LONGEST_ASKED_WAIT


def _any_of(*wordings: str) -> re.Pattern[str]:
    return re.compile("|".join(wordings), re.IGNORECASE)


_STATUS = re.compile(
    r"(?:\A\W*|\b(?:error|status(?:.?code)?|code|http(?:/[\d.]+)?)\W{1,4})([45]\d\d)(?!\w|[.,]\d)", re.IGNORECASE
)
_NO_CREDIT = _any_of(
    r"insufficient.(?:quota|balance|credits?|funds)",
    r"exceeded your current quota.*platform\.openai\.com",  # Gemini uses the same sentence for a rate limit
    r"credit balance is too low",  # Anthropic
    r"credits are depleted",  # Gemini
    r"used all available credits|doesn't have any credits",  # xAI
    r"billing.(?:hard.limit|not.active)|payment required",
)
_TOKENS_A_MINUTE = _any_of(r"#token-limit", r"allocated quota exceeded")
"""Alibaba's rate limit, which has the code that others give to an empty balance."""
_SPENT_QUOTA = _any_of(
    r"(?:usage|rate|hourly|daily|weekly|monthly|spend(?:ing)?).limit",
    r"(?:hit|reached) your (?:\w+ )?limit|key limit exceeded",
    r"quota.{0,40}(?:exceeded|exhausted|reached|reset)|(?:exceeded|exhausted|out of).{0,40}quota",
    r"resource.exhausted|too many requests|throttl",
)
_BAD_KEY = _any_of(
    r"(?:invalid|incorrect).(?:x-)?api.key|api.key.(?:is )?(?:not valid|invalid|expired)",
    r"authentication.(?:error|failed|required)|\bunauthori[sz]ed\b|\bunauthenticated\b",
)
_OVERFLOW = _any_of(
    r"context.(?:length|window|size)|too many tokens",  # OpenAI, Mistral, llama.cpp, vLLM and others
    r"(?:prompt|input).(?:is )?too.long|request_too_large",  # Anthropic, Bedrock
    r"input token count.{0,40}(?:exceeds|only supports)",  # Gemini
    r"maximum prompt length",  # xAI
    r"reduce the length of the messages",  # Groq
    r"token count of \d+ exceeds the limit|max_prompt_tokens_exceeded",  # Copilot
    r"exceeded model token limit",  # Kimi
    r"range of input length|maximum allowed input length",  # Alibaba, OpenRouter
)
_DELAY = re.compile(r"(?:(?:retry|try again) (?:in|after) |retryDelay\W+)((?:\d[\d.]* ?[a-z]+ ?)+)", re.IGNORECASE)
_DELAY_PART = re.compile(r"(\d+(?:\.\d+)?) ?(ms|milli|[smhd])", re.IGNORECASE)
_SECONDS = {"ms": 0.001, "milli": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}


def ending_for(status: int | None, message: str, body: str = "", *, wait: float | None = None) -> TurnEnded:
    """How a turn ends that a provider has refused. With no `status`, the message may name one.

    `body` is more of the provider's answer, such as its error code. It is read, and is not shown.
    `wait` is the delay that a header asked for.
    """
    words = f"{message}\n{body}"
    if status is None and (named := _STATUS.search(message)):
        status = int(named[1])
    if status == 402 or (_NO_CREDIT.search(words) and not _TOKENS_A_MINUTE.search(words)):
        return TurnEnded(outcome="rejected", detail=message, cause="credit")
    wait = wait or _delay_in(words)
    if status == 429 or (status in (None, 400, 403) and _SPENT_QUOTA.search(words)):
        return TurnEnded(outcome="limited", detail=message, retry_after=wait)
    if status in (401, 403) or (status in (None, 400) and _BAD_KEY.search(words)):
        return TurnEnded(outcome="rejected", detail=message, cause="key")
    if status == 404:
        return TurnEnded(outcome="rejected", detail=message)
    if status == 413 or _OVERFLOW.search(words):
        return TurnEnded(outcome="failed", detail=message, cause="overflow")
    return TurnEnded(outcome="failed", detail=message, retry_after=wait)


def _delay_in(words: str) -> float | None:
    """The seconds that "try again in 1m30s" or Gemini's `retryDelay` ask for."""
    found = _DELAY.search(words)
    if not found:
        return None
    seconds = sum(float(number) * _SECONDS[unit.lower()] for number, unit in _DELAY_PART.findall(found[1]))
    return min(seconds, LONGEST_ASKED_WAIT) or None
