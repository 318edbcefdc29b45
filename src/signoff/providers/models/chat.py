"""A model behind any OpenAI-compatible Chat Completions endpoint."""

import asyncio
import json
import time
from collections.abc import Sequence

import httpx2

from signoff.core.errors import SignoffError
from signoff.core.events import TokensUsed, TurnEnded
from signoff.core.outages import retry_after
from signoff.core.redact import MARK
from signoff.core.text import CHARS_PER_TOKEN, duration, one_line
from signoff.providers.failures import ending_for
from signoff.providers.models.base import Message, ModelError, Recorder
from signoff.providers.models.prices import priced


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
            complaint = _oauth_error(response)
            if response.status_code in (401, 403) and not self._has_key:
                complaint += " (No key is set for this address. Put its key in SIGNOFF_JUDGE_API_KEY.)"
            ending = ending_for(response.status_code, complaint)
            wait = retry_after(response.headers.get("retry-after", ""), time.time())
            raise ModelError(self.name, ending.model_copy(update={"retry_after": wait}))
        return self._read(response.text, messages)

    def _read(self, body: str, messages: Sequence[Message]) -> str:
        """Parse an answer. A proxy can answer 200 with anything, and a small server may report no usage."""
        try:
            answer = json.loads(body)
            content = answer["choices"][0]["message"].get("content") or ""
            text = content if isinstance(content, str) else "".join(part.get("text", "") for part in content)
            usage = answer.get("usage") or {}
            used = TokensUsed(
                by="judge",
                model=self._model,
                input=usage.get("prompt_tokens") or sum(len(m.text) for m in messages) // CHARS_PER_TOKEN,
                cached=(usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0,
                output=usage.get("completion_tokens") or len(text) // CHARS_PER_TOKEN,
            )
        except (ValueError, LookupError, TypeError, AttributeError):
            raise self._failure(f"its answer is no chat completion: {one_line(body, 200)}") from None
        self._record(priced(used))
        return text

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
        words = _oauth_error(response)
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
    return httpx2.AsyncClient(base_url=url, headers=headers, timeout=None, follow_redirects=True)


def _oauth_error(response: httpx2.Response) -> str:
    try:
        words = response.json()["error"]["message"]
    except (ValueError, LookupError, TypeError):
        words = response.text
    return f"{response.status_code} {one_line(str(words), 500)}"
