"""A model behind any OpenAI-compatible Chat Completions endpoint."""

import asyncio
import json
import time
from collections.abc import Sequence

import httpx2

from signoff.core.cut_prompts import cut_of
from signoff.core.errors import SignoffError
from signoff.core.events import Noticed, TokensUsed, TurnEnded
from signoff.core.outages import retry_after
from signoff.core.redact import MARK
from signoff.core.text import CHARS_PER_TOKEN, duration, one_line
from signoff.providers.error_bodies import read_error
from signoff.providers.failures import ending_for
from signoff.providers.models.base import Message, ModelError, Recorder
from signoff.providers.models.prices import output_tokens, priced

_CACHE_COUNTS = ("cache_read_input_tokens", "cache_creation_input_tokens")


class ChatModel:
    def __init__(self, url: str, model: str, key: str | None, timeout: float, record: Recorder) -> None:
        self.name = f"{model} at {url}"
        self._model = model
        self._timeout = timeout
        self._record = record
        self._client = _client(url, key)
        self._has_key = bool(key)

    async def reply(self, messages: Sequence[Message]) -> str:
        sent = [{"role": message.role, "content": message.text} for message in messages]
        try:
            async with asyncio.timeout(self._timeout):
                response = await self._client.post("chat/completions", json={"model": self._model, "messages": sent})
        except httpx2.HTTPError as error:
            raise self._failure(f"no connection ({str(error) or type(error).__name__})") from None
        except TimeoutError:
            raise self._failure(f"no answer in {duration(self._timeout)}") from None
        if response.is_error:
            raise self._refusal(response, response.status_code)
        return self._read(response, "\n".join(message.text for message in messages))

    def _read(self, response: httpx2.Response, prompt: str) -> str:
        """Parse an answer. A proxy can answer 200 with anything, and a small server may report no usage."""
        try:
            answer = json.loads(response.text)
            if answer.get("error"):  # OpenRouter has sent its status before the model fails
                code = read_error(response.text).code
                raise self._refusal(response, int(code) if code.isdecimal() else None)
            content = answer["choices"][0]["message"].get("content") or ""
            text = content if isinstance(content, str) else "".join(part.get("text", "") for part in content)
            usage = answer.get("usage") or {}
            sent = usage.get("prompt_tokens") or 0
            received = output_tokens(sent, usage.get("completion_tokens") or 0, usage.get("total_tokens") or 0)
            used = TokensUsed(
                by="judge",
                model=self._model,
                input=sent or len(prompt) // CHARS_PER_TOKEN,
                cached=(usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0,
                output=received or len(text) // CHARS_PER_TOKEN,
            )
            # Some proxies leave out of the prompt's count what was read from a cache, or was written to one.
            tokens_read = used.input + sum(usage.get(name) or 0 for name in _CACHE_COUNTS)
        except (ValueError, LookupError, TypeError, AttributeError):
            raise self._failure(f"its answer is no chat completion: {one_line(response.text, 200)}") from None
        self._record(priced(used))
        if cut := cut_of(prompt, tokens_read):
            self._record(Noticed(text=f"An answer of the judge was not used, since {cut.detail}"))
            raise ModelError(self.name, cut)
        return text

    def _refusal(self, response: httpx2.Response, status: int | None) -> ModelError:
        error = read_error(response.text)
        wait = retry_after(response.headers.get("retry-after", ""), time.time())
        ending = ending_for(status, f"{status or ''} {error.message}".strip(), error.hints, wait=wait)
        if ending.cause == "key" and not self._has_key:
            hint = "(No key is set for this address. Put its key in SIGNOFF_JUDGE_API_KEY.)"
            ending = ending.model_copy(update={"detail": f"{ending.detail} {hint}"})
        return ModelError(self.name, ending)

    def _failure(self, detail: str) -> ModelError:
        return ModelError(self.name, TurnEnded(outcome="failed", detail=detail))

    async def close(self) -> None:
        await self._client.aclose()


async def served_models(url: str, key: str | None) -> list[str]:
    try:
        async with _client(url, key) as client:
            response = await client.get("models", timeout=20)
        if not response.is_error:
            return sorted(str(model["id"]) for model in response.json()["data"])
        words = f"{response.status_code} {read_error(response.text).message}"
    except (httpx2.HTTPError, LookupError, TypeError, ValueError) as error:
        words = one_line(repr(error), 300)
    if key:
        words = words.replace(key, MARK)
    raise SignoffError(f"{url} does not list its models: {words}")


def _client(url: str, key: str | None) -> httpx2.AsyncClient:
    """Make a plain HTTP client.

    For these two requests, OpenAI's SDK would only add a second to the start of every run.
    """
    headers = {"Authorization": f"Bearer {key or 'none'}"}
    base, _, api_version = url.partition("?")
    if api_version and key:  # at its older addresses, Azure takes a key only in this header
        headers["api-key"] = key
    # A redirect to another host drops Authorization, but would keep that header.
    return httpx2.AsyncClient(
        base_url=base, params=api_version, headers=headers, timeout=None, follow_redirects=not api_version
    )
