"""What a provider's refusal says about trying again."""

import re

from signoff.core.events import TurnEnded, Waiting
from signoff.core.outages import LONGEST_ASKED_WAIT


def _any_of(*wordings: str) -> re.Pattern[str]:
    return re.compile("|".join(wordings), re.IGNORECASE)


_STATUS = re.compile(
    r"(?:\A\W*|\b(?:error|status(?:.?code)?|code|http(?:/[\d.]+)?)\W{1,4})([45]\d\d)(?!\w|[.,]\d)", re.IGNORECASE
)
_NO_CREDIT = _any_of(
    r"insufficient.(?:balance|credits?|funds)",
    r"credit balance is too low",  # Anthropic
    r"credits are depleted",  # Gemini
    r"used all available credits|doesn't have any credits",  # xAI
    r"billing.(?:hard.limit|not.active)|payment required",
)
_OPENAI_NO_CREDIT = _any_of(r"insufficient_quota", r"quota(?: exceeded)?\W+(?:please )?check your plan and billing")
_PASSES_BY_ITSELF = _any_of(
    r"ai\.google\.dev|resource.exhausted|quota exceeded for metric|retry in \d",  # Gemini
    r"#token-limit|allocated quota exceeded",  # Alibaba
)
"""Marks of rate limits that have the words or the code which OpenAI gives to an empty balance."""
_SPENT_QUOTA = _any_of(
    r"(?:usage|rate|hourly|daily|weekly|monthly|spend(?:ing)?).limit",
    r"(?:hit|reached) your (?:\w+ )?limit|key limit exceeded",
    r"quota.{0,40}(?:exceeded|exhausted|reached|reset|spent)|(?:exceeded|exhausted|out of).{0,40}quota",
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
_NEVER_FITS = _any_of(r"request too large for .{0,200}tokens per min")
"""OpenAI's 429 for one request that is larger than a whole minute's allowance."""
_DELAY = re.compile(r"(?:(?:retry|try again) (?:in|after) |retryDelay\W+)((?:\d[\d.]* ?[a-z]+ ?)+)", re.IGNORECASE)
_DELAY_PART = re.compile(r"(\d+(?:\.\d+)?) ?(ms|milli|[smhd])", re.IGNORECASE)
_SECONDS = {"ms": 0.001, "milli": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}


def ending_for(status: int | None, message: str, body: str = "", *, wait: float | None = None) -> TurnEnded:
    """How a turn ends that a provider has refused. With no `status`, the message may name one.

    `body` is more of the provider's answer, such as the `hints` of an `ErrorBody`. It is read, and is not shown.
    `wait` is the delay that a header asked for.
    """
    words = f"{message}\n{body}"
    if status is None and (named := _STATUS.search(message)):
        status = int(named[1])
    if status == 402 or _has_no_credit(words):
        return TurnEnded(outcome="rejected", detail=message, cause="credit")
    if _NEVER_FITS.search(words):
        return TurnEnded(outcome="failed", detail=message, cause="overflow")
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


def waiting_after(failure: TurnEnded, seconds: float | None = None) -> Waiting:
    """The event for an engine that means to try again by itself after this failure, in `seconds`."""
    if failure.retry_after:  # an engine heeds a header, but not a delay in the body
        seconds = max(seconds or 0.0, failure.retry_after)
    return Waiting(reason=failure.detail, seconds=seconds, limited=failure.outcome == "limited", cause=failure.cause)


def _has_no_credit(words: str) -> bool:
    if _OPENAI_NO_CREDIT.search(words):
        return not _PASSES_BY_ITSELF.search(words)
    return bool(_NO_CREDIT.search(words))


def _delay_in(words: str) -> float | None:
    """The seconds that "try again in 1m30s" or Gemini's `retryDelay` ask for."""
    found = _DELAY.search(words)
    if not found:
        return None
    seconds = sum(float(number) * _SECONDS[unit.lower()] for number, unit in _DELAY_PART.findall(found[1]))
    return min(seconds, LONGEST_ASKED_WAIT) or None
